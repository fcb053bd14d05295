import numpy as np
import pytest

from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.datasets.subset import Subset
from dimspot.detections import Detections
from dimspot.detector import Detector, MapDetector, Prediction
from dimspot.errors import DimspotError
from dimspot.evaluation.names import METRICS
from dimspot.evaluation.score import LOWER_IS_BETTER, evaluate
from dimspot.evaluation.threshold import choose_threshold
from dimspot.pipeline.report.gallery import SIDE, strip

BIRD, DRONE, CLUTTER = [10, 10, 3, 3], [50, 40, 3, 3], [30, 55, 3, 3]


@pytest.fixture
def subset(tmp_path):
    """Four frames of a bird 200 and a drone 90 above 7000, with clutter of 40."""
    frames = []
    with Shard(tmp_path, "clip") as shard:
        for index in range(4):
            pixels = np.random.default_rng(index).integers(6995, 7006, (64, 80)).astype(np.uint16)
            for (x, y, w, h), height in ((BIRD, 200), (DRONE, 90), (CLUTTER, 40)):
                pixels[y : y + h, x : x + w] = 7000 + height
            labels = {"labelled": True, "boxes": [BIRD, DRONE], "classes": ["bird", "drone"]}
            frames.append(Frame("clip", "clip", index, "clip", shard.put(pixels), **labels))
    write_index(tmp_path, frames, ["bird", "drone"])
    dataset = Dataset(tmp_path)
    return Subset(dataset, dataset.frames)


class Brightness(MapDetector):
    name, after = "brightness", 1

    def __init__(self, min_score):
        self.min_score = min_score

    def _maps(self, window, missing):
        return (window[0].astype(np.float32) - 7000,) * 2


class Boxes(Detector):
    name, min_score, probabilities = "boxes", 0.5, True

    def __init__(self, *classes):
        self.classes = classes

    def _predict(self, window, missing):
        names = [self.classes[0], self.classes[-1], self.classes[0]]
        found = Detections.from_boxes([BIRD, DRONE, CLUTTER], names, [0.9, 0.3, 0.1])
        return Prediction(found[found.scores >= self.min_score])


def test_a_map_detector_gets_every_metric_whatever_its_class_is_called(subset):
    result = evaluate(Brightness(100), subset, "test")
    expected = {"target_f1": 2 / 3, "iou": 0.5, "pd": 0.5, "fa": 0, "ap": 1, "f_max": 1, "scrg": 1, "bsf": 1}
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    assert LOWER_IS_BETTER <= set(result.metrics) <= set(METRICS)
    assert [len(examples) for examples in result.examples.values()] == [4, 4, 0]


def test_a_box_detector_is_ranked_below_its_threshold_and_keeps_it(subset):
    detector = Boxes("bird", "drone")
    result = evaluate(detector, subset, "test")
    assert (result.metrics["target_recall"], result.metrics["ap"], detector.min_score) == (0.5, 1, 0.5)
    assert {result.metrics[key] for key in ("iou", "pd", "fa", "f_max", "mae", "scrg", "flat_maps")} == {None}
    assert result.curves["roc"]["pd"] == [1]
    assert sum(result.curves["pd_by_scr"]["targets"]) == 8


def test_the_wrong_class_is_no_hit_unless_the_detector_knows_only_one(subset):
    assert evaluate(Boxes("drone", "bird"), subset, "test").metrics["ap"] == 0
    assert evaluate(Boxes("plane"), subset, "test").metrics["ap"] == 1


@pytest.mark.parametrize("start", [0.01, 1e4])
def test_the_threshold_falls_midway_between_clutter_and_the_dimmest_target(subset, start):
    threshold = choose_threshold(Brightness(start), subset)
    assert threshold == pytest.approx((40 * 90) ** 0.5, rel=0.02)
    assert evaluate(Brightness(threshold), subset, "test").metrics["target_f1"] == 1


def test_a_box_detectors_threshold_is_kept_where_none_hits(subset):
    assert choose_threshold(Boxes("plane"), subset) == 0.2
    assert choose_threshold(Boxes("drone", "bird"), subset) == 0.5


def test_an_empty_split_is_refused(subset):
    with pytest.raises(DimspotError, match="no labelled frame"):
        evaluate(Brightness(1), Subset(subset.dataset, []), "test")


def test_a_small_target_in_16_bits_is_white_on_dark_in_its_picture(subset):
    tile = strip(evaluate(Brightness(100), subset, "test").examples["hits"], "SCR")[:SIDE, :SIDE]
    assert (tile == 255).all(axis=2).sum() == (3 * SIDE // 32) ** 2
    assert np.median(tile) < 20


@pytest.mark.parametrize(
    ("kept", "after", "warns"), [(4, 1, False), (1, 1, True), (2, 2, True), (1, 0, False)]
)
def test_a_temporal_detector_is_not_quietly_scored_as_on_stills(subset, capsys, kept, after, warns):
    del subset.frames[kept:]
    detector = Brightness(60)
    detector.after = after
    evaluate(detector, subset, "")
    assert (f"give it `neighbours: {after}`" in capsys.readouterr().err) == warns
