"""Spotter's loss. The inspector learns from the true targets, and from the finder's hard negatives.

No shape here depends on a value, so a GPU never waits for the processor to read one.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dimspot.detectors.spotter.network import CELL, FinderMaps, Spotter

GLIMPSES, TARGETS = 3, 2
"""The inspector's glimpses for each patch of a batch, and how many of them may show a target."""
LEAST_SPREAD = 2.5
"""Of the Gaussian around a target's centre that the finder is taught, in pixels."""
POSITIVE_HEAT, NEGATIVE_HEAT = 0.3, 0.01
"""A cell is on a target where that Gaussian exceeds the first, and clear of all under the second."""
BOX_CELLS, BOX_HEAT = 6, 0.4
"""The finder learns a target's box in up to this many cells, where the Gaussian is at least this."""
LABEL_SMOOTHING = 0.02
"""Keeps the inspector's objectness from saturating, so that its scores still rank sure targets."""
IGNORED = -2
"""In a patch's mask: neither target nor background."""


class Truth(NamedTuple):
    """B patches with T rows each, of which those that are `real` hold a target."""

    boxes: Tensor
    """(B * T, 4) centre x, centre y, w, h."""
    classes: Tensor
    real: Tensor
    heat: Tensor
    """(B, T, a patch's cells) a Gaussian for each target, with 1 in its nearest cell."""
    first_cells: Tensor
    """(B, 1) the number of each patch's first cell."""


class Proposals(NamedTuple):
    """What the inspector is shown, targets first."""

    squares: Tensor
    cells: Tensor
    real: Tensor
    judged: Tensor
    """False for those that only fill the places of hard negatives, where a batch has too few."""
    rows: Tensor
    """Of the truth, where `real`."""


def spotter_loss(net: Spotter, images: Tensor, table: Tensor) -> Tensor:
    """The sum of the finder's and the inspector's losses.

    Args:
        net: In training mode.
        images: (B, C + 1, H, W) patches. The last channel is the mask, which is below 0 where the
            outline is unknown, and `IGNORED` where even the presence of a target is.
        table: (B, T, 5) each patch's targets as x, y, w, h and class, and then rows of zeros.
    """
    found = net.finder(images[:, :-1].contiguous(memory_format=torch.channels_last))
    truth, targets = _truth(table, *found.maps.shape[2:]), int(TARGETS * len(images))
    # A target and its surroundings count even inside an ignored region.
    ignored = images[:, -1, CELL // 2 :: CELL, CELL // 2 :: CELL].flatten(1) == IGNORED
    known = ~ignored | (truth.heat.amax(dim=1) >= NEGATIVE_HEAT)
    with torch.no_grad():
        squares, cells, real, judged, rows = _sample_proposals(net, found, truth, known, targets)
        glimpses = _glimpses(images, net.grids(images, squares), cells // truth.heat.shape[2])

    head = net.inspector(glimpses[:, :-1], found.surroundings(cells))
    errors = functional.binary_cross_entropy_with_logits(
        head.objectness, real * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / 2, reduction="none"
    )
    loss = _finder_loss(found, truth, known) + _mean(errors, judged)
    loss = loss + _mean(_box_errors(net.refined(squares, head), truth.boxes[rows]), real)
    loss = loss + _class_loss(head.classes, truth.classes[rows], real)
    if net.inspector.outlines:
        shown = (each[:targets] for each in (head.masks, glimpses[:, -1], squares[:, 2], real))
        loss = loss + _mask_loss(*shown)
    return loss


def _glimpses(images: Tensor, grids: Tensor, patches: Tensor) -> Tensor:
    """(N, C, side, side). The batch is read as one tall image, to spare a patch's copy for each glimpse."""
    across, down = grids.unbind(dim=3)
    down = torch.where(down.abs() < 1, (down + 1 + 2 * patches[:, None, None]) / len(images) - 1, 3)
    tall, grid = images.transpose(0, 1).flatten(1, 2)[None], torch.stack([across, down], dim=3).flatten(0, 1)
    glimpses = functional.grid_sample(tall, grid[None], align_corners=False)
    return glimpses[0].unflatten(1, (len(grids), -1)).transpose(0, 1)


def _truth(table: Tensor, rows: int, columns: int) -> Truth:
    real, sides = table[..., 2] > 0, table[..., 2:4].clamp(min=0.5)
    centres, spreads = table[..., :2] + table[..., 2:4] / 2, (sides / 6).clamp(min=LEAST_SPREAD)

    def profile(axis: int, length: int) -> Tensor:
        places = (torch.arange(length, device=table.device) + 0.5) * CELL
        values = (-0.5 * ((places - centres[..., axis, None]) / spreads[..., axis, None]) ** 2).exp()
        return values / values.amax(dim=2, keepdim=True).clamp(min=1e-6) * real[..., None]

    heat = (profile(1, rows)[..., None] * profile(0, columns)[..., None, :]).flatten(2)
    boxes, classes = torch.cat([centres, sides], dim=2).flatten(0, 1), table[..., 4].long().flatten()
    first_cells = torch.arange(len(table), device=table.device)[:, None] * (rows * columns)
    return Truth(boxes, classes, real.flatten(), heat, first_cells)


def _finder_loss(found: FinderMaps, truth: Truth, known: Tensor) -> Tensor:
    logits, wanted = found.maps[:, 0].flatten(1), truth.heat.amax(dim=1)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    loss = (errors * known * (logits.sigmoid() - wanted) ** 2).sum() / truth.real.sum().clamp(min=1)
    heat, cells = truth.heat.topk(BOX_CELLS, dim=2)
    boxes = found.boxes((cells + truth.first_cells[..., None]).flatten()).view(len(truth.boxes), -1, 4)
    return loss + 0.5 * _mean(_box_errors(boxes, truth.boxes[:, None]), heat.flatten(0, 1) > BOX_HEAT)


def _sample_proposals(
    net: Spotter, found: FinderMaps, truth: Truth, known: Tensor, targets: int
) -> Proposals:
    """Up to `targets` targets at random. The strongest false peaks fill the other places."""
    count, device = int(GLIMPSES * len(truth.heat)), truth.heat.device
    # Any target outranks any peak, which is at most 1.
    draws = torch.rand(len(truth.real), device=device)
    ranks, rows = torch.where(truth.real, draws + 2, -1).topk(targets)
    strength = found.maps[:, :1].flatten(2).sigmoid()
    cells = (((truth.heat > POSITIVE_HEAT) * strength).argmax(dim=2) + truth.first_cells).flatten()[rows]
    # Half are seen where the finder puts them now, and half as far off as it will be in new scenes.
    noise, true = torch.randn((targets, 4), device=device), truth.boxes[rows]
    centres = true[:, :2] + noise[:, :2] * (1 + 0.07 * true[:, 2:])
    jittered = torch.cat([centres, true[:, 2:] * (0.2 * noise[:, 2:3]).exp()], dim=1)
    boxes = torch.where(noise[:, 3:] > 0, jittered, found.boxes(cells))

    background = known & (truth.heat.amax(dim=1) < NEGATIVE_HEAT)
    peaks, hard_negatives = (found.peaks() * background.flatten()).topk(count)
    ranks, order = torch.cat([ranks, peaks]).topk(count)
    squares = net.squares(torch.cat([boxes, found.boxes(hard_negatives)])[order])
    cells = torch.cat([cells, hard_negatives])[order]
    return Proposals(squares, cells, ranks > 1, ranks > 0, rows[order.clamp(max=targets - 1)])


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def _box_errors(found: Tensor, true: Tensor) -> Tensor:
    place = (found[..., :2] - true[..., :2]).abs() / true[..., 2:].clamp(min=8)
    return (2 * place + (found[..., 2:] / true[..., 2:]).log().abs()).sum(dim=-1)


def _class_loss(logits: Tensor, classes: Tensor, real: Tensor) -> Tensor:
    """Each class of the batch weighs as the root of its count, so that a rare one is not drowned."""
    members = (classes[:, None] == torch.arange(logits.shape[1], device=classes.device)) & real[:, None]
    errors = functional.cross_entropy(logits, classes, reduction="none", label_smoothing=0.1)
    return _mean(errors, (members / members.sum(dim=0).clamp(min=1).sqrt()).sum(dim=1))


def _mask_loss(logits: Tensor, masks: Tensor, sides: Tensor, real: Tensor) -> Tensor:
    """Cross-entropy, and soft IoU both target by target and pooled over the frames' pixels."""
    known = real & (masks.amin(dim=(1, 2)) >= 0)
    found, masks, areas = logits.sigmoid(), masks.clamp(0, 1), sides**2 * known
    both = (found * masks).sum(dim=(1, 2))
    either = (found + masks).sum(dim=(1, 2)) - both
    errors = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(dim=(1, 2))
    each = _mean(10 * errors + 1 - (both + 0.5) / (either + 0.5), known)
    return each + 2 * (1 - ((both * areas).sum() + 1) / ((either * areas).sum() + 1))
