"""Spotter's loss. The inspector learns from the true targets, and from the finder's own worst mistakes.

No shape here depends on a value, so a GPU never waits for the processor to read one.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dimspot.detectors.spotter.network import CELL, Spotter, Survey

GLIMPSES, TARGETS = 2.5, 1.5
"""The inspector's glimpses for each patch of a batch, and how many of them may show a target."""
LEAST_SPREAD = 2.5
"""Of the Gaussian around a target's centre that the finder is taught, in pixels."""


class Truth(NamedTuple):
    """B patches with T rows each, of which those that are `real` hold a target."""

    boxes: Tensor
    """(B * T, 4) centre x, centre y, w, h."""
    kinds: Tensor
    real: Tensor
    heat: Tensor
    """(B, T, a patch's cells) a Gaussian for each target, with 1 in its nearest cell."""
    first_cells: Tensor
    """(B, 1) the number of each patch's first cell."""


class Lesson(NamedTuple):
    """What the inspector is shown, targets first."""

    squares: Tensor
    cells: Tensor
    real: Tensor
    rows: Tensor
    """Of the truth, where `real`."""


def spotter_loss(net: Spotter, images: Tensor, table: Tensor, generator: torch.Generator | None) -> Tensor:
    """The last channel of `images` is the mask, below 0 where unknown.

    `table` is (B, T, 5): x, y, w, h and class, or zeros.
    """
    survey = net.finder(images[:, :-1].contiguous(memory_format=torch.channels_last))
    truth, targets = _truth(table, *survey.maps.shape[2:]), int(TARGETS * len(images))
    with torch.no_grad():
        squares, cells, real, rows = _lesson(net, survey, truth, targets, generator)
        judged, kinds, named = len(squares), truth.kinds[rows[:targets]], real[:targets]
        if net.inspector.classes.out_features > 1:
            # Each target again, nearer or farther and only to be named: size must not give a class away.
            again = squares[:targets].clone()
            again[:, 2] *= (torch.rand(targets, generator=generator, device=again.device) * 1.5 - 0.9).exp()
            squares, cells = torch.cat([squares, again]), torch.cat([cells, cells[:targets]])
            kinds, named = kinds.repeat(2), named.repeat(2)
        sources = images[cells // truth.heat.shape[2]]
        glimpses = functional.grid_sample(sources, net.grids(images, squares), align_corners=False)

    verdict = net.inspector(glimpses[:, :-1], survey.surroundings(cells))
    loss = _finder_loss(survey, truth)
    loss = loss + functional.binary_cross_entropy_with_logits(verdict.target[:judged], real * 0.98 + 0.01)
    loss = loss + _mean(_box_errors(net.refined(squares, verdict)[:judged], truth.boxes[rows]), real)
    loss = loss + _class_loss(torch.cat([verdict.classes[:targets], verdict.classes[judged:]]), kinds, named)
    if net.inspector.outlines:
        shown = (each[:targets] for each in (verdict.masks, glimpses[:, -1], squares[:, 2], real))
        loss = loss + _mask_loss(*shown)
    return loss


def _truth(table: Tensor, rows: int, columns: int) -> Truth:
    real, sides = table[..., 2] > 0, table[..., 2:4].clamp(min=0.5)
    centres, spreads = table[..., :2] + table[..., 2:4] / 2, (sides / 6).clamp(min=LEAST_SPREAD)

    def profile(axis: int, length: int) -> Tensor:
        places = (torch.arange(length, device=table.device) + 0.5) * CELL
        values = (-0.5 * ((places - centres[..., axis, None]) / spreads[..., axis, None]) ** 2).exp()
        return values / values.amax(dim=2, keepdim=True).clamp(min=1e-6) * real[..., None]

    heat = (profile(1, rows)[..., None] * profile(0, columns)[..., None, :]).flatten(2)
    boxes, kinds = torch.cat([centres, sides], dim=2).flatten(0, 1), table[..., 4].long().flatten()
    first_cells = torch.arange(len(table), device=table.device)[:, None] * (rows * columns)
    return Truth(boxes, kinds, real.flatten(), heat, first_cells)


def _finder_loss(survey: Survey, truth: Truth) -> Tensor:
    logits, wanted = survey.maps[:, 0].flatten(1), truth.heat.amax(dim=1)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    loss = (errors * (logits.sigmoid() - wanted) ** 2).sum() / truth.real.sum().clamp(min=1)
    heat, cells = truth.heat.topk(6, dim=2)
    boxes = survey.boxes((cells + truth.first_cells[..., None]).flatten()).view(len(truth.boxes), -1, 4)
    return loss + 0.5 * _mean(_box_errors(boxes, truth.boxes[:, None]), heat.flatten(0, 1) > 0.4)


def _lesson(
    net: Spotter, survey: Survey, truth: Truth, targets: int, generator: torch.Generator | None
) -> Lesson:
    """Up to `targets` targets at random. The strongest false peaks fill the other places."""
    count, device = int(GLIMPSES * len(truth.heat)), truth.heat.device
    # Any target outranks any peak, which is at most 1.
    draws = torch.rand(len(truth.real), generator=generator, device=device)
    ranks, rows = torch.where(truth.real, draws + 2, -1).topk(targets)
    strength = survey.maps[:, :1].flatten(2).sigmoid()
    found = (((truth.heat > 0.3) * strength).argmax(dim=2) + truth.first_cells).flatten()[rows]
    # Half are seen where the finder puts them now, and half as far off as it will be in new scenes.
    noise, true = torch.randn((targets, 4), generator=generator, device=device), truth.boxes[rows]
    centres = true[:, :2] + noise[:, :2] * (1 + 0.07 * true[:, 2:])
    jittered = torch.cat([centres, true[:, 2:] * (0.2 * noise[:, 2:3]).exp()], dim=1)
    boxes = torch.where(noise[:, 3:] > 0, jittered, survey.boxes(found))

    peaks, mistakes = (survey.peaks() * (truth.heat.amax(dim=1).flatten() < 0.01)).topk(count)
    ranks, order = torch.cat([ranks, peaks]).topk(count)
    squares = net.squares(torch.cat([boxes, survey.boxes(mistakes)])[order])
    return Lesson(squares, torch.cat([found, mistakes])[order], ranks > 1, rows[order.clamp(max=targets - 1)])


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def _box_errors(found: Tensor, true: Tensor) -> Tensor:
    place = (found[..., :2] - true[..., :2]).abs() / true[..., 2:].clamp(min=8)
    return (2 * place + (found[..., 2:] / true[..., 2:]).log().abs()).sum(dim=-1)


def _class_loss(logits: Tensor, kinds: Tensor, real: Tensor) -> Tensor:
    """Every class of the batch weighs the same, however many targets it has."""
    members = (kinds[:, None] == torch.arange(logits.shape[1], device=kinds.device)) & real[:, None]
    errors = functional.cross_entropy(logits, kinds, reduction="none", label_smoothing=0.1)
    return _mean((errors[:, None] * members).sum(dim=0) / members.sum(dim=0).clamp(min=1), members.any(dim=0))


def _mask_loss(logits: Tensor, masks: Tensor, sides: Tensor, real: Tensor) -> Tensor:
    """Cross-entropy, and soft IoU both target by target and pooled over the frames' pixels."""
    known = real & (masks.amin(dim=(1, 2)) >= 0)
    found, masks, areas = logits.sigmoid(), masks.clamp(0, 1), sides**2 * known
    both = (found * masks).sum(dim=(1, 2))
    either = (found + masks).sum(dim=(1, 2)) - both
    errors = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(dim=(1, 2))
    each = _mean(10 * errors + 1 - (both + 0.5) / (either + 0.5), known)
    return each + 2 * (1 - ((both * areas).sum() + 1) / ((either * areas).sum() + 1))
