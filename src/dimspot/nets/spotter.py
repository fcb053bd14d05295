"""Spotter: a cheap finder over the whole frame, and a closer look only where it points.

The input is `spotter.detail`: the frame less its local mean, then its differences from neighbouring frames.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.nets.vgg import conv, scaled

CELL = 4
"""The finder answers once for each square of this side."""
USUAL_SIDE = 8


def _layers(*channels: int, stride: int = 1) -> nn.Sequential:
    """3x3 convolutions. The first may have a stride."""
    pairs = enumerate(pairwise(channels))
    return nn.Sequential(*(conv(*pair, norm=True, stride=1 if i else stride) for i, pair in pairs))


def _up(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def moved(centres: Tensor, units: Tensor | float, offsets: Tensor) -> Tensor:
    """(N, 4) boxes as centre x, centre y, w, h, from (N, 4) offsets of place and log size in `units`."""
    return torch.cat([centres + offsets[:, :2] * units / 2, offsets[:, 2:].clamp(-4, 4).exp() * units], dim=1)


class Finder(nn.Module):
    """(B, 5, H / 4, W / 4): for each cell, the logit that a target is centred there, and a box's offsets."""

    def __init__(self, inputs: int, width: float) -> None:
        super().__init__()
        fine, middle, coarse = (scaled(channels, width) for channels in (16, 32, 48))
        self.fine = nn.Sequential(
            conv(inputs, middle, 6, norm=True, stride=CELL, padding=1),
            conv(middle, fine, 1, norm=True),
            conv(fine, fine, norm=True),
        )
        self.middle = _layers(fine, middle, middle, stride=2)
        self.coarse = nn.Sequential(
            conv(middle, coarse, norm=True, stride=2),
            conv(coarse, coarse, norm=True, dilation=2),
            conv(coarse, middle, 1, norm=True),
        )
        self.narrow = conv(middle, fine, 1, norm=True)
        self.mix, self.output = _layers(fine, fine), nn.Conv2d(fine, 5, 1)
        self.output.bias.data[0] = -4  # type: ignore[union-attr]

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x / (x.abs() + 6))
        middle = self.middle(fine)
        return self.output(self.mix(fine + _up(self.narrow(middle + _up(self.coarse(middle))))))


class Verdict(NamedTuple):
    """Logits and offsets for N glimpses."""

    target: Tensor
    offsets: Tensor
    classes: Tensor
    masks: Tensor
    """(N, side, side), or (N, 0) from a network that draws no outlines."""


class Inspector(nn.Module):
    """Sees one glimpse and nothing of the scene around it, so the scene cannot give a class away."""

    def __init__(self, inputs: int, width: float, classes: int, side: int, outlines: bool) -> None:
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
        self.target, self.offsets, self.classes = (nn.Linear(2 * coarse, count) for count in (1, 4, classes))
        self.outlines = outlines
        if outlines:
            self.widen = conv(coarse, middle, 1, norm=True)
            self.middle_up = nn.Sequential(_layers(middle, middle), conv(middle, fine, 1, norm=True))
            self.fine_up = nn.Sequential(_layers(fine, fine), nn.Conv2d(fine, 1, 1))

    def forward(self, x: Tensor) -> Verdict:
        side = int(x.shape[-1])
        own, inner = x[:, :1], slice(3 * side // 8, 5 * side // 8)
        # An outline lies at a share of the target's peak, whatever that is.
        relative = (own / (own[..., inner, inner].abs().amax(dim=(2, 3), keepdim=True) + 0.5)).clamp(-2, 2)
        stacked = torch.cat([x / (x.abs() + 6), relative], dim=1)
        fine = self.fine(stacked.contiguous(memory_format=torch.channels_last) if self.training else stacked)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        summary = self.summary(coarse)
        target = self.target(summary)
        masks = target[:, :0]
        if self.outlines:
            masks = self.fine_up(fine + _up(self.middle_up(middle + _up(self.widen(coarse)))))[:, 0]
        return Verdict(target[:, 0], self.offsets(summary), self.classes(summary), masks)


class Spotter(nn.Module):
    stride = 16

    def __init__(self, width: float, inputs: int, classes: int, outlines: bool, glimpse: int = 32) -> None:
        super().__init__()
        self.side = glimpse
        # A glimpse is at least this many times as wide as its target. A drawn box has a margin already.
        self.zoom = 1.75 if outlines else 1.2
        self.finder = Finder(inputs, width)
        self.inspector = Inspector(inputs, width, classes, glimpse, outlines)

    def forward(self, x: Tensor, least: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """For each peak of a (1, C, H, W) frame above `least`: box, score, classes, square and mask."""
        maps = self.finder(x)
        heat = maps[:, :1].sigmoid()
        strength = peaks(heat).flatten()
        # The strongest always goes through, as convolutions cannot take an empty batch.
        strongest = torch.arange(strength.shape[0], device=x.device) == strength.argmax()
        cells = ((strength > least) | strongest).nonzero()[:, 0]
        squares = self.squares(proposals(maps, cells))
        verdict = self.inspector(self.glimpses(x, squares))
        classes = verdict.classes.softmax(dim=1)
        # Doubt about the class lowers a score a little: enough to rank it lower, and not to hide a target.
        scores = (strength[cells] * verdict.target.sigmoid() * classes.amax(dim=1).sqrt()).sqrt()
        return self.refined(squares, verdict), scores, classes, squares, verdict.masks

    def squares(self, boxes: Tensor) -> Tensor:
        """(N, 3) centre and side of each box's glimpse. A small target's keeps the frame's own pixels."""
        side = (boxes[:, 2:].amax(dim=1, keepdim=True) * (self.zoom / 2)).round() * 2
        return torch.cat([boxes[:, :2].round(), side.clamp(min=self.side)], dim=1)

    def glimpses(self, frame: Tensor, squares: Tensor) -> Tensor:
        """(N, C, side, side) from one (1, C, H, W) frame, with zeros beyond it."""
        steps = (torch.arange(self.side, device=frame.device) + 0.5) / self.side - 0.5
        across = (squares[:, :1] + steps * squares[:, 2:]) * 2 / frame.shape[3] - 1
        down = (squares[:, 1:2] + steps * squares[:, 2:]) * 2 / frame.shape[2] - 1
        grid = torch.stack(
            [across[:, None] + 0 * down[..., None], down[..., None] + 0 * across[:, None]], dim=3
        )
        column = functional.grid_sample(frame, grid.reshape(1, -1, self.side, 2), align_corners=False)
        return column.reshape(int(frame.shape[1]), -1, self.side, self.side).transpose(0, 1)

    @staticmethod
    def refined(squares: Tensor, verdict: Verdict) -> Tensor:
        return moved(squares[:, :2], squares[:, 2:] / 2, verdict.offsets)


def peaks(heat: Tensor) -> Tensor:
    """`heat` where no adjacent cell has more, and else 0."""
    return heat * (functional.max_pool2d(heat, 3, 1, 1) == heat)


def proposals(maps: Tensor, cells: Tensor) -> Tensor:
    """The finder's boxes for some `cells`, which are numbered along rows and then through the batch."""
    rows, columns = maps.shape[2:]
    row = torch.div(cells, columns, rounding_mode="trunc")
    centres = (torch.stack([cells - row * columns, row % rows], dim=1) + 0.5) * CELL
    return moved(centres, USUAL_SIDE, maps[:, 1:].transpose(0, 1).flatten(1)[:, cells].T)
