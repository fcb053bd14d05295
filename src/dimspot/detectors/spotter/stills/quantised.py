"""The small one-stage network in 8-bit integers."""

from typing import Any

import numpy as np
import onnx

from dimspot.detectors.spotter.integers import SIGNED, IntegerGraph, Levels, steps_of
from dimspot.detectors.spotter.stills.decoding import CELL
from dimspot.detectors.spotter.stills.network import Small

OUTLINE_STEP = 1 / 32
"""Of the outline's logits. They saturate at 4, which loses nothing, as only their sign is read."""


def with_integers(content: bytes, net: Small) -> bytes:
    """An exported `Small` that runs in integers when its input `INTEGER_SWITCH` is true.

    Args:
        content: The traced graph.
        net: What it was traced from, in evaluation mode.
    """
    model, graph, layers = (
        onnx.load_from_string(content),
        IntegerGraph(),
        dict[str, Any](net.named_children()),
    )
    down4, down8, down16, down32, up16 = (
        layers[name] for name in ("down4", "down8", "down16", "down32", "up16")
    )
    fine = graph.layer(graph.first_layer(model.graph.input[0].name, down4[0]), down4[1])
    fine = _summand(graph, fine, down4[2], net.up8)
    middle = _summand(graph, graph.layer(fine, down8[0]), down8[1], up16[1])
    coarse = _residual(graph, _summand(graph, middle, down16[0], down16[1].second, down32[2]), down16[1])
    wide = _residual(graph, _summand(graph, coarse, down32[0], down32[1].second), down32[1])
    middle = graph.merged(middle, graph.layer(graph.merged(coarse, wide, down32[2]), up16[0]), up16[1])
    fine = graph.layer(graph.merged(fine, middle, net.up8), net.up4)
    outputs = {
        "presence": graph.op("Squeeze", graph.op("Sigmoid", graph.output(fine, net.presence)), [1]),
        "outline": _pixels(graph, graph.layer(fine, net.outline[0]), net.outline[1]),
    }
    if net.classes:
        outputs["classes"] = graph.op("Softmax", graph.output(fine, net.classes), axis=1)
    return graph.in_place_of(model, len(model.graph.node), outputs)


def _summand(graph: IntegerGraph, x: Levels, layer: Any, *others: Any) -> Levels:
    """A layer whose levels leave room for the outputs of `others`, which are added to it later."""
    return graph.layer(x, layer, np.linalg.norm([steps_of(each) for each in (layer, *others)], axis=0))


def _residual(graph: IntegerGraph, x: Levels, block: Any) -> Levels:
    # With a sign, it takes steps twice as large to reach as far.
    change = graph.layer(graph.layer(x, block.first), block.second, 2 * x.steps, SIGNED)
    return graph.added(x, graph.floats(change.name, 2, SIGNED))


def _pixels(graph: IntegerGraph, x: Levels, layer: Any) -> str:
    """(B, H, W) from a plain 1x1 convolution that gives each cell's pixels as its channels."""
    weights, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    cells = graph.conv(x, weights, bias, np.full(CELL**2, OUTLINE_STEP), SIGNED).name
    rows = graph.op("Transpose", graph.op("Reshape", cells, [0, 0, 0, CELL, CELL]), perm=[0, 1, 3, 2, 4])
    shape = graph.op("Mul", graph.op("Shape", cells, end=3), [1, CELL, CELL])
    return graph.floats(graph.op("Reshape", rows, shape), OUTLINE_STEP, SIGNED)
