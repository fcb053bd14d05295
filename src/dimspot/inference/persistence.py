"""Giving a clip's results their tracks, and dropping the tracks that do not persist."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.detector import Prediction
from dimspot.inference.results import FrameResult
from dimspot.inference.tracks import Tracker, TrackStep

_WEAK_SHARE = 0.75
"""A blob of a score map that reaches this share of `min_score` may still continue a track."""


def weak_detections(prediction: Prediction, min_score: float) -> Detections | None:
    """The candidates just short of `min_score`: the detector's own, or else its confidence map's."""
    if prediction.weak is not None or prediction.confidence is None or min_score <= 0:
        return prediction.weak
    blobs = Detections.from_mask(prediction.confidence >= _WEAK_SHARE * min_score, prediction.confidence)
    return blobs[blobs.scores < min_score]


def tracked(results: Iterable[FrameResult], tracker: Tracker, min_track: int = 1) -> Iterator[FrameResult]:
    """One clip's results with `tracks` and `step`, less the tracks with fewer than `min_track` detections.

    A frame waits until each of its tracks has either lasted or ended, which the tracker's gaps bound. With a
    `min_track` of 1, none waits. A result without `motion` starts a new scene.
    """
    waiting: deque[tuple[FrameResult, TrackStep]] = deque()
    lasting: dict[int, int] = {}  # The last frame in which each track that has lasted was alive.
    for result in results:
        if result.motion is None:
            tracker.cut()
        step = tracker.step(
            result.detections, weak=result.weak, motion=result.motion, frame=result.frame, time=result.time
        )
        waiting.append((result, step))
        hits = step.hits
        lasting.update({track: result.frame for track, count in hits.items() if count >= min_track})
        undecided = hits.keys() - lasting.keys()
        while waiting and undecided.isdisjoint(waiting[0][1].ids.tolist()):
            yield _keep(*waiting.popleft(), lasting)
        oldest = waiting[0][0].frame if waiting else result.frame + 1
        lasting = {track: frame for track, frame in lasting.items() if frame >= oldest}
    while waiting:
        yield _keep(*waiting.popleft(), lasting)


def _keep(result: FrameResult, step: TrackStep, lasting: dict[int, int]) -> FrameResult:
    kept = np.array([track in lasting for track in step.ids.tolist()], bool)
    if kept.all():
        return replace(result, tracks=step.ids, step=step)
    found = result.detections[kept]
    if result.score_map is None or not kept.any():
        mask = found.to_mask(result.mask.shape)
    else:
        mask = _keep_blobs(result.mask, result.detections.boxes, kept)
    return replace(result, detections=found, mask=mask, tracks=step.ids[kept], step=step)


def _keep_blobs(mask: Array, boxes: Array, kept: Array) -> Array:
    """Each blob goes with the box most like its own. Erasing boxes would also cut into their neighbours."""
    from scipy.spatial import KDTree

    _, labels, blobs, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    _, owners = KDTree(boxes).query(blobs[1:, :4])
    return np.append(False, kept[owners])[labels]
