"""Writing a network in 8-bit integers, which a processor runs in half the time or less.

The integer layers join the exported graph as one branch of an `If`. The other branch holds them as they were
trained, which a GPU runs, and whose weights `start_from` reads. ONNX Runtime's own quantiser gains next to
nothing here: it leaves the first layer and each `Resize` on slow kernels.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from dimspot.detections import Array
from dimspot.detectors.networks.runtime import INTEGER_SWITCH
from dimspot.detectors.spotter.network import CELL, SOFT_LIMIT

DEVIATIONS = 18
"""A channel's levels reach this far above its mean, both as batch normalisation knows them. Targets lie far
out: at 12, the brightest saturate and AP50 falls."""
LARGEST_WEIGHT = 63
"""Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow."""
SIGNED = 128
"""The level that stands for 0 in a tensor that may be negative."""
_INPUT_STEP = 1 / 127
_SHARED = ("Constant", "Identity")
"""With these, the tracer shares values between the branch and what follows. They stay outside the branch."""
_TO_PLANES, _TO_PIXELS = [0, 3, 1, 2], [0, 2, 3, 1]


class Levels(NamedTuple):
    """A (B, H, W, C) tensor of uint8."""

    name: str
    steps: Array
    """(C,) what one level is worth in each channel."""
    zero: int = 0


class IntegerGraph:
    """Writes layers as ONNX nodes. ONNX Runtime takes out the transposes around each convolution.

    A layer is a convolution and its batch normalisation, as `layers.conv` makes them.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._names = (f"integer/{number}" for number in count())

    def in_place_of(self, model: onnx.ModelProto, end: int, outputs: Mapping[str, str]) -> bytes:
        """The content of `model`, which runs these nodes when its input `INTEGER_SWITCH` is true.

        Args:
            model: A traced graph. It is changed.
            end: How many of its first nodes these stand for.
            outputs: For each value of theirs that is needed later, the name of its counterpart here.
        """
        graph, floats = model.graph, {name: f"float/{name}" for name in outputs}
        shared = [node for node in graph.node[:end] if node.op_type in _SHARED]
        trained = [node for node in graph.node[:end] if node.op_type not in _SHARED]
        for node in trained:
            node.output[:] = [floats.get(name, name) for name in node.output]
        branches: dict[str, Any] = {
            "then_branch": _branch(self.nodes, list(outputs.values())),
            "else_branch": _branch(trained, list(floats.values())),
        }
        nodes = [
            *shared,
            helper.make_node("If", [INTEGER_SWITCH], list(outputs), **branches),
            *graph.node[end:],
        ]
        graph.ClearField("node")
        graph.node.extend(nodes)
        graph.input.append(helper.make_tensor_value_info(INTEGER_SWITCH, TensorProto.BOOL, []))
        graph.initializer.append(numpy_helper.from_array(np.array(False), INTEGER_SWITCH))
        return model.SerializeToString()

    def first_layer(self, frames: str, layer: Any) -> Levels:
        """Each run of `CELL` pixels goes in as channels, since the quick kernels need those in fours."""
        weights, bias = _folded(layer)
        outputs, inputs, side, _ = weights.shape
        soft = self.op("Softsign", self.op("Mul", frames, np.float32(1 / SOFT_LIMIT)))
        x = self.op("QuantizeLinear", soft, np.float32(_INPUT_STEP), np.uint8(SIGNED))
        # The layer's padding on the left, and enough on the right for its kernel to span two whole runs.
        x = self.op("Pad", x, [0, 0, 0, 1, 0, 0, 0, CELL - 1], np.uint8(SIGNED))
        x = self.op("Transpose", self.op("Reshape", x, [0, 0, 0, -1, CELL]), perm=[*_TO_PIXELS, 4])
        runs = Levels(self.op("Reshape", x, [0, 0, 0, -1]), np.full(inputs * CELL, _INPUT_STEP), SIGNED)
        weights = np.pad(weights, [(0, 0)] * 3 + [(0, 2 * CELL - side)])
        weights = np.moveaxis(weights.reshape(outputs, inputs, side, 2, CELL), 4, 2)
        layout: dict[str, Any] = {"strides": [CELL, 1], "pads": [1, 0, 1, 0]}
        return self.conv(runs, weights.reshape(outputs, -1, side, 2), bias, steps_of(layer), **layout)

    def layer(self, x: Levels, layer: Any, steps: Array | None = None, zero: int = 0) -> Levels:
        """One layer, by default with its ReLU and to the levels that suit it."""
        steps = steps_of(layer) if steps is None else steps
        return self.conv(x, *_folded(layer), steps, zero, strides=layer[0].stride, pads=layer[0].padding * 2)

    def layers(self, x: Levels, layers: nn.Module) -> Levels:
        """All the layers in a module, one after another."""
        for layer in layers.modules():
            if isinstance(layer, nn.Sequential) and isinstance(layer[0], nn.Conv2d):
                x = self.layer(x, layer)
        return x

    def merged(self, fine: Levels, coarse: Levels, layer: Any) -> Levels:
        """`fine` plus a 1x1 `layer` of `coarse` at twice its size. Repeats cost far less than `Resize`."""
        weights, bias, steps = (np.concatenate([each, each]) for each in (*_folded(layer), fine.steps))
        wider = self.conv(coarse, weights, bias, steps).name
        larger = self.op("Reshape", self.op("Concat", wider, wider, axis=2), self.op("Shape", fine.name))
        return self.added(fine, self.floats(larger))

    def added(self, x: Levels, other: str) -> Levels:
        """`x` plus floats that count its steps, less whatever is negative."""
        return Levels(
            self.op("QuantizeLinear", self.op("Add", self.floats(x.name), other), *_scale()), x.steps
        )

    def output(self, x: Levels, layer: Any) -> str:
        """(B, C, H, W) a plain 1x1 convolution, in floats, since levels would make scores tie."""
        weights, bias = layer.weight.detach().numpy()[..., 0, 0], layer.bias.detach().numpy()
        cells = self.floats(self.op("Reshape", x.name, [0, -1, len(x.steps)]))
        maps = self.op("MatMul", weights * x.steps, self.op("Transpose", cells, perm=[0, 2, 1]))
        shape = self.op("Concat", [0, 0], self.op("Shape", x.name, start=1, end=3), axis=0)
        return self.op("Reshape", self.op("Add", maps, bias[:, None]), shape)

    def conv(
        self, x: Levels, weights: Array, bias: Array, steps: Array, zero: int = 0, **layout: Any
    ) -> Levels:
        """A convolution to levels of (C,) `steps`. From a `zero` of 0 they have no sign, as after a ReLU."""
        weights, bias = weights * x.steps[:, None, None] / steps[:, None, None, None], bias / steps
        # The least unit keeps the bias of a channel that training has switched off within 32 bits.
        units = np.maximum(np.abs(weights).max(axis=(1, 2, 3)) / LARGEST_WEIGHT, 1e-6).astype(np.float32)
        kernel = np.rint(weights / units[:, None, None, None]).astype(np.int8), units, np.int8(0)
        planes = self.op("Transpose", x.name, perm=_TO_PLANES), *_scale(x.zero)
        y = self.op(
            "QLinearConv", *planes, *kernel, *_scale(zero), np.rint(bias / units).astype(np.int32), **layout
        )
        return Levels(self.op("Transpose", y, perm=_TO_PIXELS), steps, zero)

    def floats(self, levels: str, step: float = 1, zero: int = 0) -> str:
        """A tensor of uint8 as floats."""
        return self.op("DequantizeLinear", levels, np.float32(step), np.uint8(zero))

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


def steps_of(layer: Any) -> Array:
    """(C,) the steps whose 255 levels hold a layer's output."""
    norm = layer[1]
    return ((norm.bias.clamp(min=0) + DEVIATIONS * norm.weight.abs()).clamp(min=1e-3) / 255).detach().numpy()


def _branch(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> onnx.GraphProto:
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    return helper.make_graph(nodes, outputs[0], [], values)


def _scale(zero: int = 0) -> tuple[np.float32, np.uint8]:
    """A tensor's scale and zero point. Every scale is 1, since the weights hold each channel's own."""
    return np.float32(1), np.uint8(zero)


def _folded(layer: Any) -> tuple[Array, Array]:
    """The weights and bias of a convolution with its normalisation."""
    both: Any = fuse_conv_bn_eval(layer[0], layer[1])
    return both.weight.detach().numpy(), both.bias.detach().numpy()
