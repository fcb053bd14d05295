"""The debris FCN (Tao and Cao): two frames and a contrast map in, the moving object's pixels out."""

import torch
from torch import Tensor, nn

from dimspot.detectors.networks.layers import conv
from dimspot.detectors.papers.losses import balanced_cross_entropy
from dimspot.detectors.papers.vgg import VGG


class DebrisFCN(nn.Module):
    stride = 32
    reach = 152

    def __init__(
        self, width: float, pretrained: bool = False, second_frame: bool = True, contrast: bool = True
    ) -> None:
        """An input that is switched off keeps its channels, so that the initial weights stay the same."""
        super().__init__()
        self.second_frame, self.contrast = second_frame, contrast
        self.vgg = VGG(7, width, norm=not pretrained)
        channels = self.vgg.channels[::-1]
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(previous, following, 2, stride=2)
            for previous, following in zip([channels[0], *channels], channels, strict=False)
        )
        self.merge = nn.ModuleList(conv(count, count, norm=True) for count in channels)
        self.output = nn.Conv2d(channels[-1], 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        """(B, H, W) logits from (B, 7, H, W): frames t and t + 1 in RGB, and the LCM of frame t."""
        if not (self.second_frame and self.contrast):
            second = x[:, 3:6] if self.second_frame else x[:, :3]
            x = torch.cat([x[:, :3], second, x[:, 6:] * float(self.contrast)], dim=1)
        maps = self.vgg(x)
        x = self.vgg.pool(maps[-1])
        # The paper names no skip connections, but a target 4 pixels across has no outline at stride 32.
        for up, merge, skip in zip(self.up, self.merge, maps[::-1], strict=True):
            x = merge(up(x) + skip)
        return self.output(x)[:, 0]

    def loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        return balanced_cross_entropy(logits, masks)

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        self.vgg.load(weights)
