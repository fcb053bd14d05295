"""VGG16's convolutions, at any width, and its ImageNet weights."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from dimspot.detectors.networks.layers import conv, scaled
from dimspot.errors import DimspotError

WEIGHTS = "vgg16.tv_in1k"
BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""Channels and convolutions."""


class VGG(nn.Module):
    """The five blocks. Plain layers learn slowly from random weights, so `norm` is on unless pretrained."""

    def __init__(self, inputs: int, width: float, norm: bool) -> None:
        super().__init__()
        self.channels = [scaled(channels, width) for channels, _ in BLOCKS]
        self.blocks = nn.ModuleList()
        for (previous, channels), (_, depth) in zip(pairwise([inputs, *self.channels]), BLOCKS, strict=True):
            layers = (conv(channels if i else previous, channels, norm=norm) for i in range(depth))
            self.blocks.append(nn.Sequential(*layers))
        self.pool = nn.MaxPool2d(2, ceil_mode=True)

    def forward(self, x: Tensor) -> list[Tensor]:
        """Conv1_2 to Conv5_3, at strides 1 to 16."""
        maps: list[Tensor] = []
        for block in self.blocks:
            maps.append(block(self.pool(maps[-1]) if maps else x))
        return maps

    def load(self, weights: dict[str, Tensor]) -> None:
        """Take the 13 convolutions of `imagenet_weights`.

        With more than one frame as input, each RGB triple gets an equal part of the first layer's weights,
        and a channel left over starts at zero. On a still scene the layer then answers as the original does.
        """
        layers = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d)]
        names = [
            key.removesuffix(".weight") for key in weights if key.startswith("features") and "weight" in key
        ]
        for layer, name in zip(layers, names, strict=True):
            weight = weights[f"{name}.weight"]
            frames, rest = divmod(layer.in_channels, weight.shape[1])
            weight = torch.cat([weight.repeat(1, frames, 1, 1) / frames, 0 * weight[:, :rest]], dim=1)
            layer.load_state_dict({"weight": weight, "bias": weights[f"{name}.bias"]})


def imagenet_weights() -> dict[str, Tensor]:
    """From the Hugging Face hub, or its cache on this machine."""
    import timm

    try:
        return timm.create_model(WEIGHTS, pretrained=True).state_dict()
    except (OSError, RuntimeError) as error:
        raise DimspotError(
            f"Could not get timm/{WEIGHTS} from huggingface.co. Go online once, or set `pretrained: false`."
        ) from error
