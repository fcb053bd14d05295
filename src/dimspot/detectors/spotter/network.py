"""Spotter: a cheap finder over the whole frame, and a closer look only where it points.

The finder is a proposal network, and the inspector is the head that scores, boxes and outlines each
proposal from a glimpse of it. The input comes from the local normaliser of `Inputs`.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.detectors.networks.layers import conv, scaled, soft, up
from dimspot.detectors.spotter.detector import STRIDE
from dimspot.errors import DimspotError

CELL = 4
"""The finder answers once for each square of this side."""
USUAL_SIDE = 8
"""The side in pixels of the box that the finder's offsets start from."""
SOFT_LIMIT = 6
"""The input x enters as x / (|x| + SOFT_LIMIT), so that a bright target does not drown a dim one."""
BACKGROUND_LOGIT = -4
"""The finder starts by calling every cell background, which nearly all are."""
FINDER_SHARE = 0.25
"""The finder's exponent in a proposal's score, which is a geometric mean with the inspector's."""


def _layers(*channels: int, stride: int = 1) -> nn.Sequential:
    """3x3 convolutions. The first may have a stride."""
    pairs = enumerate(pairwise(channels))
    return nn.Sequential(*(conv(*pair, norm=True, stride=1 if i else stride) for i, pair in pairs))


def _decode_boxes(centres: Tensor, units: Tensor | float, offsets: Tensor) -> Tensor:
    """(N, 4) boxes as centre x, centre y, w, h, from (N, 4) offsets of place and log size in `units`."""
    return torch.cat([centres + offsets[:, :2] * units / 2, offsets[:, 2:].clamp(-4, 4).exp() * units], dim=1)


class FinderMaps(NamedTuple):
    """What the finder says of a batch. Cells are numbered along rows, and then through the batch."""

    maps: Tensor
    """(B, 5, H / 4, W / 4): for each cell, the logit that a target is centred there, and a box's offsets."""
    features: Tensor
    """(B, channels, H / 8, W / 8)."""

    def peaks(self) -> Tensor:
        """(cells,) the strength of each cell where no adjacent one has more, and else 0."""
        heat = self.maps[:, :1].sigmoid()
        return (heat * (functional.max_pool2d(heat, 3, 1, 1) == heat)).flatten()

    def boxes(self, cells: Tensor) -> Tensor:
        """(N, 4) centre x, centre y, w, h."""
        column, row = self._place(cells)
        centres = (torch.stack([column, row % self.maps.shape[2]], dim=1) + 0.5) * CELL
        return _decode_boxes(
            centres, USUAL_SIDE, self.maps[:, 1:].transpose(0, 1).flatten(1).index_select(1, cells).T
        )

    def surroundings(self, cells: Tensor) -> Tensor:
        """(N, channels) what the finder makes of the scene around each cell."""
        column, row = (torch.div(each, 2, rounding_mode="trunc") for each in self._place(cells))
        return (
            self.features.transpose(0, 1).flatten(1).index_select(1, row * self.features.shape[3] + column).T
        )

    def _place(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        row = torch.div(cells, self.maps.shape[3], rounding_mode="trunc")
        return cells - row * self.maps.shape[3], row


class Finder(nn.Module):
    """Four scales, from a quarter to a thirty-second of the frame. The coarse ones cost next to nothing."""

    def __init__(self, inputs: int, width: float) -> None:
        super().__init__()
        fine, middle, coarse, wide = (scaled(channels, width) for channels in (16, 32, 48, 80))
        self.channels = middle
        self.fine = nn.Sequential(
            conv(inputs, middle, 6, norm=True, stride=CELL, padding=1),
            conv(middle, fine, 1, norm=True),
            conv(fine, fine, norm=True),
        )
        self.middle = _layers(fine, middle, middle, stride=2)
        self.coarse = _layers(middle, coarse, coarse, stride=2)
        self.wide = nn.Sequential(_layers(coarse, wide, wide, stride=2), conv(wide, coarse, 1, norm=True))
        self.coarse_up, self.middle_up = conv(coarse, middle, 1, norm=True), conv(middle, fine, 1, norm=True)
        self.mix, self.output = conv(fine, fine, 1, norm=True), nn.Conv2d(fine, 5, 1)
        self.output.bias.data[0] = BACKGROUND_LOGIT  # type: ignore[union-attr]

    def forward(self, x: Tensor) -> FinderMaps:
        fine = self.fine(soft(x, SOFT_LIMIT))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = middle + up(self.coarse_up(coarse + up(self.wide(coarse))))
        return FinderMaps(self.output(self.mix(fine + up(self.middle_up(middle)))).float(), middle)


class HeadOutputs(NamedTuple):
    """Logits and offsets for N glimpses."""

    objectness: Tensor
    offsets: Tensor
    classes: Tensor
    masks: Tensor
    """(N, side, side), or (N, 0) from a network that draws no outlines."""


class Inspector(nn.Module):
    """Names, boxes and outlines a target from its glimpse alone, so the scene cannot give a class away.

    Its objectness also takes `context` features from the finder, since a spot among windows is a lamp.
    """

    def __init__(
        self, inputs: int, width: float, classes: int, side: int, outlines: bool, context: int
    ) -> None:
        super().__init__()
        fine, middle, coarse = (scaled(channels, width) for channels in (16, 32, 64))
        self.fine = _layers(inputs + 1, fine)
        self.middle = _layers(fine, middle, middle, stride=2)
        self.coarse = _layers(middle, coarse, coarse, stride=2)
        self.summary = nn.Sequential(
            _layers(coarse, coarse, stride=2),
            nn.Flatten(),
            nn.Linear(coarse * (side // 8) ** 2, 2 * coarse),
            nn.ReLU(),
        )
        self.target = nn.Sequential(nn.Linear(2 * coarse + context, coarse), nn.ReLU(), nn.Linear(coarse, 1))
        self.offsets, self.classes = nn.Linear(2 * coarse, 4), nn.Linear(2 * coarse, classes)
        self.outlines, self.context = outlines, context
        if outlines:
            self.widen = conv(coarse, middle, 1, norm=True)
            self.middle_up = nn.Sequential(_layers(middle, middle), conv(middle, fine, 1, norm=True))
            self.fine_up = nn.Sequential(_layers(fine, fine), nn.Conv2d(fine, 1, 1))

    def forward(self, x: Tensor, surroundings: Tensor) -> HeadOutputs:
        side = int(x.shape[-1])
        own, inner = x[:, :1], slice(3 * side // 8, 5 * side // 8)
        # An outline lies at a share of the target's peak, whatever that is.
        relative = (own / (own[..., inner, inner].abs().amax(dim=(2, 3), keepdim=True) + 0.5)).clamp(-2, 2)
        stacked = torch.cat([soft(x, SOFT_LIMIT), relative], dim=1)
        fine = self.fine(stacked.contiguous(memory_format=torch.channels_last) if self.training else stacked)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        summary = self.summary(coarse)
        target = self.target(torch.cat([summary, surroundings], dim=1) if self.context else summary)
        masks = target[:, :0]
        if self.outlines:
            masks = self.fine_up(fine + up(self.middle_up(middle + up(self.widen(coarse)))))[:, 0]
        outputs = target[:, 0], self.offsets(summary), self.classes(summary), masks
        return HeadOutputs(*(output.float() for output in outputs))


class Spotter(nn.Module):
    """The whole network.

    Args:
        width: Multiplies the channel counts.
        inputs: The input's channels: one for the frame, and one for each neighbour.
        classes: How many it tells apart.
        outlines: Whether it draws each target's mask.
        glimpse: The side in pixels of what the inspector sees.
    """

    stride = STRIDE

    def __init__(self, width: float, inputs: int, classes: int, outlines: bool, glimpse: int = 32) -> None:
        super().__init__()
        if not isinstance(glimpse, int) or glimpse < 16 or glimpse % 8:
            raise DimspotError(f"spotter's `glimpse` is {glimpse!r}. Give a multiple of 8, from 16 up.")
        self.side = glimpse
        # A glimpse is at least this many times as wide as its target. A drawn box has a margin already.
        self.zoom = 1.75 if outlines else 1.2
        self.finder = Finder(inputs, width)
        # Where there is motion to go by, the surroundings only help to learn a few clips' scenes by heart.
        context = self.finder.channels if inputs == 1 else 0
        self.inspector = Inspector(inputs, width, classes, glimpse, outlines, context)

    def forward(self, x: Tensor, least: Tensor) -> tuple[Tensor, ...]:
        """Inspect the N peaks of (B, C, H, W) frames whose strength is above `least`.

        Returns:
            Their (N, 4) boxes as centre x, centre y, w, h in pixels; (N,) scores; (N, classes) probabilities;
            (N, 3) glimpse centres and sides; mask logits; and the (N,) index of each one's frame.
        """
        found = self.finder(x)
        strength = found.peaks().view(x.shape[0], -1)
        # Each frame's strongest always goes through, as convolutions cannot take an empty batch.
        strongest = torch.arange(strength.shape[1], device=x.device) == strength.argmax(dim=1, keepdim=True)
        cells = ((strength > least) | strongest).flatten().nonzero()[:, 0]
        frames = torch.div(cells, strength.shape[1], rounding_mode="trunc")
        squares = self.squares(found.boxes(cells))
        head = self.inspector(self._glimpses(x, squares, frames), found.surroundings(cells))
        scores = strength.flatten()[cells] ** FINDER_SHARE * head.objectness.sigmoid() ** (1 - FINDER_SHARE)
        return self.refined(squares, head), scores, head.classes.softmax(dim=1), squares, head.masks, frames

    def _glimpses(self, x: Tensor, squares: Tensor, frames: Tensor) -> Tensor:
        """(N, C, side, side). To cut each square from every frame costs less than a frame's copy for each."""
        grid = self.grids(x, squares).reshape(1, -1, self.side, 2).expand(x.shape[0], -1, -1, -1)
        every = functional.grid_sample(x, grid, align_corners=False).transpose(0, 1)
        own = frames * squares.shape[0] + torch.arange(squares.shape[0], device=x.device)
        return every.reshape(int(x.shape[1]), -1, self.side, self.side).index_select(1, own).transpose(0, 1)

    def squares(self, boxes: Tensor) -> Tensor:
        """(N, 3) centre and side of each box's glimpse. A small target's keeps the frame's own pixels."""
        side = (boxes[:, 2:].amax(dim=1, keepdim=True) * (self.zoom / 2)).round() * 2
        return torch.cat([boxes[:, :2].round(), side.clamp(min=self.side)], dim=1)

    def grids(self, frame: Tensor, squares: Tensor) -> Tensor:
        """(N, side, side, 2) where `grid_sample` finds each glimpse's pixels in a (B, C, H, W) frame."""
        steps = (torch.arange(self.side, device=frame.device) + 0.5) / self.side - 0.5
        across = (squares[:, :1] + steps * squares[:, 2:]) * 2 / frame.shape[3] - 1
        down = (squares[:, 1:2] + steps * squares[:, 2:]) * 2 / frame.shape[2] - 1
        return torch.stack(
            [across[:, None] + 0 * down[..., None], down[..., None] + 0 * across[:, None]], dim=3
        )

    @staticmethod
    def refined(squares: Tensor, head: HeadOutputs) -> Tensor:
        """(N, 4) the inspector's boxes, as centre x, centre y, w, h."""
        return _decode_boxes(squares[:, :2], squares[:, 2:] / 2, head.offsets)
