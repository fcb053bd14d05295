import io
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import dimspot
from dimspot.cli import app
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import INTEGER_SWITCH, _session, open_graph
from dimspot.detectors.spotter import integers, quantised
from dimspot.detectors.spotter.network import Spotter
from dimspot.io import layout

NAMES = ["spotter-aerial", "spotter-thermal-video", "spotter-space"]


def finder_maps(name, frames, integers):
    model = onnx.load(SHIPPED[name])
    (choice,) = (node for node in model.graph.node if node.op_type == "If")
    model.graph.output.append(onnx.ValueInfoProto(name=choice.output[0]))
    session = _session(model.SerializeToString(), name, 1, "cpu")
    inputs = {"frames": frames, "least": np.array(2, np.float32), INTEGER_SWITCH: np.array(integers)}
    return session.run(choice.output, inputs)[0]


def spots(name, brightness):
    """Two frames of noise, with spots in a corner, on an edge and within."""
    channels = onnx.load(SHIPPED[name]).graph.input[0].type.tensor_type.shape.dim[1].dim_value
    frames = np.random.default_rng(0).normal(size=(2, channels, 64, 96)).astype(np.float32)
    frames[0, :, :3, :3] += brightness
    frames[0, :, 30:33, -3:] += brightness
    frames[1, :, 41:44, 22:25] += brightness
    return frames


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("brightness", [3, 30, 3000])
def test_integers_give_the_trained_finders_maps(name, brightness):
    trained, rounded = (finder_maps(name, spots(name, brightness), integers) for integers in (False, True))
    assert rounded.shape == trained.shape == (2, 5, 16, 24)
    assert 0 < np.abs(rounded - trained).mean() < 0.05
    strengths = 1 / (1 + np.exp(-np.array([trained, rounded])[:, :, 0]))
    assert np.ptp(strengths, axis=0).max() < 0.08


@pytest.mark.parametrize("name", NAMES)
def test_dimspot_asks_for_integers_and_other_programs_get_the_trained_graph(name):
    onnx.checker.check_model(SHIPPED[name])
    session = onnxruntime.InferenceSession(SHIPPED[name])
    inputs = {"frames": spots(name, 30), "least": np.array(2, np.float32)}
    trained, rounded = (
        session.run(["scores"], inputs | {INTEGER_SWITCH: np.array(on)}) for on in (False, True)
    )
    assert session.run(["scores"], inputs)[0].tolist() == trained[0].tolist() != rounded[0].tolist()
    assert open_graph(SHIPPED[name])[0](*inputs.values())[1].tolist() == rounded[0].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_no_pair_of_products_overflows_the_16_bits_of_a_processor_without_vnni(name):
    (choice,) = (node for node in onnx.load(SHIPPED[name]).graph.node if node.op_type == "If")
    nodes = onnx.helper.get_node_attr_value(choice, "then_branch").node
    values = [onnx.numpy_helper.to_array(node.attribute[0].t) for node in nodes if node.op_type == "Constant"]
    largest = max(np.abs(each.astype(int)).max() for each in values if each.dtype == np.int8)
    assert 2 * 255 * largest < 2**15


@pytest.mark.parametrize("width", [0.25, 1.5])
def test_an_untrained_network_of_another_width_converts(width):
    """Its normalisations have equal weights, which the tracer stores only once."""
    task = torch.nn.Module()
    task.net = Spotter(width, 3, 1, outlines=True)
    task.forward, file = task.net.__call__, io.BytesIO()
    inputs = {"frames": spots("spotter-aerial", 30), "least": np.array(2, np.float32)}
    example = tuple(map(torch.from_numpy, inputs.values()))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            task.eval(), example, file, input_names=list(inputs), do_constant_folding=False, dynamo=False
        )
    session = _session(quantised.with_integer_finder(file.getvalue(), task.net.finder), "untrained", 1, "cpu")
    scores = session.run(None, inputs)[1]
    np.testing.assert_allclose(scores, task(*example)[1].detach(), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("deviations", "kept"), [(integers.DEVIATIONS, True), (0.01, False)])
def test_a_tuned_model_keeps_its_integers_only_where_they_agree(
    untrained, train_entry, monkeypatch, deviations, kept
):
    monkeypatch.setattr(integers, "DEVIATIONS", deviations)
    params = layout.PARAMS.read_text()
    layout.PARAMS.write_text(
        params.replace("simulated/aerial, step: 1", "simulated/aerial, step: 1, neighbours: 1")
    )
    for command in ("extract", "inject", "split", "priors"):
        app([command], standalone_mode=False)
    path = train_entry(
        "tuned", detector="spotter", dataset="aerial", start_from="spotter-aerial", epochs=1, steps=5
    )
    assert (INTEGER_SWITCH in [each.name for each in onnx.load(path).graph.input]) == kept
    assert dimspot.load(path).temporal
