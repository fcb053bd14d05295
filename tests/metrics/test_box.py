import pytest

from dimspot.detections import Detections
from dimspot.metrics.box import BoxTally

boxes = Detections.from_boxes


def result(truth, found):
    tally = BoxTally()
    tally.add(truth, found)
    return tally.result()


def test_the_very_first_box_can_score_one(capsys):
    assert result(boxes([1, 1, 3, 3]), boxes([1, 1, 3, 3]))[0] == {"ap": 1, "ap50": 1, "ap75": 1}
    assert not capsys.readouterr().out


def test_an_iou_of_two_thirds_passes_four_of_ten_thresholds():
    metrics, _ = result(boxes([0, 0, 10, 10]), boxes([2, 0, 10, 10]))
    assert metrics == pytest.approx({"ap": 0.4, "ap50": 1, "ap75": 0})


def test_no_detections_score_zero_and_no_labels_score_nothing():
    assert result(boxes([1, 1, 3, 3]), Detections.empty())[0] == {"ap": 0, "ap50": 0, "ap75": 0}
    assert result(Detections.empty(), boxes([1, 1, 3, 3]))[0] == {"ap": None, "ap50": None, "ap75": None}


def test_each_class_has_its_curve_and_its_own_hundred_detections():
    truth = boxes([[0, 0, 9, 9], [20, 0, 9, 9]], ["bird", "drone"])
    birds = boxes([[50, 50, 9, 9]] + [[0, 0, 9, 9]] * 150, "bird", [0.9] + [0.8] * 150)
    metrics, curves = result(truth, Detections.join([birds, boxes([20, 0, 9, 9], "drone", 0.1)]))
    assert metrics["ap50"] == 0.75
    assert set(zip(curves["class"], curves["precision"], strict=True)) == {("bird", 0.5), ("drone", 1)}
