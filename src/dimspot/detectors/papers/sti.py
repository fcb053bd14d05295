"""STI (Lü and Fang): SSD300 with top-down fusion and clustered priors, for birds and drones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.datasets.priors import STRIDES, Priors, ssd_grids
from dimspot.detectors.networks.layers import conv, scaled
from dimspot.detectors.papers.single_shot import BACKGROUND_BIAS, SingleShot

ADDED = (1, 2, 3)
"""Conv4_3, FC6 and FC7 fuse by addition; the other maps by concatenation and a 1x1 convolution."""


class STI(SingleShot):
    def __init__(
        self,
        width: float,
        classes: int,
        size: int,
        priors: Priors,
        pretrained: bool = False,
        clustered: bool = True,
        fusion: bool = True,
    ) -> None:
        """Unless `clustered`, the six detection maps take the shapes of SSD300's six."""
        super().__init__(width, pretrained)
        default = [(stride, shapes) for stride, (_, shapes) in zip(STRIDES, ssd_grids(size), strict=True)]
        self.grids = priors.grids(size) if clustered else default
        lateral = scaled(256, width)
        self.laterals = nn.ModuleList(
            conv(count, lateral, 1, norm=level < 4) for level, count in enumerate(self.channels)
        )
        self.fusers = nn.ModuleDict(
            {
                str(level): conv(2 * lateral, lateral, 1, norm=level < 4)
                for level in range(7)
                if level not in ADDED
            }
        )
        self.smooth = nn.ModuleList(conv(lateral, lateral, norm=level < 4) for level in range(len(STRIDES)))
        self.columns = 4 + 1 + classes
        heads = [nn.Conv2d(lateral, len(shapes) * self.columns, 3, padding=1) for _, shapes in self.grids]
        for head in heads:
            assert head.bias is not None
            nn.init.normal_(head.weight, std=0.01)
            nn.init.zeros_(head.bias).data[4 :: self.columns] = BACKGROUND_BIAS
        self.heads = nn.ModuleList(heads)
        if not fusion:
            # Made and then dropped, so that the other layers start from the same weights as with fusion.
            del self.extras[2:], self.laterals[len(STRIDES) :]
            self.fusers.clear()

    def offsets_and_logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = [lateral(level) for lateral, level in zip(self.laterals, self.maps(images), strict=True)]
        if self.fusers:
            for level in reversed(range(len(maps) - 1)):
                maps[level] = self._fuse(level, maps[level], maps[level + 1])
        outputs = torch.cat(
            [
                head(smooth(level)).permute(0, 2, 3, 1).reshape(images.shape[0], -1, self.columns)
                for level, smooth, head in zip(maps, self.smooth, self.heads, strict=False)
            ],
            dim=1,
        )
        return outputs[..., :4], outputs[..., 4:]

    def _fuse(self, level: int, own: Tensor, above: Tensor) -> Tensor:
        above = functional.interpolate(above, own.shape[2:], mode="bilinear")
        return own + above if level in ADDED else self.fusers[str(level)](torch.cat([own, above], 1))
