"""SSD300 (Liu et al.), as STI's rival: torchvision's heads on the layers, and with the loss, that STI has."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.ssd import SSDHead

from dimspot.datasets.priors import Grid, ssd_grids
from dimspot.detectors.papers.single_shot import BACKGROUND_BIAS, SingleShot

DETECTION_MAPS = (1, 3, 4, 5, 6, 7)
"""Conv4_3, FC7 and the four extras."""


class SSD(SingleShot):
    def __init__(self, width: float, classes: int, size: int, pretrained: bool = False) -> None:
        super().__init__(width, pretrained)
        self.grids = ssd_grids(size)
        channels = [self.channels[level] for level in DETECTION_MAPS]
        self.scale = nn.Parameter(torch.full((channels[0], 1, 1), 20.0))
        self.head = SSDHead(channels, [len(shapes) for _, shapes in self.grids], 1 + classes)
        for layer in self.head.classification_head.module_list:
            layer.bias.data[:: 1 + classes] = BACKGROUND_BIAS

    def offsets_and_logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        every = self.maps(images)
        maps = [every[level] for level in DETECTION_MAPS]
        outputs = self.head([self.scale * functional.normalize(maps[0]), *maps[1:]])
        return outputs["bbox_regression"], outputs["cls_logits"]

    def grids_at(self, side: int) -> Sequence[Grid]:
        """The last two maps have no stride of their own: their cells share out the input."""
        grids, cells = list(self.grids), -(-side // self.grids[3][0])
        for level in (4, 5):
            cells -= 2 * (cells > 2)
            grids[level] = side / cells, grids[level][1]
        return grids
