"""Users' own classes, from an entry in params.yaml to a model file."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.score import evaluate
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout

SOURCE = """
import cv2
import torch
from torch import nn
from torch.nn import Conv2d, Identity, functional

from dimspot.detector import MapDetector


class Tiny(nn.Module):
    def __init__(self, hidden=8, inputs=1):
        super().__init__()
        self.layers = nn.Sequential(
            Conv2d(inputs, hidden, 5, padding=2), nn.BatchNorm2d(hidden), nn.ReLU(), Conv2d(hidden, 1, 1)
        )

    def forward(self, x):
        # `view` needs the ordinary memory layout.
        return self.layers(x).view(x.shape[0], 1, x.shape[2], x.shape[3])


def make(hidden):
    return Tiny(hidden)


class Temporal(Tiny):
    neighbours, normaliser, stride = 1, "local", 4

    def __init__(self):
        super().__init__(inputs=3)

    def loss(self, logits, masks):
        assert logits.shape == masks.shape
        return 1000 + functional.binary_cross_entropy_with_logits(logits, masks)


class Fixed(Tiny):
    tile = 40

    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.zeros(40, 40))

    def forward(self, x):
        return super().forward(x) + self.position


class Cells(nn.Module):
    task, size = "boxes", 64

    def __init__(self, classes, size):
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(1, 16, 9, 2, 4), nn.ReLU(), nn.Conv2d(16, 1 + classes, 1))
        places = torch.arange(0, size, 2.0) - 3
        corners = torch.cartesian_prod(places, places).flip(1)
        self.register_buffer("boxes", functional.pad(corners, (0, 2), value=8))

    def forward(self, x):
        return self.boxes.expand(x.shape[0], -1, -1), self.net(x).flatten(2).transpose(1, 2)

    def loss(self, images, truths):
        logits = self(images)[1]
        labels = torch.zeros(logits.shape[:2], dtype=torch.long)
        for at, truth in enumerate(truths):
            cells = ((truth[:, :2] + truth[:, 2:4] / 2) / 2).long()
            labels[at, cells[:, 1] * 32 + cells[:, 0]] = 1
        return functional.cross_entropy(logits.transpose(1, 2), labels, torch.tensor([1.0, 50]))


class Spots(MapDetector):
    min_score = 1000.0

    def __init__(self, side=9):
        self.side = side

    def _maps(self, window, missing):
        frame = window[0].astype("float32")
        scores = cv2.blur(frame, (3, 3)) - cv2.blur(frame, (self.side, self.side))
        return scores, scores
"""
SHORT = {"epochs": 1, "steps": 2, "batch_size": 4}


@pytest.fixture
def project(untrained):
    Path("mynet.py").write_text(SOURCE)
    yield untrained
    sys.modules.pop("mynet", None)


def without_the_code():
    Path("mynet.py").unlink()
    del sys.modules["mynet"]


def score(file, metric, **keywords):
    return evaluate(dimspot.load(file, **keywords), open_subsets("infrared")["test"], "").metrics[metric]


def test_a_plain_module_learns_and_runs_without_its_code(project, train_entry):
    path = list(sys.path)
    file = train_entry(
        "mine",
        detector="mynet:Tiny",
        settings={"hidden": 6},
        crop=32,
        epochs=1,
        steps=150,
        learning_rate=0.03,
    )
    without_the_code()
    assert read_info(file).parameters == 6 * 26 + 2 * 6 + 7
    assert score(file, "iou") > 0.4
    assert "mynet" not in sys.modules
    assert sys.path == path


def test_a_function_may_make_the_module(project, train_entry):
    file = train_entry("mine", detector="mynet:make", settings={"hidden": 2}, **SHORT)
    assert read_info(file).parameters == 2 * 26 + 2 * 2 + 3


def test_a_class_of_any_package_takes_its_keywords(project, train_entry, tmp_path, monkeypatch):
    (tmp_path / "installed/zoo").mkdir(parents=True)
    (tmp_path / "installed/zoo/nets.py").write_text("from torch.nn import Conv2d")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    keywords = {"in_channels": 3, "out_channels": 1, "kernel_size": 3, "padding": 1}
    file = train_entry("conv", detector="zoo.nets:Conv2d", settings=keywords, channels=3, **SHORT)
    assert read_info(file).parameters == 28


def test_it_may_bring_its_loss_stride_and_neighbours(project, train_entry):
    file = train_entry("mine", detector="mynet:Temporal", dataset="space", **SHORT)
    detector = dimspot.load(file)
    assert (detector.before, detector.after, read_info(file).settings["stride"]) == (1, 1, 4)
    assert read_curve(layout.history("mine"))["train_loss"][0] > 1000


def test_a_network_of_one_size_runs_on_frames_of_any(project, train_entry):
    detector = dimspot.load(train_entry("mine", detector="mynet:Fixed", **SHORT))
    for shape in [(7, 9), (40, 40), (95, 33)]:
        assert detector.score_map(np.random.default_rng(0).random(shape)).shape == shape


def test_a_box_network_comes_in_by_the_same_door(project, train_entry):
    file = train_entry("mine", detector="mynet:Cells", epochs=1, steps=100, batch_size=4, learning_rate=0.01)
    without_the_code()
    assert read_info(file).task == "boxes"
    assert score(file, "target_f1") > 0.5


def test_an_untrained_detector_gets_a_threshold_and_its_file_imports_nothing_unasked(project, train_entry):
    file = train_entry("mine", detector="mynet:Spots", settings={"side": 11})
    del sys.modules["mynet"]
    with pytest.raises(DimspotError, match="--set code=mynet:Spots"):
        dimspot.load(file)
    assert "mynet" not in sys.modules
    assert dimspot.load(file, code="mynet:Spots").side == 11
    assert score(file, "target_f1", code=["mynet:Spots"]) > 0.7
    assert dimspot.load("mynet:Spots", min_score=3).min_score == 3


MISFITS = {
    "return functional.avg_pool2d(self.layers(x), 2)": r"gives \(2, 1, 32, 32\) for .* \(2, 1, 64, 64\)",
    "return self.layers(x).repeat(1, 2, 1, 1)": r"gives \(2, 2, 64, 64\).*must give \(2, 1, 64, 64\)",
    "return {'out': self.layers(x)}": r"gives \{'out': \(2, 1, 64, 64\)\}",
    "return self.layers(x[:, [0, 1, 2]])": r"(?s)fails on .* \(2, 1, 64, 64\).*mynet.py, line.*`channels`",
    "return self.layers(x) + torch.zeros(64, 64)": r"(?s)fails on an input of \(2, 1, 64, 96\).*`tile`",
    "return self.layers(x).sigmoid()": "ends in a sigmoid",
    "return self.layers(torch.fft.fft2(x).real)": "cannot be exported to ONNX",
    "return functional.interpolate(self.layers(x), (int(x.shape[2]), int(x.shape[3])))": "cannot be exported",
    "return self.layers(x": r"could not be imported. SyntaxError.*mynet.py, line",
}


@pytest.mark.parametrize(("body", "message"), MISFITS.items())
def test_a_misfit_is_explained_before_any_training(project, train_entry, body, message):
    Path("mynet.py").write_text(f"{SOURCE}\nclass Odd(Tiny):\n    def forward(self, x):\n        {body}\n")
    with pytest.raises(DimspotError, match=message):
        train_entry("mine", detector="mynet:Odd")
    assert not layout.training_state("mine").exists()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"detector": "mynet:Tinny"}, "has no class 'Tinny'.*Tiny"),
        ({"detector": "mynet.py:Tiny"}, "as in mynet:Tiny"),
        ({"detector": "nonet:Tiny"}, "neither installed nor in"),
        ({"detector": "mynet:Tiny", "settings": {"hiden": 3}}, "Did you mean 'hidden'"),
        ({"detector": "mynet:Tiny", "width": 2}, "go under `settings`"),
        ({"detector": "mynet:Spots", "epochs": 2}, "not trained. Remove `epochs`"),
        ({"detector": "mynet:Identity"}, "no weights to train"),
        ({"detector": "mynet:Conv2d"}, "could not be made.*in_channels"),
        ({"detector": "mynet:Tiny", "task": "boxes"}, r"must give \[\(2, 'P', 4\), \(2, 'P', 2\)\]"),
    ],
)
def test_a_faulty_entry_is_explained(project, train_entry, entry, message):
    with pytest.raises(DimspotError, match=message):
        train_entry("mine", **entry)


def test_a_plain_state_dict_is_a_starting_point(project, train_entry):
    keywords = {"in_channels": 1, "out_channels": 1, "kernel_size": 1}
    torch.save({"weight": torch.full((1, 1, 1, 1), 7.0), "bias": torch.zeros(1)}, "mine.pth")
    train_entry("conv", detector="mynet:Conv2d", settings=keywords, start_from="mine.pth", **SHORT)
    weights = torch.load(layout.model("conv") / "weights.pt", weights_only=True)["state_dict"]
    assert weights["net.weight"].item() == pytest.approx(7, abs=0.1)
    frame = np.random.default_rng(0).normal(100, 2, (9, 9))
    started = dimspot.load(layout.starting_model("conv")).score_map(frame)
    centred = frame - np.median(frame)
    np.testing.assert_allclose(started, expit(7 * np.arcsinh(centred / np.abs(centred).mean())), atol=1e-4)
