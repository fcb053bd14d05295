import numpy as np
import pytest

from dimspot.detections import Detections
from dimspot.evaluation.metrics.target import PdByBin, match

boxes = Detections.from_boxes


@pytest.mark.parametrize(
    ("target", "found", "hit"),
    [
        ([50, 50, 1, 1], [52.9, 50, 1, 1], True),
        ([50, 50, 1, 1], [53, 50, 1, 1], False),
        ([50, 50, 6, 6], [53, 50, 6, 6], False),
        ([50, 50, 40, 10], [69, 50, 40, 10], True),
        ([50, 50, 40, 10], [50, 55, 40, 10], False),
        ([50, 50, 1, 1], [0, 0, 101, 101], False),
    ],
)
def test_reach_is_three_pixels_or_the_targets_own_ellipse(target, found, hit):
    assert match(boxes(target), boxes(found)).tolist() == [0 if hit else -1]


def test_the_best_detection_takes_the_nearest_target_and_a_double_is_false():
    truth = boxes([[10, 10, 1, 1], [12, 10, 1, 1]])
    found = boxes([[12, 10, 1, 1], [11.5, 10, 1, 1], [12, 10, 1, 1]], scores=[0.5, 0.9, 0.1])
    assert match(truth, found).tolist() == [0, 1, -1]


def test_another_class_does_not_match():
    assert match(boxes([5, 5, 9, 9], "bird"), boxes([5, 5, 9, 9], "drone")).tolist() == [-1]


def test_bins_hold_their_lower_edge_and_infinity_but_not_unknowns():
    bins = PdByBin("scr", (0, 2, 4, 8))
    bins.add(np.array([2, 3.9, np.inf, np.nan]), np.array([True, False, True, True]))
    assert bins.curve() == {"scr": [2, 8], "range": ["2 to 4", "8 and up"], "targets": [2, 1], "pd": [0.5, 1]}
