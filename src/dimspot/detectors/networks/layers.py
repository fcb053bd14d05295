"""The building blocks that our networks share."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional


def scaled(channels: int, width: float) -> int:
    """A multiple of 8, which processors' vector units need to be busy."""
    return max(8, round(channels * width / 8) * 8)


def conv(inputs: int, outputs: int, kernel: int = 3, *, norm: bool, **options: Any) -> nn.Sequential:
    """A convolution that keeps the size, and a ReLU. `norm` puts batch normalisation between them."""
    options.setdefault("padding", kernel // 2 * options.get("dilation", 1))
    layer = nn.Conv2d(inputs, outputs, kernel, bias=not norm, **options)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, *([nn.BatchNorm2d(outputs)] if norm else []), nn.ReLU(inplace=True))


def up(x: Tensor) -> Tensor:
    """(B, C, 2 H, 2 W) with each value repeated."""
    return functional.interpolate(x, scale_factor=2.0)


def soft(x: Tensor, limit: float) -> Tensor:
    """`x` squeezed between -1 and 1. It reaches a half at `limit`."""
    return x / (x.abs() + limit)
