import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dimspot.detections import Detections
from dimspot.evaluation.metrics.box import BoxTally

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


def as_coco(frames, crowds_below=0):
    rows = [
        {"image_id": image, "category_id": int(name), "bbox": box, "area": 1, "score": score}
        for image, frame in enumerate(frames)
        for box, score, name in zip(frame.boxes.tolist(), frame.scores, frame.classes, strict=True)
    ]
    for row in rows:
        row["iscrowd"] = int(row["score"] < crowds_below)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(frames))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [row | {"id": number} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(8))
def test_frames_full_of_ties_and_crowds_score_as_in_pycocotools(seed):
    rng, tally = np.random.default_rng(seed), BoxTally()

    def frame(count, classes):
        places = np.hstack([rng.integers(0, 4, (count, 2)), rng.integers(5, 8, (count, 2))]) / (1 + seed % 4)
        return boxes(places, rng.integers(0, classes, count).astype(str), rng.integers(0, 9, count))

    truth = [frame(count, 2) for count in rng.permutation([0, 1, 5, 12, 30, 250])]
    found = [frame(count, 3) for count in rng.permutation([0, 2, 6, 12, 40, 400])]
    for labels, detections in zip(truth, found, strict=True):
        crowds = labels.scores < seed % 3
        tally.add(labels[~crowds], detections, labels[crowds])
    metrics, curves = tally.result()
    oracle = COCOeval(as_coco(truth, seed % 3), as_coco(found), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    assert list(metrics.values()) == pytest.approx(oracle.stats[:3], abs=1e-12)
    assert curves["precision"] == pytest.approx(oracle.eval["precision"][0, ..., 0, -1].T.ravel(), abs=1e-12)
