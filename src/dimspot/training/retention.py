"""Keeping a model that is tuned on a few verdicts from forgetting the clutter that it already passed over.

A review says nothing of most of each frame. Trained on the judged parts alone, a network soon fires on trees
and clouds that it used to ignore. So it is held to its starting model's silence there.
"""

import copy
from collections import Counter
from dataclasses import replace

from dimspot.datasets.subset import Subset
from dimspot.datasets.truth import widened
from dimspot.detections import Detections
from dimspot.detector import Detector
from dimspot.evaluation.metrics.crowds import in_crowd
from dimspot.evaluation.metrics.target import near_pairs
from dimspot.io.labels import ANY_CLASS

SUSPECT_SHARE = 0.6
"""What the starting model scores at this share of its threshold may be a target that it only just missed."""
SUSPECT_MARGIN = 6
"""Pixels around its box that may still show it."""
LEAST_NOTICED = 0.8
"""Where it does not even suspect this share of a file's labelled targets, its silence there means nothing."""


def with_silence_as_background(subset: Subset, start: Detector) -> Subset:
    """`subset`, with the unjudged parts of its frames as background wherever `start` suspects nothing.

    Unjudged events stay neither target nor background, and so does all that is unjudged in a file whose
    labelled targets `start` overlooks.
    """
    start = copy.copy(start)
    start.min_score *= SUSPECT_SHARE
    opened, targets, noticed = {}, Counter[str](), Counter[str]()
    for at, frame in enumerate(subset.frames):
        if frame.judgement is None or frame.judgement.regions is None:
            continue
        found = start.predict(subset.dataset.window(frame, start.before, start.after)).detections
        if not frame.planted:
            targets[frame.source] += len(frame.boxes)
            noticed[frame.source] += len(set(near_pairs(frame.truth.boxes, found.boxes, found.centres)[0]))
        judged = Detections.from_boxes(frame.judgement.regions, ANY_CLASS)
        suspects = widened(found[~in_crowd(judged, found.centres)].boxes, SUSPECT_MARGIN)
        opened[at] = replace(
            frame,
            judgement=replace(frame.judgement, regions=None),
            crowd_boxes=[*frame.crowd_boxes, *suspects],
            crowd_classes=[*frame.crowd_classes, *[ANY_CLASS] * len(suspects)],
        )
    frames = [
        opened.get(at, frame) if noticed[frame.source] >= LEAST_NOTICED * targets[frame.source] else frame
        for at, frame in enumerate(subset.frames)
    ]
    return replace(subset, frames=frames)
