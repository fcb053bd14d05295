from dataclasses import replace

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
            frames.append(
                Frame("clip", "clip", index, "clip", shard.put(pixels), time=index**2 / 2, **labels)
            )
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
    assert [len(crops) for crops in result.breakdown.crops.result().values()] == [1, 1, 0, 0]


def test_a_box_detector_is_ranked_below_its_threshold_and_keeps_it(subset):
    detector = Boxes("bird", "drone")
    result = evaluate(detector, subset, "test")
    assert (result.metrics["target_recall"], result.metrics["ap"], detector.min_score) == (0.5, 1, 0.5)
    assert {result.metrics[key] for key in ("iou", "pd", "fa", "f_max", "mae", "scrg", "flat_maps")} == {None}
    assert result.curves["roc"]["pd"] == [1]
    assert sum(result.curves["pd_by_scr"]["targets"]) == 8


@pytest.mark.parametrize(
    ("classes", "options", "ap"),
    [
        (("drone", "bird"), {}, 0),
        (("drone", "bird"), {"ignore_classes": True}, 1),
        (("BIRD", " Drone"), {}, 1),
        (("gull", "UAV"), {"rename": {"gull": "Bird", "uav": "drone"}}, 1),
        (("target",), {}, 1),
        (("bird",), {}, 0.5),
    ],
)
def test_classes_are_paired_by_name_for_scores_and_thresholds_alike(subset, classes, options, ap):
    assert evaluate(Boxes(*classes), subset, "test", **options).metrics["ap"] == ap
    # Below the drone's score if it can be hit, else below the bird's. With no hit, the threshold stays.
    assert choose_threshold(Boxes(*classes), subset, **options) == {1: 0.2, 0.5: 0.6, 0: 0.5}[ap]


def test_classes_that_could_never_hit_are_refused_with_the_fix(subset):
    with pytest.raises(DimspotError, match=r"boxes on .*rename: \{gull: bird\}"):
        evaluate(Boxes("gull", "uav"), subset, "test")
    with pytest.raises(DimspotError, match="Did you mean 'gull'"):
        evaluate(Boxes("gull", "uav"), subset, "test", rename={"gul": "bird"})


@pytest.mark.parametrize("start", [0.01, 1e4])
def test_the_threshold_falls_midway_between_clutter_and_the_dimmest_target(subset, start):
    threshold = choose_threshold(Brightness(start), subset)
    assert threshold == pytest.approx((40 * 90) ** 0.5, rel=0.02)
    assert evaluate(Brightness(threshold), subset, "test").metrics["target_f1"] == 1


def test_an_empty_split_is_refused(subset):
    with pytest.raises(DimspotError, match="no labelled frame"):
        evaluate(Brightness(1), Subset(subset.dataset, []), "test")


def test_a_small_target_in_16_bits_is_white_on_dark_in_its_picture(subset):
    tile = strip(evaluate(Brightness(100), subset, "test").breakdown.crops.result()["hits"])[:SIDE, :SIDE]
    assert (tile == 255).all(axis=2).sum() == (3 * SIDE // 32) ** 2
    assert np.median(tile) < 20


class Patient(Detector):
    """Reports both targets once it has seen an earlier frame, with a score that is no probability."""

    name, min_score, before, after = "patient", 6.0, 30, 30

    def __init__(self):
        self.calls = []

    def _predict(self, window, missing):
        raise AssertionError

    def _stream(self, frames, threads):
        self.calls.append((self.min_score, times := []))
        for frame in frames:
            times.append(frame.time)
            if not frame.context:
                yield Prediction(Detections.from_boxes([BIRD, DRONE] if times[1:] else [], scores=9))


def test_a_detector_with_state_gets_a_short_clip_once_in_order_at_its_own_threshold(subset):
    detector, scored = Patient(), Subset(subset.dataset, subset.frames[1::2])
    assert evaluate(detector, scored, "").metrics["target_f1"] == 1
    assert detector.calls == [(6, [0, 0.5, 2, 4.5])]
    assert choose_threshold(detector, scored) == 6


@pytest.mark.parametrize("stored", [[0, 3], [2]])
def test_a_temporal_detector_is_refused_frames_whose_neighbours_were_skipped(subset, stored):
    subset.frames[:] = [subset.frames[index] for index in stored]
    with pytest.raises(DimspotError, match="`neighbours: 1`"):
        evaluate(Brightness(60), subset, "")
    assert evaluate(Boxes("target"), subset, "").metrics["frames"] == len(stored)


def test_ignored_regions_and_crowds_hold_no_false_alarms(subset, tmp_path):
    with Shard(tmp_path, "ignored") as shard:
        region = shard.put(Detections.from_boxes([25, 50, 14, 14]).to_mask((64, 80)))
    assert evaluate(Brightness(20), subset, "").metrics["false_alarms_per_frame"] == 1
    for change in ({"ignored": region}, {"crowd_boxes": [[25, 50, 14, 14]], "crowd_classes": ["bird"]}):
        changed = Subset(subset.dataset, [replace(frame, **change) for frame in subset.frames])
        changed.dataset.clips["clip"] = dict(enumerate(changed.frames))
        metrics = evaluate(Brightness(20), changed, "").metrics
        assert (metrics["false_alarms_per_frame"], metrics["iou"], metrics["fa"]) == (0, 1, 0)
        assert choose_threshold(Brightness(20), changed) < 40
