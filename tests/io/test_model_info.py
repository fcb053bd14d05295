import json

import numpy as np
import onnx
import pytest

import dimspot
from dimspot.detectors.catalog import SHIPPED
from dimspot.errors import DimspotError

FORMAT_1 = {"format": 1, "detector": "cfar", "task": "built-in", "classes": ["bird"], "min_score": 7}


def stored(folder, **changes):
    (folder / "model.json").write_text(json.dumps(FORMAT_1 | changes))
    return folder / "model.json"


def test_format_1_opens(tmp_path):
    detector = dimspot.load(stored(tmp_path))
    assert (detector.classes, detector.min_score) == (("bird",), 7)


def test_a_false_alarm_rate_takes_the_place_of_the_stored_threshold(tmp_path):
    assert dimspot.load(stored(tmp_path), pfa=1e-3).min_score == dimspot.load("cfar", pfa=1e-3).min_score != 7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": "bird"}, "classes: Input should be a valid array"),
        ({"classes": []}, "classes"),
        ({"classes": ["bird", "drone"]}, "lists 2 classes"),
        ({"min_score": "high"}, "min_score"),
        ({"min_score": float("nan")}, "min_score"),
        ({"settings": [1]}, "settings"),
        ({"settings": {"nonsense": 1}}, "no setting 'nonsense'"),
        ({"detector": ["cfar"]}, "detector"),
        ({"detector": "os:getcwd"}, "may not import code"),
        ({"trained_on": "all"}, "trained_on"),
        ({"format": "1"}, "not a dimspot model"),
        ({"format": 99}, "Upgrade dimspot"),
    ],
)
def test_faulty_metadata_is_named(tmp_path, changes, message):
    with pytest.raises(DimspotError, match=message):
        dimspot.load(stored(tmp_path, **changes))


MASKS = {"inputs": {}, "stride": 32, "reach": 0}


@pytest.mark.parametrize(
    "changes",
    [
        {"settings": {}},
        {"settings": {"neighbours": 1, "outlines": True}},
        {"classes": ["bird", "drone"]},
        {"min_score": 4},
        {"task": "poses"},
        {"task": "masks"},
        {"task": "masks", "settings": MASKS},
        {"task": "masks", "settings": MASKS | {"stride": 0}},
        {"task": "boxes", "settings": {"inputs": {"size": "large"}, "frame_size": [9, 9]}},
    ],
)
def test_metadata_that_does_not_fit_the_graph_is_an_error_and_no_crash(tmp_path, changes):
    model = onnx.load(SHIPPED["spotter-infrared"])
    (entry,) = model.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | changes)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(DimspotError, match=r"model\.onnx|spotter"):
        list(dimspot.load(tmp_path / "model.onnx").detect_sequence([np.zeros((64, 64))] * 2))
