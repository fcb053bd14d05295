import pickle
from pathlib import Path

import numpy as np
import pytest

import dimspot
from dimspot.datasets.store import Dataset
from dimspot.detectors.networks import detectors as network_detectors
from dimspot.detectors.networks.detectors import BoxNetwork
from dimspot.detectors.networks.runtime import open_graph
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo


def model(project, name, **settings):
    return dimspot.load(project / "models" / name / "model.onnx", **settings)


def window(project, name):
    dataset = Dataset(project / "data/datasets" / name)
    return dataset.window(next(frame for frame in dataset.frames if frame.boxes), 0, 1)


@pytest.mark.parametrize(("name", "dataset"), [("fcnn", "infrared"), ("debris-fcn", "space")])
def test_tiles_give_what_the_whole_frame_does(tiny_original, monkeypatch, name, dataset):
    detector = model(tiny_original, name)
    frames = [np.tile(frame, (3, 9))[:171, :563] for frame in window(tiny_original, dataset)]
    whole = detector.predict(frames[: 1 + detector.after])
    monkeypatch.setattr(network_detectors, "TILE", 128)
    tiled = detector.predict(frames[: 1 + detector.after])
    assert len(whole.detections) > 5
    np.testing.assert_allclose(tiled.score_map, whole.score_map, atol=1e-4)


@pytest.mark.parametrize("convert", [lambda f: f.astype(np.uint16) + 7000, lambda f: f / 255 - 3])
def test_bit_depth_gain_and_offset_make_no_difference(tiny_original, convert):
    detector, frames = model(tiny_original, "debris-fcn"), window(tiny_original, "space")
    assert frames[0].dtype == np.uint8
    expected = detector.predict(frames).score_map
    assert expected.max() > 0.5
    np.testing.assert_allclose(detector.predict([convert(f) for f in frames]).score_map, expected, atol=1e-3)


def test_a_box_network_finds_each_target_of_a_large_frame_once():
    """Its graph is a perfect detector of white squares, cut off or not, so that only the tiling is tested."""

    def graph(batch):
        boxes = dimspot.Detections.from_mask(batch[0, 0] > 1).boxes / 96
        return boxes[None], np.full((1, len(boxes), 1), 0.9)

    settings = {"inputs": {"size": 96}, "frame_size": (96, 96)}
    detector = BoxNetwork(graph, ModelInfo("squares", "boxes", ["square"], 0.5, settings))
    truth = dimspot.Detections.from_boxes(
        [(x, y, 9, 9) for x in range(0, 490, 37) for y in range(0, 290, 41)]
    )
    found = detector.detect(truth.to_mask((301, 499)))
    assert sorted(found.boxes.round().tolist()) == sorted(truth.boxes.tolist())


@pytest.mark.parametrize(
    ("name", "shape"), [("fcnn", (1, 30, 41)), ("debris-fcn", (7, 32, 64)), ("sti", (3, 96, 96))]
)
def test_an_exported_graph_takes_batches(tiny_original, name, shape):
    graph, _ = open_graph(tiny_original / "models" / name / "model.onnx")
    frames = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
    for together, alone in zip(graph(frames), graph(frames[2:]), strict=True):
        np.testing.assert_allclose(together[2:], alone, atol=1e-4)


def test_a_pickle_named_as_a_model_is_refused_and_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in ("model.onnx", "model.pt", "model.json"):
        (tmp_path / name).write_bytes(pickle.dumps(Payload()))
        with pytest.raises(DimspotError, match=name):
            dimspot.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_threshold_that_is_no_probability_is_refused(tiny_original):
    with pytest.raises(DimspotError, match="probability"):
        model(tiny_original, "fcnn", min_score=5)
