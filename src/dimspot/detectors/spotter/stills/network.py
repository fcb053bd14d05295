"""The small one-stage network. It has nothing finer than a quarter of the frame, which makes it quick."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from dimspot.detectors.networks.layers import conv, scaled, soft, up
from dimspot.detectors.spotter.network import BACKGROUND_LOGIT, SOFT_LIMIT
from dimspot.detectors.spotter.stills.decoding import CELL


class Logits(NamedTuple):
    """What a one-stage network makes of (B, C, H, W) frames, whose sides are multiples of 32."""

    presence: Tensor
    """(B, 1, H / 4, W / 4) that a cell holds part of a target."""
    outline: Tensor
    """(B, 1, H, W) that a pixel is a target's. It is trained only near targets."""
    classes: Tensor | None = None
    """(B, classes, H / 4, W / 4), where there are several."""


class Residual(nn.Module):
    """Two 3x3 convolutions, added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = conv(channels, channels, norm=True), conv(channels, channels, norm=True)[:2]

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.second(self.first(x)))


class Small(nn.Module):
    """A U-Net from a quarter to a thirty-second of the frame. Each cell draws its own 4 by 4 pixels.

    Args:
        width: Multiplies the channel counts.
        classes: How many it tells apart.
    """

    def __init__(self, width: float, classes: int) -> None:
        super().__init__()
        fine, middle, coarse, wide = (scaled(channels, width) for channels in (32, 48, 64, 96))
        self.down4 = nn.Sequential(
            conv(1, fine, 6, norm=True, stride=CELL, padding=1),
            conv(fine, fine, 1, norm=True),
            conv(fine, fine, norm=True),
        )
        self.down8 = nn.Sequential(conv(fine, middle, norm=True, stride=2), conv(middle, middle, norm=True))
        self.down16 = nn.Sequential(conv(middle, coarse, norm=True, stride=2), Residual(coarse))
        self.down32 = nn.Sequential(
            conv(coarse, wide, norm=True, stride=2), Residual(wide), conv(wide, coarse, 1, norm=True)
        )
        self.up16 = nn.Sequential(conv(coarse, coarse, norm=True), conv(coarse, middle, 1, norm=True))
        self.up8, self.up4 = conv(middle, fine, 1, norm=True), conv(fine, fine, 1, norm=True)
        self.presence = nn.Conv2d(fine, 1, 1)
        self.presence.bias.data[0] = BACKGROUND_LOGIT  # type: ignore[union-attr]
        self.outline = nn.Sequential(conv(fine, fine, norm=True), nn.Conv2d(fine, CELL**2, 1))
        self.classes = nn.Conv2d(fine, classes, 1) if classes > 1 else None

    def forward(self, x: Tensor) -> Logits:
        fine = self.down4(soft(x, SOFT_LIMIT))
        middle = self.down8(fine)
        coarse = self.down16(middle)
        middle = middle + up(self.up16(coarse + up(self.down32(coarse))))
        fine = self.up4(fine + up(self.up8(middle)))
        outline = functional.pixel_shuffle(self.outline(fine), CELL)
        return Logits(self.presence(fine), outline, self.classes(fine) if self.classes else None)
