"""The finder in 8-bit integers."""

import onnx

from dimspot.detectors.spotter.integers import IntegerGraph
from dimspot.detectors.spotter.network import Finder

_LAST_NODE = "/net/finder/output/Conv"


def with_integer_finder(content: bytes, finder: Finder) -> bytes:
    """An exported spotter that runs its finder in integers when its input `INTEGER_SWITCH` is true.

    Args:
        content: The traced graph of a spotter that sees neighbours, and so uses only the finder's maps.
        finder: That spotter's, in evaluation mode.
    """
    model, graph = onnx.load_from_string(content), IntegerGraph()
    fine = graph.layers(graph.first_layer(model.graph.input[0].name, finder.fine[0]), finder.fine[1:])
    middle = graph.layers(fine, finder.middle)
    coarse = graph.layers(middle, finder.coarse)
    coarse = graph.merged(coarse, graph.layers(coarse, finder.wide[0]), finder.wide[1])
    middle = graph.merged(middle, coarse, finder.coarse_up)
    maps = graph.output(graph.layers(graph.merged(fine, middle, finder.middle_up), finder.mix), finder.output)
    last = [node.name for node in model.graph.node].index(_LAST_NODE)
    return graph.in_place_of(model, last + 1, {model.graph.node[last].output[0]: maps})
