"""ONNX mask models from elsewhere. Each is a threshold on its normalised input, so the answer is known."""

import warnings

import numpy as np
import pytest
import torch
from scipy.special import expit

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.errors import DimspotError
from dimspot.evaluation.score import evaluate

FRAME = np.random.default_rng(0).integers(60, 140, (70, 101)).astype(np.uint8)
FRAME[30:32, 50:53] = 250
EXPECTED = expit((FRAME - 100.0) / 25 - 4)


def export(path, function, shape=(1, 1, 32, 32), free=(2, 3), **options):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    axes = {"x": {axis: f"side{axis}" for axis in free}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Model(),
            (torch.zeros(shape),),
            path,
            input_names=["x"],
            dynamic_axes=axes,
            dynamo=False,
            **options,
        )
    return path


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda x: x - 4, {}),
        (lambda x: (x - 4).sigmoid(), {}),
        (lambda x: x[:, 0] - 4, {}),
        (lambda x: torch.cat([0 * x + 4, x], dim=1), {}),
        (lambda x: torch.cat([0 * x + 4, x], dim=1).softmax(dim=1), {}),
        (lambda x: x.mean(dim=1, keepdim=True) - 4, {"shape": (1, 3, 32, 32)}),
        (lambda x: x - 4, {"shape": (1, 1, 48, 128), "free": ()}),
        (lambda x: x - 4, {"shape": (1, 32, 32, 1), "free": (1, 2)}),
    ],
)
def test_any_usual_layout_gives_the_models_own_probabilities(tmp_path, function, options):
    detector = dimspot.load(export(tmp_path / "theirs.onnx", function, **options), mean=100, std=25)
    np.testing.assert_allclose(detector.score_map(FRAME), EXPECTED, atol=1e-5)
    assert detector.detect(FRAME).boxes.tolist() == [[50, 30, 3, 2]]


def test_each_channel_may_have_its_own_mean_on_a_scale_of_one(tmp_path):
    path = export(tmp_path / "theirs.onnx", lambda x: x[:, 2:] - 4, (1, 3, 32, 32))
    detector = dimspot.load(path, mean=[0.1, 0.2, 100 / 255], std=[0.5, 0.5, 25 / 255], scale=255)
    np.testing.assert_allclose(
        detector.score_map(np.dstack([0 * FRAME, 0 * FRAME, FRAME])), EXPECTED, atol=1e-5
    )


def test_deep_frames_are_not_given_to_a_model_of_8_bits_unscaled(tmp_path):
    path, deep = export(tmp_path / "theirs.onnx", lambda x: x - 4), FRAME * np.uint16(257)
    with pytest.raises(DimspotError, match="`scale`"):
        dimspot.load(path, mean=100, std=25).detect(deep)
    scaled = dimspot.load(path, mean=100, std=25, scale=257)
    np.testing.assert_allclose(scaled.score_map(deep), EXPECTED, atol=1e-5)


def test_of_several_outputs_the_user_names_one(tmp_path):
    path = export(tmp_path / "theirs.onnx", lambda x: (-x, x - 4), output_names=["side", "final"])
    with pytest.raises(DimspotError, match="has the outputs side, final"):
        dimspot.load(path, mean=100, std=25)
    detector = dimspot.load(path, mean=100, std=25, output="final")
    np.testing.assert_allclose(detector.score_map(FRAME), EXPECTED, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda x: x - 4, {}, "--set mean="),
        (lambda x: x - 4, {"mean": 0.5, "std": 0.2}, "scale=255"),
        (lambda x: x - 4, {"mean": 1, "std": 0}, "std must be a number"),
        (lambda x: x - 4, {"mean": [1, 2], "std": 9}, "2 values"),
        (lambda x: x.mean(dim=(2, 3)), {"mean": 1, "std": 9}, r"gives \(1, 1\) for a frame of \(64, 64\)"),
    ],
)
def test_what_cannot_run_is_explained(tmp_path, function, settings, message):
    with pytest.raises(DimspotError, match=message):
        dimspot.load(export(tmp_path / "theirs.onnx", function), **settings)


def test_the_pipeline_stores_it_with_its_normalisation_and_a_threshold(untrained, train_entry):
    def contrast(x):
        return 5 * (x - torch.nn.functional.avg_pool2d(x, 9, 1, 4, count_include_pad=False)) - 1

    theirs = export(untrained / "theirs.onnx", contrast)
    file = train_entry("theirs", detector="theirs.onnx", settings={"mean": 9000, "std": 5000})
    expected = dimspot.load(theirs, mean=9000, std=5000).score_map(FRAME)
    theirs.unlink()
    stored = dimspot.load(file)
    np.testing.assert_array_equal(stored.score_map(FRAME), expected)
    assert stored.min_score != 0.5
    assert evaluate(stored, open_subsets("infrared")["val"], "").metrics["target_f1"] > 0.6
