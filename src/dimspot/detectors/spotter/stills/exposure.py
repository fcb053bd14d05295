"""A batch of patches as other cameras might show it, and as a network's input. All of it runs in torch."""

import torch
from torch import Tensor
from torch.nn import functional

from dimspot.detectors.networks.detail import BLOCK, BLOCKS
from dimspot.detectors.spotter.stills.inputs import DETAIL_FLOOR, LEVEL_FLOOR, WHITE
from dimspot.detectors.spotter.stills.patches import Truth

# Each change is the share of patches that get it, and the range of its amount.
GAMMA = 0.5, (0.65, 1.55)
GAIN = 0.7, (0.55, 1.5)
STRETCH, HEADROOM = (0.1, (1.5, 4)), 10
"""A gain after the patch's mean is made black, as a camera shows a cold sky. Black stays HEADROOM levels
below every target."""
BLUR = 0.3, (-1, 1)
"""How far a patch moves towards its blurred self. A negative amount sharpens it."""
NOISE = 0.3, (0.5, 4)
STRIPES = 0.1, (0.5, 3)
"""Both are deviations in grey levels: of each pixel, and of each column."""
DETAIL_GAIN = 1, (0.8, 1.25)
"""A whole frame's unit differs from that of a patch."""


def _exposed(levels: Tensor, cover: Tensor) -> Tensor:
    """(B, 1, H, W) grey levels, each patch with another tone curve, sharpness and noise."""
    levels = torch.copysign(WHITE * (levels.abs() / WHITE + 1e-6) ** _drawn(levels, *GAMMA, 1), levels)
    stretch, mean = _drawn(levels, *STRETCH, 1), levels.mean(dim=(2, 3), keepdim=True)
    black = torch.where(cover > 0, levels - HEADROOM, mean).amin(dim=(2, 3), keepdim=True)
    levels = torch.where(stretch > 1, (levels - black).relu() * stretch, levels * _drawn(levels, *GAIN, 1))
    blurred = functional.pad(levels, (1, 1, 1, 1), "replicate")
    for axis in (2, 2, 3, 3):
        length = blurred.shape[axis] - 1
        blurred = blurred.narrow(axis, 0, length) + blurred.narrow(axis, 1, length)
    levels = torch.lerp(levels, blurred / 16, _drawn(levels, *BLUR, 0))
    stripes = torch.randn_like(levels[:, :, :1]) * _drawn(levels, *STRIPES, 0)
    return levels + torch.randn_like(levels) * _drawn(levels, *NOISE, 0) + stripes


def normalised(levels: Tensor, inside: Tensor, level: bool) -> Tensor:
    """(B, channels, H, W): what `StillInputs` makes of each patch, with zeros where `inside` is 0."""
    area = inside.sum(dim=(2, 3), keepdim=True).clamp(min=1)

    def mean(values: Tensor) -> Tensor:
        return values.sum(dim=(2, 3), keepdim=True) / area

    blocks = functional.pad(functional.avg_pool2d(levels, BLOCK), [BLOCKS // 2] * 4, "replicate")
    local = functional.interpolate(
        functional.avg_pool2d(blocks, BLOCKS, 1), levels.shape[2:], mode="bilinear"
    )
    detail = (levels - local) * inside
    planes = detail / (mean(detail.abs()) ** 2 + DETAIL_FLOOR**2).sqrt()
    if not level:
        return planes
    centred = (levels - mean(levels * inside)) * inside
    return torch.cat([planes, centred / (mean(centred**2) + LEVEL_FLOOR**2).sqrt()], dim=1)


def network_input(levels: Tensor, truth: Truth, level: bool) -> Tensor:
    """`normalised`, after all the random changes."""
    planes = normalised(_exposed(levels, truth.cover), truth.inside, level)
    planes[:, :1] *= _drawn(levels, *DETAIL_GAIN, 1)
    return planes


def _drawn(batch: Tensor, share: float, amounts: tuple[float, float], otherwise: float) -> Tensor:
    """(B, 1, 1, 1) for `share` of the patches an amount from that range, and `otherwise` for the rest."""
    chance, amount = torch.rand(2, len(batch), 1, 1, 1, device=batch.device)
    return torch.where(chance < share, amounts[0] + amount * (amounts[1] - amounts[0]), otherwise)
