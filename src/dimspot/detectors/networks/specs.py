"""The `settings` in the files of mask and box networks: what their detectors need to run the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, with_config

from dimspot.detections import Array
from dimspot.detectors.networks.inputs import Inputs
from dimspot.io.model_info import STRICT

Side = Annotated[int, Field(gt=0, le=2**16)]

USUAL_STRIDE, USUAL_REACH = 32, 96
"""For a network that states neither. They suit a U-Net that halves the frame up to five times."""


@with_config(STRICT)
@dataclass(frozen=True)
class MaskSpec:
    """A graph from (B, channels, H, W) to (B, H, W) probabilities, unless the last fields say otherwise."""

    inputs: Inputs
    stride: Annotated[int, Field(gt=0, le=1024)]
    """The input's sides must be multiples of this."""
    reach: Annotated[int, Field(ge=0, le=4096)]
    """The radius of the receptive field, in pixels."""
    tile: tuple[Side, Side] | None = None
    """The input's height and width, if the graph takes no others."""
    logits: bool = False
    channels_last: bool = False
    output: NonNegativeInt = 0
    """Which of the graph's outputs is the mask."""


@with_config(STRICT)
@dataclass(frozen=True)
class BoxSpec:
    """A graph that gives (B, P, 4) x, y, w, h as shares of the sides, and (B, P, classes) probabilities."""

    inputs: Inputs
    frame_size: tuple[Side, Side]
    """The usual height and width of the training frames."""
    priors: dict[str, Any] | None = None
    """The fitted prior shapes, for the record. The graph holds them too."""


def foreground(output: Array, sides: Sequence[int], logits: bool) -> Array | None:
    """The (H, W) probabilities in a mask graph's output for one frame, or None if it has no such shape.

    Of two channels, the first is the background's.
    """
    shape = tuple(sides)
    if output.shape[:3] == (1, *shape) and output.shape[3:] in ((), (1,), (2,)):
        planes = np.moveaxis(np.atleast_3d(output[0]), 2, 0)
    elif output.shape in ((1, 1, *shape), (1, 2, *shape)):
        planes = output[0]
    else:
        return None
    planes = planes.astype(np.float32, copy=False)
    if not logits:
        return planes[-1]
    return 0.5 + 0.5 * np.tanh((planes[1] - planes[0] if len(planes) == 2 else planes[0]) / 2)
