"""The large network. The slow tests need DINOv2 itself."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy import ndimage

import dimspot
from dimspot.cli import app
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import open_graph, read_info
from dimspot.detectors.spotter.stills.detector import StillsDetector
from dimspot.detectors.spotter.stills.inputs import StillInputs
from dimspot.io import layout

NAME = "spotter-infrared-large"
BRIEF = {"detector": "spotter", "crop": 64, "batch_size": 4, "epochs": 1, "steps": 2}
WITHOUT_TORCH_OR_NETWORK = f"""
import sys, numpy
sys.modules.update(dict.fromkeys(["torch", "onnx", "safetensors", "huggingface_hub"]))
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
import dimspot
print(dimspot.load("{NAME}").detect(numpy.load("frame.npy")).centres.round().tolist())
"""


def scene(shape, places):
    points = np.zeros(shape)
    points[tuple(np.transpose(places)[::-1])] = 700
    sky = np.linspace(80, 120, shape[0])[:, None] + np.random.default_rng(0).normal(0, 2, shape)
    return (sky + ndimage.gaussian_filter(points, 1.3)).round().astype(np.uint8)


def places(found):
    return sorted(found.centres.round().tolist())


@pytest.mark.slow
@pytest.mark.usefixtures("dinov2")
class TestWithDinov2:
    def test_it_runs_without_torch_or_a_network(self, sh, tmp_path):
        np.save(tmp_path / "frame.npy", scene((100, 150), [(51, 30)]))
        assert sh(sys.executable, "-c", WITHOUT_TORCH_OR_NETWORK, cwd=tmp_path) == "[[51.0, 30.0]]\n"

    def test_deep_frames_give_the_same_targets(self):
        detector, frame = dimspot.load(NAME), scene((100, 150), [(51, 30), (120, 80)])
        for deep in ((frame * 3.3 + 7000).astype(np.uint16), frame / 255 - 1):
            assert places(detector.detect(deep)) == [[51, 30], [120, 80]]

    def test_integers_give_nearly_what_floats_do(self, dinov2):
        session = onnxruntime.InferenceSession(SHIPPED[NAME])
        inputs = {each.name: dinov2.get(each.name) for each in session.get_inputs()}
        inputs["frames"] = StillInputs(level=True).finish(scene((96, 96), [(51, 30)])[..., None]).T[None]
        floats, integers = (session.run(None, inputs | {"integers": np.array(on)})[0] for on in (False, True))
        assert 0 < np.abs(floats - integers).max() < 0.05 < 0.8 < floats.max()

    def test_attention_never_spans_more_than_a_tile(self):
        (graph, info), widths = open_graph(SHIPPED[NAME]), []
        detector = StillsDetector(lambda planes: widths.append(planes.shape[3]) or graph(planes), info)
        targets = [[100, 30], [1152, 40], [2303, 20], [3550, 35]]
        assert places(detector.detect(scene((64, 3600), targets))) == targets
        assert (len(widths), max(widths)) == (4, 1280)

    def test_it_is_tuned_promoted_and_loaded_and_no_file_holds_dinov2(self, untrained, train_entry):
        text = layout.PARAMS.read_text()
        layout.PARAMS.write_text(text[: text.index("models:\n")] + "models:\n")
        tuned = train_entry("tuned", start_from=NAME, **BRIEF)
        assert read_info(tuned).parameters == read_info(SHIPPED[NAME]).parameters
        for stage in ("evaluate", "promote"):
            app([stage], standalone_mode=False)
        assert places(dimspot.load("models:/tuned/1").detect(scene((100, 150), [(51, 30)]))) == [[51, 30]]
        assert max(file.stat().st_size for file in Path().rglob("*")) < 20e6

    def test_it_trains_from_nothing_on_boxes_of_two_classes(self, untrained, train_entry):
        first = train_entry("first", dataset="aerial", large=True, width=0.25, **BRIEF)
        second = train_entry("second", dataset="aerial", start_from="models/first/weights.pt", **BRIEF)
        for file in (first, second, layout.starting_model("second")):
            assert (dimspot.load(file).classes, file.stat().st_size < 3e6) == (("bird", "drone"), True)


def test_two_stages_are_refused(untrained, train_entry):
    with pytest.raises(dimspot.DimspotError, match="The large network has one stage"):
        train_entry("both", large=True, stages=2, **BRIEF)
