import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from dimspot.detections import Detections
from dimspot.evaluation.metrics.blob_tree import blob_tree
from dimspot.evaluation.metrics.roc import UNBOUNDED, Sweep
from dimspot.evaluation.metrics.target import match

boxes = Detections.from_boxes


def rows(*columns):
    return sorted(np.column_stack(columns).round(9).tolist())


@given(st.integers(0, 999), st.integers(1, 24), st.integers(1, 24), st.integers(0, 600))
def test_the_tree_holds_the_blobs_of_each_threshold(seed, height, width, budget):
    scores = (np.random.default_rng(seed).integers(0, 9, (height, width)) / 10).astype(np.float32)
    thresholds = np.arange(1, 10) / 10
    tree = blob_tree(scores, thresholds, budget)
    for level, threshold in enumerate(thresholds.tolist()):
        assert (level >= tree.floor) == ((scores >= threshold).sum() <= budget)
        if level >= tree.floor:
            blobs = Detections.from_mask(scores >= threshold, scores)
            alive = (tree.low <= level) & (level <= tree.high)
            assert rows(tree.boxes[alive], tree.centres[alive], tree.peaks[alive]) == rows(
                blobs.boxes, blobs.centres, blobs.scores
            )


def test_the_sweep_equals_thresholding_anew():
    noise = cv2.GaussianBlur(np.random.default_rng(1).normal(size=(96, 96)), (0, 0), 1.2)
    truth = boxes([[20, 20, 3, 3], [60, 70, 3, 3], [70, 10, 12, 8]])
    scores = noise / noise.std() + 2.5 * truth.to_mask(noise.shape)
    sweep = Sweep(probabilities=False)
    floor = sweep.add_map(truth, scores).floor
    assert sweep.hits.max() == 3
    for level in range(floor, floor + 240, 5):
        found = Detections.from_mask(scores >= UNBOUNDED[level], scores)
        assert (sweep.hits[level], sweep.detections[level]) == ((match(truth, found) >= 0).sum(), len(found))


def test_roc_on_gaussian_noise_follows_theory():
    rng, sweep = np.random.default_rng(2), Sweep(probabilities=False)
    truth = boxes([[x, y, 1, 1] for x in (20, 60, 100) for y in (20, 60, 100)])
    for _ in range(60):
        sweep.add_map(truth, rng.normal(size=(128, 128)) + 4.05 * truth.to_mask((128, 128)))
    threshold, false, pd = (np.array(column) for column in sweep.curve().values())
    assert (np.diff(false) > 0).all()
    assert (np.diff(pd) > 0).all()
    at = np.abs(threshold - 3.3).argmin()
    assert false[at] == pytest.approx(128**2 * norm.sf(threshold[at]), rel=0.15)
    assert pd[at] == pytest.approx(norm.sf(threshold[at] - 4.05), abs=0.06)


def test_a_blob_that_fills_the_frame_is_no_hit():
    sweep = Sweep(probabilities=True)
    sweep.add_map(boxes([15, 15, 1, 1]), np.full((31, 31), 0.9))
    assert sweep.best_threshold() is None
    assert sweep.metrics() == {"ap_centre": 0}


def test_detections_give_the_roc_the_ap_and_the_middle_of_the_plateau():
    truth = boxes([[10, 10, 2, 2], [30, 30, 2, 2], [50, 50, 2, 2]])
    found = boxes([*truth.boxes[:2], [80, 8, 2, 2], [80, 80, 2, 2]], scores=[0.9, 0.6, 0.8, 0.2])
    sweep = Sweep(probabilities=True)
    sweep.add_detections(truth, found)
    sweep.add_detections(Detections.empty(), Detections.empty())
    assert sweep.curve() == {
        "threshold": [0.9, 0.6],
        "false_alarms_per_frame": [0, 0.5],
        "pd": [1 / 3, 2 / 3],
    }
    assert sweep.metrics()["ap_centre"] == pytest.approx((1 + 2 / 3) / 3)
    assert sweep.best_threshold() == 0.4
