import shutil
from pathlib import Path

import pytest

import dimspot
from dimspot import detect_files
from dimspot.detectors.catalog import SHIPPED
from dimspot.inference.review.review import Review

MAST = (50, 40)


def night(frames=12):
    """A bird that flies along the top, and a mast."""
    return [[(5 + 2 * at, 10), MAST] for at in range(frames)]


@pytest.fixture
def detect(bright):
    def run(sources="night.mkv", detector=bright, **options):
        detect_files(sources, detector, "out", progress=False, threads=1, **options)
        return Review("out")

    return run


@pytest.fixture
def judged(footage, detect):
    """The bird is confirmed and the mast is rejected."""
    footage("night.mkv", *night())
    review = detect()
    review.confirm([at(review, 10)], "bird")
    review.reject([at(review, 40)])
    return review


def at(review, y):
    (event,) = (event for event in review.events if abs(event.boxes.centres[0, 1] - y) < 1)
    return event


def said(review):
    """By the row in which each detected event lies, its verdict's class, or else what became of it."""
    verdicts = {round(event.boxes.centres[0, 1]): review.verdict(event) for event in review.events}
    return {y: verdict and (verdict.class_name or verdict.kind) for y, verdict in verdicts.items()}


def boxes(by_frame):
    return [(frame, *box) for frame, found in by_frame.items() for box in found.boxes.tolist()]


def test_labels_hold_each_kind_of_box_after_a_restart(footage, detect):
    footage("night.mkv", *([*points, (30, 25)] for points in night()))
    review = detect()
    review.confirm([at(review, 10)], " Big  bird ")
    review.reject([at(review, 40)])
    review.add(review.sources[0], {3: (20, 30, 2, 2), 4: (21, 30, 2, 2)}, "big Bird")
    (labels,) = Review("out").labels()
    assert labels.source.clip.files == (Path("night.mkv").resolve(),)
    assert boxes(labels.confirmed) == [(n, 4 + 2 * n, 9, 3, 3) for n in range(12)]
    assert boxes(labels.rejected) == [(n, 49, 39, 3, 3) for n in range(12)]
    assert boxes(labels.unjudged) == [(n, 29, 24, 3, 3) for n in range(12)]
    assert boxes(labels.added) == [(3, 20, 30, 2, 2), (4, 21, 30, 2, 2)]
    assert [*labels.confirmed[0].classes, *labels.added[3].classes] == ["Big bird"] * 2
    assert list(review.queue()) == [[at(review, 25)]]


def test_the_latest_verdict_stands_and_undo_brings_back_the_one_before(judged):
    judged.reject([at(judged, 10)])
    assert not next(judged.labels()).confirmed
    Review("out").undo()
    judged.refresh()
    assert said(judged) == {10: "bird", 40: "rejected"}
    assert [judged.undo(), judged.undo(), judged.undo()] == [2, 1, None]
    assert said(Review("out")) == {10: None, 40: None}


def test_the_model_is_recorded_with_a_copy_of_its_file(footage, detect):
    footage("a.png")
    shutil.copy(SHIPPED["spotter-infrared"], "mine.onnx")
    model = detect("a.png", dimspot.load("mine.onnx", min_score=0.25)).model
    assert (model.model, model.settings) == (str(Path("mine.onnx").absolute()), {"min_score": 0.25})
    assert Path("out", model.copy).read_bytes() == Path("mine.onnx").read_bytes()
    later = detect("a.png", dimspot.load("cfar", pfa=1e-6)).model
    assert (later.model, later.copy, later.classes) == ("cfar", None, ["target"])
    assert not Path("out", model.copy).exists()
