"""The large one-stage network: a U-Net at full resolution, which also sees the scene through DINOv2."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.detectors.dinov2.network import CHANNELS, PATCH, Weights, block_outputs, weights_on
from dimspot.detectors.dinov2.quantised import with_integer_dinov2
from dimspot.detectors.networks.layers import conv, scaled, soft, up
from dimspot.detectors.spotter.network import BACKGROUND_LOGIT, SOFT_LIMIT
from dimspot.detectors.spotter.settings import SpotterSettings
from dimspot.detectors.spotter.stills.inputs import StillInputs
from dimspot.detectors.spotter.stills.network import Logits, Residual
from dimspot.detectors.spotter.stills.task import StillsTask
from dimspot.training.data import TrainingData

WIDTHS = (16, 32, 64, 128, 192, 256)
"""The channels at strides of 1, 2, 4 and so on."""
PRESENCE_DEPTH, SCENE_DEPTH = 2, 4
"""Presence is read at a stride of 4, and DINOv2's features join at 16."""
SCENE_BLOCKS = (5, 11)
"""The blocks of DINOv2 that are read: a middle one for texture, and the last for what things are."""
SCENE_DROPOUT = 0.2
"""Of those features, in training. A few hundred scenes would otherwise be learned by heart."""
FAINT_LIMIT = 1.5
"""A second, lower limit on the detail, under which faint targets fill the channel's range."""
PEAK_WINDOW, PEAK_FLOOR = 13, 0.5
"""Detail is also given as a share of the strongest in this window, since outlines are drawn by that share."""
LEVEL_LIMIT = 3
"""Deviations within which nearly all of a scene lies."""
PICTURE_GAIN, PICTURE_LIMIT = 0.9, 4
"""DINOv2 is shown the level at this gain plus the detail under this limit, so that faint things show."""


class Large(nn.Module):
    """Maps the two channels of `StillInputs` to `Logits`. DINOv2 is frozen, and is no part of its state.

    Args:
        width: Multiplies the U-Net's channel counts.
        classes: How many it tells apart.
    """

    def __init__(self, width: float, classes: int) -> None:
        super().__init__()
        widths = [scaled(channels, width) for channels in WIDTHS]
        finest, cells = widths[0], widths[PRESENCE_DEPTH]
        stem = nn.Sequential(conv(4, finest, norm=True), conv(finest, finest, norm=True))
        steps = (nn.Sequential(conv(a, b, norm=True, stride=2), Residual(b)) for a, b in pairwise(widths))
        self.down = nn.ModuleList([stem, *steps])
        self.narrow = nn.ModuleList(conv(b, a, 1, norm=True) for a, b in pairwise(widths))
        self.up = nn.ModuleList([conv(finest, finest, norm=True), *map(Residual, widths[1:-1])])
        self.scene = nn.Sequential(
            nn.Dropout2d(SCENE_DROPOUT), conv(CHANNELS * len(SCENE_BLOCKS), widths[SCENE_DEPTH], 1, norm=True)
        )
        presence = nn.Conv2d(cells, 1, 1)
        presence.bias.data[0] = BACKGROUND_LOGIT  # type: ignore[union-attr]
        self.presence = nn.Sequential(conv(cells, cells, 1, norm=True), presence)
        self.outline = nn.Conv2d(finest, 1, 1)
        self.classes = nn.Conv2d(cells, classes, 1) if classes > 1 else None

    def forward(self, x: Tensor, *frozen: Tensor) -> Logits:
        """`frozen` is given only for an export: DINOv2's weights, which so become inputs of the graph."""
        weights = weights_on(x.device)
        weights = dict(zip(weights, frozen, strict=True)) if frozen else weights
        detail, level = x[:, :1], x[:, 1:]
        share = detail / (_local_peak(detail.abs()) + PEAK_FLOOR)
        y = torch.cat([soft(detail, SOFT_LIMIT), soft(detail, FAINT_LIMIT), share, level / LEVEL_LIMIT], 1)
        scales = []
        for depth, layer in enumerate(self.down):
            y = layer(y)
            if depth == SCENE_DEPTH:
                y = y + self.scene(_scene_features(detail, level, weights))
            scales.append(y)
        for depth in reversed(range(len(self.up))):
            scales[depth] = self.up[depth](scales[depth] + up(self.narrow[depth](scales[depth + 1])))
        cells = scales[PRESENCE_DEPTH]
        return Logits(
            self.presence(cells), self.outline(scales[0]), self.classes(cells) if self.classes else None
        )


def _local_peak(x: Tensor) -> Tensor:
    """The greatest value in each pixel's window. Rows and then columns cost a sixth of the square."""
    rows = functional.max_pool2d(x, (1, PEAK_WINDOW), 1, (0, PEAK_WINDOW // 2))
    return functional.max_pool2d(rows, (PEAK_WINDOW, 1), 1, (PEAK_WINDOW // 2, 0))


def _scene_features(detail: Tensor, level: Tensor, weights: Weights) -> Tensor:
    """(B, 768, H / 16, W / 16). The picture is shrunk, so that each of DINOv2's patches covers 16 pixels."""
    rows, columns = (side // 2**SCENE_DEPTH for side in level.shape[2:])
    picture = (PICTURE_GAIN * level + soft(detail, PICTURE_LIMIT)).clamp(-LEVEL_LIMIT, LEVEL_LIMIT)
    picture = functional.interpolate(picture, [rows * PATCH, columns * PATCH], mode="bilinear")
    blocks = enumerate(block_outputs(picture.expand(-1, 3, -1, -1), weights))
    tokens = [functional.layer_norm(x[:, 1:], [CHANNELS]) for number, x in blocks if number in SCENE_BLOCKS]
    return torch.cat(tokens, 2).transpose(1, 2).reshape(level.shape[0], -1, rows, columns)


class LargeTask(StillsTask):
    """Trains `Large`, and exports it without DINOv2's weights."""

    tile, halo = 1152, 64
    """Attention costs the square of a tile's area, but with less of the scene in view there are more false
    alarms. A frame of 1280 x 1024 still runs whole."""

    def __init__(self, settings: SpotterSettings, data: TrainingData, seed: int) -> None:
        super().__init__(settings, data, seed, Large, StillInputs(level=True))

    def frozen(self) -> Weights:
        return weights_on(torch.device("cpu"))

    def in_integers(self, content: bytes) -> bytes:
        return with_integer_dinov2(content)
