"""F-CNN (Yang, Zhou, Zheng and Li): a recursive, fully convolutional network for infrared targets."""

import torch
from torch import Tensor, nn

from dimspot.detectors.networks.layers import conv, scaled
from dimspot.detectors.networks.losses import dice
from dimspot.detectors.papers.losses import focal
from dimspot.errors import DimspotError


class FCNN(nn.Module):
    stride = 1
    """The input's sides must be multiples of this."""

    def __init__(
        self, width: float, recursions: int = 4, focal_weight: float = 1, dice_weight: float = 1
    ) -> None:
        super().__init__()
        if not isinstance(recursions, int) or recursions < 1:
            raise DimspotError(f"fcnn's `recursions` is {recursions!r}. Give a whole number of at least 1.")
        self.reach = 5 + recursions + 4
        """The radius of the receptive field."""
        self.focal_weight, self.dice_weight = focal_weight, dice_weight
        wide, narrow = scaled(64, width), scaled(32, width)
        self.features = nn.ModuleList(conv(wide if i else 1, wide, norm=False) for i in range(5))
        self.recursion = conv(wide, wide, norm=False)
        output = nn.Conv2d(narrow, 1, 3, padding=1)
        # Start by calling everything background, which nearly all of it is.
        nn.init.constant_(output.bias, -4)  # type: ignore[arg-type]
        hidden = (conv(narrow if i else wide, narrow, norm=False) for i in range(3))
        self.reconstruction = nn.Sequential(*hidden, output)
        self.mixture = nn.Parameter(torch.zeros(recursions))

    def forward(self, x: Tensor) -> Tensor:
        """(B, H, W) logits from (B, 1, H, W)."""
        features = []
        for layer in self.features:
            x = layer(x)
            features.append(x)
        results = []
        for step in range(len(self.mixture)):
            x = self.recursion(x + features[step] if step in (0, 2) else x)
            results.append(self.reconstruction(x)[:, 0])
        return (torch.stack(results) * self.mixture.softmax(dim=0).view(-1, 1, 1, 1)).sum(dim=0)

    def loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        """The paper's third term, L2, is the optimiser's weight decay."""
        return self.focal_weight * focal(logits, masks) + self.dice_weight * dice(logits, masks)
