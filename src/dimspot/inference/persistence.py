"""Giving a clip's results their tracks, and dropping the tracks that do not persist."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.inference.results import FrameResult
from dimspot.inference.tracks import Tracker


def tracked(results: Iterable[FrameResult], tracker: Tracker, min_track: int = 1) -> Iterator[FrameResult]:
    """One clip's results with track ids, less the tracks that are seen in fewer than `min_track` frames.

    A frame waits until each of its tracks has either lasted or ended, which the tracker's gaps bound.
    """
    waiting: deque[tuple[FrameResult, Array]] = deque()
    lasting: dict[int, int] = {}  # The last frame in which each track that has lasted was alive.
    following = 0
    for result in results:
        for _ in range(following, result.frame):  # Targets move on during frames that could not be read.
            tracker.update(Detections.empty())
        following = result.frame + 1
        waiting.append((result, tracker.update(result.detections)))
        hits = tracker.hits
        lasting.update({track: result.frame for track, count in hits.items() if count >= min_track})
        undecided = hits.keys() - lasting.keys()
        while waiting and undecided.isdisjoint(waiting[0][1].tolist()):
            yield _keep(*waiting.popleft(), lasting)
        oldest = waiting[0][0].frame if waiting else following
        lasting = {track: frame for track, frame in lasting.items() if frame >= oldest}
    while waiting:
        yield _keep(*waiting.popleft(), lasting)


def _keep(result: FrameResult, tracks: Array, lasting: dict[int, int]) -> FrameResult:
    kept = np.array([track in lasting for track in tracks.tolist()], bool)
    if kept.all():
        return replace(result, tracks=tracks)
    found = result.detections[kept]
    if result.score_map is None or not kept.any():
        mask = found.to_mask(result.mask.shape)
    else:
        mask = _keep_blobs(result.mask, result.detections.boxes, kept)
    return replace(result, detections=found, mask=mask, tracks=tracks[kept])


def _keep_blobs(mask: Array, boxes: Array, kept: Array) -> Array:
    """Each blob goes with the box most like its own. Erasing boxes would also cut into their neighbours."""
    from scipy.spatial import KDTree

    _, labels, blobs, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    _, owners = KDTree(boxes).query(blobs[1:, :4])
    return np.append(False, kept[owners])[labels]
