"""DINOv2's linear layers in 8-bit integers, which a processor runs in under half the time."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dimspot.detectors.dinov2.weights import LEVELS, PREFIX, STEPS
from dimspot.detectors.networks.runtime import INTEGER_SWITCH

_DOMAIN = "com.microsoft"
"""That of ONNX Runtime's own operators."""


def with_integer_dinov2(content: bytes) -> bytes:
    """An exported graph that runs those layers in integers when its input `INTEGER_SWITCH` is true.

    Each layer becomes an `If`, whose other branch is the layer as it was, for a GPU. The rounded weights are
    inputs, like the others. A layer's input is rounded as it runs, over the range that it then has.
    """
    model = onnx.load_from_string(content)
    graph = model.graph
    for node in graph.node:
        if node.op_type == "Gemm" and node.input[1].startswith(PREFIX):
            (x, weight, bias), (y,) = node.input, node.output
            levels, steps = weight + LEVELS, weight + STEPS
            quick = helper.make_node(
                "DynamicQuantizeMatMul", [x, levels, steps, "", bias], [], domain=_DOMAIN
            )
            branches = {
                "then_branch": _branch(quick, f"integer{y}"),
                "else_branch": _branch(node, f"float{y}"),
            }
            node.CopyFrom(helper.make_node("If", [INTEGER_SWITCH], [y], **branches))
            graph.input.append(helper.make_tensor_value_info(levels, TensorProto.INT8, [None, None]))
            graph.input.append(helper.make_tensor_value_info(steps, TensorProto.FLOAT, [None]))
    graph.input.append(helper.make_tensor_value_info(INTEGER_SWITCH, TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(np.array(False), INTEGER_SWITCH))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return model.SerializeToString()


def _branch(node: onnx.NodeProto, output: str) -> onnx.GraphProto:
    node.output[:] = [output]
    result = helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None])
    return helper.make_graph([node], output, [], [result])
