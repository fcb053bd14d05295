"""The finder in 8-bit integers, which a processor runs in about half the time.

It joins the exported graph as one branch of an `If`. The other branch is the finder as it was trained, which
a GPU runs, and whose weights `start_from` reads. ONNX Runtime's own quantiser gains next to nothing here: it
leaves the first layer and each `Resize` on slow kernels.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from dimspot.detections import Array
from dimspot.detectors.networks.runtime import INTEGER_SWITCH
from dimspot.detectors.spotter.network import CELL, SOFT_LIMIT, Finder

DEVIATIONS = 20
"""A channel's levels reach this far above its mean, both as batch normalisation knows them. Targets lie far
out: at 12, the brightest saturate and AP50 falls."""
LARGEST_WEIGHT = 63
"""Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow."""
_INPUT_STEP, _INPUT_ZERO = 1 / 127, 128
_LAST_NODE = "/net/finder/output/Conv"
_SHARED = ("Constant", "Identity")
"""With these, the tracer shares values between the finder and what follows. They stay outside the branch."""
_TO_PLANES, _TO_PIXELS = [0, 3, 1, 2], [0, 2, 3, 1]


class _Levels(NamedTuple):
    """A (B, H, W, C) tensor of uint8."""

    name: str
    steps: Array
    """(C,) what one level is worth in each channel."""
    zero: int = 0


def with_integer_finder(content: bytes, finder: Finder) -> bytes:
    """An exported spotter that runs its finder in integers when its input `INTEGER_SWITCH` is true.

    Args:
        content: The traced graph of a spotter that sees neighbours, and so uses only the finder's maps.
        finder: That spotter's, in evaluation mode.
    """
    model, integer = onnx.load_from_string(content), _Builder()
    graph = model.graph
    integer.finder(graph.input[0].name, finder)
    end = [node.name for node in graph.node].index(_LAST_NODE) + 1
    shared = [node for node in graph.node[:end] if node.op_type in _SHARED]
    trained = [node for node in graph.node[:end] if node.op_type not in _SHARED]
    maps, trained[-1].output[0] = trained[-1].output[0], "float/maps"
    branches = {"then_branch": _branch(integer.nodes), "else_branch": _branch(trained)}
    nodes = [*shared, helper.make_node("If", [INTEGER_SWITCH], [maps], **branches), *graph.node[end:]]
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.input.append(helper.make_tensor_value_info(INTEGER_SWITCH, TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(np.array(False), INTEGER_SWITCH))
    return model.SerializeToString()


def _branch(nodes: Sequence[onnx.NodeProto]) -> onnx.GraphProto:
    maps = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [None, 5, None, None])
    return helper.make_graph(nodes, maps.name, [], [maps])


class _Builder:
    """Writes `Finder.forward` as nodes. ONNX Runtime takes out the transposes around each convolution."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._names = (f"integer/{number}" for number in count())

    def finder(self, frames: str, net: Finder) -> str:
        fine = self.layers(self.first_layer(frames, net.fine[0]), net.fine[1:])
        middle = self.layers(fine, net.middle)
        coarse = self.layers(middle, net.coarse)
        coarse = self.merged(coarse, self.layers(coarse, net.wide[0]), net.wide[1])
        middle = self.merged(middle, coarse, net.coarse_up)
        return self.output(self.layers(self.merged(fine, middle, net.middle_up), net.mix), net.output)

    def first_layer(self, frames: str, layer: Any) -> _Levels:
        """Each run of `CELL` pixels goes in as channels, since the quick kernels need those in fours."""
        weights, bias, steps = _folded(layer)
        outputs, inputs, side, _ = weights.shape
        soft = self.op("Softsign", self.op("Mul", frames, np.float32(1 / SOFT_LIMIT)))
        x = self.op("QuantizeLinear", soft, np.float32(_INPUT_STEP), np.uint8(_INPUT_ZERO))
        # The layer's padding on the left, and enough on the right for its kernel to span two whole runs.
        x = self.op("Pad", x, [0, 0, 0, 1, 0, 0, 0, CELL - 1], np.uint8(_INPUT_ZERO))
        x = self.op("Transpose", self.op("Reshape", x, [0, 0, 0, -1, CELL]), perm=[*_TO_PIXELS, 4])
        runs = _Levels(self.op("Reshape", x, [0, 0, 0, -1]), np.full(inputs * CELL, _INPUT_STEP), _INPUT_ZERO)
        weights = np.pad(weights, [(0, 0)] * 3 + [(0, 2 * CELL - side)])
        weights = np.moveaxis(weights.reshape(outputs, inputs, side, 2, CELL), 4, 2)
        layout = {"strides": [CELL, 1], "pads": [1, 0, 1, 0]}
        return self.conv(runs, weights.reshape(outputs, -1, side, 2), bias, steps, **layout)

    def layers(self, x: _Levels, layers: nn.Module) -> _Levels:
        for layer in layers.modules():
            if isinstance(layer, nn.Sequential) and isinstance(conv := layer[0], nn.Conv2d):
                x = self.conv(x, *_folded(layer), strides=conv.stride, pads=conv.padding * 2)
        return x

    def merged(self, fine: _Levels, coarse: _Levels, layer: Any) -> _Levels:
        """`fine` plus a 1x1 `layer` of `coarse` at twice its size. Repeats cost far less than `Resize`."""
        weights, bias, _ = _folded(layer)
        wider = self.conv(
            coarse, *(np.concatenate([each, each]) for each in (weights, bias, fine.steps))
        ).name
        larger = self.op("Reshape", self.op("Concat", wider, wider, axis=2), self.op("Shape", fine.name))
        total = self.op("Add", self.floats(fine.name), self.floats(larger))
        return _Levels(self.op("QuantizeLinear", total, *_scale()), fine.steps)

    def output(self, x: _Levels, layer: Any) -> str:
        """(B, 5, H, W) in floats, since levels would make neighbouring cells tie for a peak."""
        weights, bias = layer.weight.detach().numpy()[..., 0, 0], layer.bias.detach().numpy()
        cells = self.floats(self.op("Reshape", x.name, [0, -1, len(x.steps)]))
        maps = self.op("MatMul", weights * x.steps, self.op("Transpose", cells, perm=[0, 2, 1]))
        shape = self.op("Concat", [0, 0], self.op("Shape", x.name, start=1, end=3), axis=0)
        return self.op("Reshape", self.op("Add", maps, bias[:, None]), shape)

    def conv(self, x: _Levels, weights: Array, bias: Array, steps: Array, **layout: Any) -> _Levels:
        """A convolution to levels of (C,) `steps`. They have no sign, which amounts to its ReLU."""
        weights, bias = weights * x.steps[:, None, None] / steps[:, None, None, None], bias / steps
        # The least unit keeps the bias of a channel that training has switched off within 32 bits.
        units = np.maximum(np.abs(weights).max(axis=(1, 2, 3)) / LARGEST_WEIGHT, 1e-6).astype(np.float32)
        kernel = np.rint(weights / units[:, None, None, None]).astype(np.int8), units, np.int8(0)
        planes = self.op("Transpose", x.name, perm=_TO_PLANES), *_scale(x.zero)
        y = self.op(
            "QLinearConv", *planes, *kernel, *_scale(), np.rint(bias / units).astype(np.int32), **layout
        )
        return _Levels(self.op("Transpose", y, perm=_TO_PIXELS), steps)

    def floats(self, levels: str) -> str:
        return self.op("DequantizeLinear", levels, *_scale())

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or values, and give the name of its output."""
        names = [
            each
            if isinstance(each, str)
            else self.op("Constant", value=numpy_helper.from_array(np.array(each)))
            for each in inputs
        ]
        self.nodes.append(helper.make_node(kind, names, [output := next(self._names)], **attributes))
        return output


def _scale(zero: int = 0) -> tuple[np.float32, np.uint8]:
    """A tensor's scale and zero point. Every scale is 1, since the weights hold each channel's own."""
    return np.float32(1), np.uint8(zero)


def _folded(layer: Any) -> tuple[Array, Array, Array]:
    """The weights and bias of a convolution with its normalisation, and the (C,) steps of its output."""
    conv, norm, _ = layer
    both: Any = fuse_conv_bn_eval(conv, norm)
    steps = (norm.bias.clamp(min=0) + DEVIATIONS * norm.weight.abs()).clamp(min=1e-3) / 255
    return both.weight.detach().numpy(), both.bias.detach().numpy(), steps.detach().numpy()
