import pytest

from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.scorer import Scorer

boxes = Detections.from_boxes
TARGET, IN_CROWD, CLUTTER, CROWD = [10, 10, 4, 4], [50, 50, 4, 4], [70, 10, 4, 4], [40, 40, 30, 30]
NAMES = {"bird": "bird", "drone": "drone"}


def score_boxes(found, crowds, classes=NAMES, truth=(TARGET,)):
    scorer = Scorer(0.5, probabilities=True, classes=classes)
    scorer.add(boxes(truth, "bird"), None, Prediction(found), crowds=crowds)
    return scorer.result().metrics


@pytest.mark.parametrize(
    ("crowd", "classes", "excused"),
    [("bird", NAMES, True), ("", NAMES, True), ("drone", NAMES, False), ("drone", None, True)],
)
def test_a_crowd_excuses_any_number_of_detections_of_its_class(crowd, classes, excused):
    found = boxes([IN_CROWD] * 5 + [TARGET], "bird", [0.9] * 5 + [0.6])
    metrics = score_boxes(found, boxes(CROWD, crowd), classes)
    for key in ("ap", "ap_centre", "target_precision"):
        assert metrics[key] == pytest.approx(1 if excused else 1 / 6)
    assert (metrics["targets"], metrics["false_alarms_per_frame"]) == (1, 0 if excused else 5)


def test_a_target_inside_a_crowd_can_still_be_hit_or_missed():
    crowds, truth = boxes(CROWD, "bird"), (TARGET, IN_CROWD)
    assert score_boxes(boxes(truth, "bird"), crowds, truth=truth)["target_f1"] == 1
    assert score_boxes(boxes(TARGET, "bird"), crowds, truth=truth)["target_recall"] == 0.5


@pytest.mark.parametrize("truth", [[TARGET], [TARGET, [60, 60, 4, 4]]])
def test_a_map_scores_as_if_the_crowd_were_cut_out(truth):
    scores = 0.6 * boxes(truth).to_mask((80, 80)) + 0.9 * boxes([IN_CROWD, CLUTTER]).to_mask((80, 80))
    prediction = Prediction(Detections.from_mask(scores > 0.5, scores), scores, scores, scores > 0.5)
    scorer, hits = Scorer(0.5, probabilities=True, classes=None), len(truth)
    scorer.add(boxes(truth), None, prediction, crowds=boxes(CROWD))
    result = scorer.result()
    # Three pixels around a target count even in a crowd.
    counted, share = 80 * 80 - 30 * 30 + 100 * (hits - 1), hits / (hits + 1)
    expected = dict.fromkeys(("ap", "ap_centre", "iou", "target_precision"), share)
    expected |= {"pd": 1, "fa": 16e6 / counted, "mae": 16 * (0.4 * hits + 0.9) / counted}
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    assert result.curves["roc"]["false_alarms_per_frame"][-1] == 1
