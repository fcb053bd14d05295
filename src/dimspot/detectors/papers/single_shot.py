"""What SSD300 and STI share: VGG16 with SSD's further layers, and prior boxes that are moved and scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert

from dimspot.datasets.priors import Grid, prior_boxes
from dimspot.detectors.networks.layers import conv, scaled
from dimspot.detectors.papers.losses import decode, multibox
from dimspot.detectors.papers.vgg import VGG

BACKGROUND_BIAS = 4.0
"""Heads start by calling every prior background."""


class SingleShot(nn.Module, ABC):
    grids: Sequence[Grid]

    def __init__(self, width: float, pretrained: bool) -> None:
        """These layers are made first, so that one seed gives them the same weights in every network."""
        super().__init__()
        norm = not pretrained
        self.vgg = VGG(3, width, norm)
        fc = scaled(1024, width)
        self.pool5 = nn.MaxPool2d(3, stride=1, padding=1)
        self.fc6 = conv(self.vgg.channels[-1], fc, dilation=6, norm=norm)
        self.fc7 = conv(fc, fc, 1, norm=norm)
        self.channels = [*self.vgg.channels[2:4], fc, fc]
        self.extras = nn.ModuleList()
        # Conv8_2 to Conv11_2. No normalisation: on maps this small, batches give no sound statistics.
        for outputs, stride, padding in ((512, 2, 1), (256, 2, 1), (256, 1, 0), (256, 1, 0)):
            narrow, wide = scaled(outputs // 2, width), scaled(outputs, width)
            squeeze = conv(self.channels[-1], narrow, 1, norm=False)
            self.extras.append(
                nn.Sequential(squeeze, conv(narrow, wide, stride=stride, padding=padding, norm=False))
            )
            self.channels.append(wide)
        self._priors: dict[int, Tensor] = {}

    @abstractmethod
    def offsets_and_logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(B, P, 4) and (B, P, 1 + classes) from (B, 3, S, S), in the order of the priors."""

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(B, P, 4) boxes in pixels, and (B, P, 1 + classes) logits with the background first."""
        offsets, logits = self.offsets_and_logits(images)
        return box_convert(decode(offsets, self.priors(images)), "cxcywh", "xywh"), logits

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        offsets, logits = self.offsets_and_logits(images)
        return multibox(offsets.float(), logits.float(), self.priors(images), truths)

    def priors(self, images: Tensor) -> Tensor:
        if (side := int(images.shape[-1])) not in self._priors:
            self._priors[side] = torch.from_numpy(prior_boxes(self.grids_at(side), side, side))
        return self._priors[side].to(images.device)

    def grids_at(self, side: int) -> Sequence[Grid]:
        return self.grids

    def maps(self, x: Tensor) -> list[Tensor]:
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

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """FC6 and FC7 take every fourth unit of VGG's classifier, and every third tap, as in SSD."""
        self.vgg.load(weights)
        fc6, fc7 = (
            weights["pre_logits.fc1.weight"][::4, :, ::3, ::3],
            weights["pre_logits.fc2.weight"][::4, ::4],
        )
        self.fc6[0].load_state_dict({"weight": fc6, "bias": weights["pre_logits.fc1.bias"][::4]})
        self.fc7[0].load_state_dict({"weight": fc7, "bias": weights["pre_logits.fc2.bias"][::4]})
