"""Keeping a model that is tuned on a few verdicts from forgetting the clutter that it already passed over.

A review says nothing of most of each frame. Trained on the judged parts alone, a network soon fires on trees
and clouds that it used to ignore. So it is held to its starting model's silence there.
"""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from dimspot.datasets.store import Frame
from dimspot.datasets.subset import Subset
from dimspot.datasets.truth import widened
from dimspot.detections import Array, Detections
from dimspot.detector import Detector
from dimspot.evaluation.metrics.crowds import in_crowd
from dimspot.evaluation.metrics.target import near_pairs
from dimspot.io.labels import ANY_CLASS
from dimspot.pixels import grey
from dimspot.pixels.stream import scene_frames

SUSPECT_SHARE = 0.6
"""What the starting model scores at this share of its threshold may be a target that it only just missed."""
SUSPECT_MARGIN = 6
"""Pixels around its box that may still show it."""
LEAST_NOTICED = 0.8
"""Where it does not even suspect this share of a clip's labelled targets, it may overlook others too."""
LEAST_CHANGE = 5
"""Deviations by which a place must differ from the frame before to count as moving."""


def with_silence_as_background(subset: Subset, start: Detector) -> Subset:
    """`subset`, with the unjudged parts of its frames as background wherever `start` suspects nothing.

    Unjudged events stay neither target nor background. In a clip whose labelled targets `start` overlooks,
    so does whatever moves against the scene.
    """
    start, dataset = copy.copy(start), subset.dataset
    start.min_score *= SUSPECT_SHARE
    suspects, targets, noticed = {}, Counter[str](), Counter[str]()
    for at, frame in enumerate(subset.frames):
        if frame.judgement and frame.judgement.regions is not None:
            found = suspects[at] = start.predict(dataset.window(frame, start.before, start.after)).detections
            if not frame.planted:
                hits, _ = near_pairs(frame.truth.boxes, found.boxes, found.centres)
                targets[frame.source] += len(frame.boxes)
                noticed[frame.source] += len(set(hits))
    frames = list(subset.frames)
    for at, found in suspects.items():
        if noticed[frames[at].source] < LEAST_NOTICED * targets[frames[at].source]:
            found = Detections.join([found, _moving(dataset.window(frames[at], 1, 0))])
        frames[at] = _known_but_for(frames[at], found)
    return replace(subset, frames=frames)


def _moving(pair: Sequence[Array]) -> Detections:
    """The places in which the second frame differs from the first, once the camera's motion is undone."""
    before, now = scene_frames(pair, camera=True)
    if now.motion is None:
        return Detections.empty()
    old, new = (grey(frame.pixels).astype(np.float32) for frame in (before, now))
    aligned = cv2.warpPerspective(old, now.motion, new.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    change = np.abs(cv2.blur(new - aligned, (3, 3)) - cv2.blur(new - aligned, (15, 15)))
    # For normal noise, the deviation is 1.25 times the mean distance.
    return Detections.from_mask(change > LEAST_CHANGE * 1.25 * change.mean())


def _known_but_for(frame: Frame, suspects: Detections) -> Frame:
    assert frame.judgement is not None
    judged = Detections.from_boxes(frame.judgement.regions or [])
    boxes = widened(suspects[~in_crowd(judged, suspects.centres)].boxes, SUSPECT_MARGIN)
    return replace(
        frame,
        judgement=replace(frame.judgement, regions=None),
        crowd_boxes=[*frame.crowd_boxes, *boxes],
        crowd_classes=[*frame.crowd_classes, *[ANY_CLASS] * len(boxes)],
    )
