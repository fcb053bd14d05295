"""STI (Lü and Fang): SSD300 with top-down fusion and clustered priors, for birds and drones."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.nets.vgg import VGG, conv, scaled

ADDED = (1, 2, 3)
"""Conv4_3, FC6 and FC7 fuse by addition; the other maps by concatenation and a 1x1 convolution."""


class STI(nn.Module):
    def __init__(self, width: float, classes: int, shapes: Sequence[int], pretrained: bool = False) -> None:
        """`shapes` is the number of priors per cell in each of the six detection maps."""
        super().__init__()
        norm = not pretrained
        self.vgg = VGG(3, width, norm)
        fc, lateral = scaled(1024, width), scaled(256, width)
        self.pool5 = nn.MaxPool2d(3, stride=1, padding=1)
        self.fc6 = conv(self.vgg.channels[-1], fc, dilation=6, norm=norm)
        self.fc7 = conv(fc, fc, 1, norm=norm)

        channels = [*self.vgg.channels[2:4], fc, fc]
        self.extras = nn.ModuleList()
        # Conv8_2 to Conv11_2. No normalisation: on maps this small, batches give no sound statistics.
        for outputs, stride, padding in ((512, 2, 1), (256, 2, 1), (256, 1, 0), (256, 1, 0)):
            squeeze = conv(channels[-1], scaled(outputs // 2, width), 1, norm=False)
            channels.append(scaled(outputs, width))
            shrink = conv(
                scaled(outputs // 2, width), channels[-1], stride=stride, padding=padding, norm=False
            )
            self.extras.append(nn.Sequential(squeeze, shrink))

        self.laterals = nn.ModuleList(
            conv(count, lateral, 1, norm=level < 4) for level, count in enumerate(channels)
        )
        self.fusers = nn.ModuleDict(
            {
                str(level): conv(2 * lateral, lateral, 1, norm=level < 4)
                for level in range(7)
                if level not in ADDED
            }
        )
        self.smooth = nn.ModuleList(conv(lateral, lateral, norm=level < 4) for level in range(len(shapes)))
        self.columns = 4 + 1 + classes
        heads = [nn.Conv2d(lateral, count * self.columns, 3, padding=1) for count in shapes]
        for head in heads:
            assert head.bias is not None
            nn.init.normal_(head.weight, std=0.01)
            # Start by calling every prior background.
            nn.init.zeros_(head.bias).data[4 :: self.columns] = 4
        self.heads = nn.ModuleList(heads)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(B, P, 4) offsets and (B, P, 1 + classes) logits from (B, 3, H, W), in the order of the priors."""
        fused = self._fuse(self._maps(x))
        outputs = torch.cat(
            [
                head(smooth(level)).permute(0, 2, 3, 1).reshape(x.shape[0], -1, self.columns)
                for level, smooth, head in zip(fused, self.smooth, self.heads, strict=False)
            ],
            dim=1,
        )
        return outputs[..., :4], outputs[..., 4:]

    def _maps(self, x: Tensor) -> list[Tensor]:
        """Conv3_3, Conv4_3, FC6, FC7 and the extras: 75, 38, 19, 19, 10, 5, 3 and 1 cells across at 300."""
        _, _, conv3, conv4, conv5 = self.vgg(x)
        fc6 = self.fc6(self.pool5(conv5))
        maps = [conv3, conv4, fc6, self.fc7(fc6)]
        for level, extra in enumerate(self.extras):
            # On a training crop, too few cells are left for the two unpadded convolutions.
            small = level >= 2 and min(maps[-1].shape[2:]) < 3
            maps.append(
                extra(functional.pad(maps[-1], (1, 1, 1, 1), mode="replicate") if small else maps[-1])
            )
        return maps

    def _fuse(self, maps: list[Tensor]) -> list[Tensor]:
        fused = [lateral(level) for lateral, level in zip(self.laterals, maps, strict=True)]
        for level in reversed(range(len(fused) - 1)):
            own = fused[level]
            above = functional.interpolate(fused[level + 1], own.shape[2:], mode="bilinear")
            fused[level] = (
                own + above if level in ADDED else self.fusers[str(level)](torch.cat([own, above], 1))
            )
        return fused

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """FC6 and FC7 take every fourth unit of VGG's classifier, and every third tap, as in SSD."""
        self.vgg.load(weights)
        fc6, fc7 = (
            weights["pre_logits.fc1.weight"][::4, :, ::3, ::3],
            weights["pre_logits.fc2.weight"][::4, ::4],
        )
        self.fc6[0].load_state_dict({"weight": fc6, "bias": weights["pre_logits.fc1.bias"][::4]})
        self.fc7[0].load_state_dict({"weight": fc7, "bias": weights["pre_logits.fc2.bias"][::4]})
