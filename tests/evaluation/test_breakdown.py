import numpy as np

from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.metrics.scorer import Scorer
from dimspot.evaluation.metrics.tally import rows_of

boxes = Detections.from_boxes
IMAGE = np.random.default_rng(0).normal(size=(64, 400))
NAMES = {"bird": "bird", "drone": "drone"}


def at(*columns):
    return [[x, 20, 4, 4] for x in columns]


def broken_down(frames, classes=NAMES):
    scorer, breakdown = Scorer(0.5, probabilities=True, classes=classes), Breakdown()
    for clip, number, truth, found in frames:
        breakdown.add(clip, number, scorer.add(truth, None, Prediction(found)), IMAGE)
    return breakdown


def rows(table, *columns):
    return [tuple(row[name] for name in columns) for row in rows_of(table)]


FRAMES = [
    ("a", 7, boxes(at(10, 60, 110), "bird"), boxes(at(10, 60, 300), ["bird", "drone", "drone"])),
    ("b", None, boxes(at(10), "drone"), boxes(at(10, 200), "drone", [0.9, 0.2])),
]


def test_a_wrong_class_is_one_mistake_and_not_a_miss_and_a_false_alarm():
    tables = broken_down(FRAMES).tables()
    assert rows(tables["mistakes"], "clip", "frame", "kind", "label", "detected", "x") == [
        ("a", 7, "wrong class", "bird", "drone", 60),
        ("a", 7, "miss", "bird", None, 110),
        ("a", 7, "false alarm", None, "drone", 300),
    ]
    assert set(rows(tables["confusion"], "label", "detected", "count")) == {
        ("bird", "bird", 1),
        ("bird", "drone", 1),
        ("bird", None, 1),
        ("drone", "drone", 1),
        (None, "drone", 1),
    }
    assert rows(tables["by_class"], "class", "recall", "precision") == [
        ("bird", 1 / 3, 1),
        ("drone", 1, 1 / 3),
    ]
    assert rows(tables["by_clip"], "clip", "frames", "f1") == [("a", 1, 1 / 3), ("b", 1, 1)]


def test_a_class_blind_score_still_gives_the_recall_of_each_labelled_class():
    table = broken_down(FRAMES, classes=None).tables()["by_class"]
    assert rows(table, "class", "recall", "precision") == [("bird", 2 / 3, None), ("drone", 1, None)]


def test_a_lone_class_owns_every_false_alarm():
    table = broken_down(FRAMES[:1], classes=None).tables()["by_class"]
    assert rows(table, "class", "false_alarms", "precision") == [("bird", 1, 2 / 3)]


def test_a_mast_and_a_moving_target_are_each_shown_once():
    frames = [
        ("a", number, boxes(at(10 + 70 * number % 200), "bird"), boxes(at(300, 380), "bird", [0.99, 0.6]))
        for number in range(40)
    ]
    crops = broken_down(frames).crops.result()
    assert [crop.case.x for crop in crops["false_alarms"]] == [300, 380]
    assert len(crops["misses"]) == 1


def test_a_mast_in_many_stills_of_one_camera_is_shown_once():
    frames = [(f"{number}.png", None, Detections.empty(), boxes(at(300), "bird")) for number in range(9)]
    assert len(broken_down(frames).crops.result()["false_alarms"]) == 1


def test_a_cluttered_clip_does_not_push_the_others_out_of_the_crops():
    clutter = [[x, y, 4, 4] for x in range(0, 400, 30) for y in range(0, 300, 30)]
    frames = [("busy", 0, Detections.empty(), boxes(clutter, "bird", 0.9))]
    frames += [(name, 0, Detections.empty(), boxes(at(x), "bird", 0.6)) for name, x in (("x", 10), ("y", 50))]
    clips = [crop.case.clip for crop in broken_down(frames).crops.result()["false_alarms"]]
    assert clips == ["busy", "x", "y", *["busy"] * 5]
