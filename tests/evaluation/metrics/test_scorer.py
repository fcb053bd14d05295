import json

import numpy as np
import pytest

from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.clutter import contrast
from dimspot.evaluation.metrics.scorer import Scorer

TRUTH = Detections.from_boxes([40, 40, 4, 4], "bird")
MASK = TRUTH.to_mask((80, 80))
CHECKS = np.indices((80, 80)).sum(axis=0) % 2 * 2.0 - 1


def scene(level, deviation, signal):
    return np.where(MASK, level + signal, level + deviation * CHECKS)


def scores(output, image=None, min_score=0.5, truth=TRUTH):
    scorer = Scorer(min_score, probabilities=False, classes=None)
    mask = output >= min_score
    prediction = Prediction(Detections.from_mask(mask, output), output, output, mask)
    scorer.add(truth, truth.to_mask(mask.shape), prediction, scene(100, 2, 10) if image is None else image)
    result = scorer.result()
    json.dumps([result.metrics, result.curves], allow_nan=False)
    return result


@pytest.mark.parametrize("signal", [200, -200])
def test_scr_of_bright_and_dark_targets_in_16_bits(signal):
    assert contrast(scene(7000, 40, signal).astype(np.uint16), MASK, TRUTH.boxes[0]).scr == pytest.approx(5)


def test_the_background_reaches_fifteen_pixels_and_stops_at_the_border():
    image, mask = np.random.default_rng(0).normal(size=(60, 60)), np.zeros((60, 60), bool)
    mask[[2, 3, 4], [30, 31, 32]] = True
    background = image[:20, 15:48][~mask[:20, 15:48]]
    assert contrast(image, mask, [30, 2, 3, 3]) == pytest.approx(
        (abs(image[mask].mean() - background.mean()), background.std())
    )


def test_scrg_and_both_forms_of_bsf():
    image, output = scene(100, 2, 10), scene(0, 0.01, 1)
    result = scores(output, image)
    assert result.metrics["scrg"] == pytest.approx(100 / 5)
    assert result.metrics["bsf"] == pytest.approx((image.std() / 12) / (output.std() / 1.01))
    assert result.metrics["bsf_local"] == pytest.approx((2 / 12) / (0.01 / 1.01))
    assert result.curves["pd_by_scr"] == {"scr": [4], "range": ["4 to 6"], "targets": [1], "pd": [1]}


def test_a_perfect_map_scores_one_and_its_flat_background_is_counted():
    metrics = scores(MASK * 0.9 + 0.1).metrics
    assert {metrics[key] for key in ("target_f1", "ap_centre", "ap", "iou", "pd", "f_max")} == {1}
    assert (metrics["scrg"], metrics["bsf_local"], metrics["flat_backgrounds"]) == (None, None, 1)


def test_finding_nothing_scores_zero():
    metrics = scores(np.zeros((80, 80))).metrics
    keys = ("target_f1", "target_precision", "ap_centre", "ap", "iou", "pd", "fa", "f_max", "scrg", "bsf")
    assert {metrics[key] for key in keys} == {0}


def test_without_targets_only_false_alarms_are_defined():
    result = scores(MASK * 1.0, truth=Detections.empty())
    assert {result.metrics[key] for key in ("ap", "ap_centre", "pd", "f_max", "scrg")} == {None}
    assert (result.metrics["false_alarms_per_frame"], result.metrics["fa"]) == (1, 2500)
    assert not any(column for curve in result.curves.values() for column in curve.values())


def test_ap_counts_a_blob_below_the_threshold():
    metrics = scores(scene(0, 0.01, 1), min_score=3).metrics
    assert (metrics["target_f1"], metrics["ap"], metrics["ap_centre"]) == (0, 1, 1)
