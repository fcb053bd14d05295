"""Spotter's loss. The inspector learns from the true targets, and from the finder's own worst mistakes."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert

from dimspot.nets.spotter import CELL, Spotter, peaks, proposals

TARGETS_PER_PATCH, MISTAKES_PER_PATCH = 1.75, 1
"""How many glimpses a batch has at most, for each of its patches."""
LEAST_SPREAD = 2.5
"""Of the Gaussian around a target's centre that the finder is taught, in pixels."""


def spotter_loss(net: Spotter, images: Tensor, truths: list[Tensor], generator: torch.Generator) -> Tensor:
    """The last channel of `images` is the mask, below 0 where unknown. A truth is x, y, w, h and class."""
    table = torch.cat(truths)
    boxes = box_convert(table[:, :4], "xywh", "cxcywh")
    counts = torch.tensor([len(truth) for truth in truths], device=table.device)
    patch_of = torch.repeat_interleave(torch.arange(len(truths), device=table.device), counts)
    maps = net.finder(images[:, :-1].contiguous(memory_format=torch.channels_last)).float()
    wanted, owner = _heat(boxes, patch_of, maps)

    logits = maps[:, 0]
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    loss = (errors * (logits.sigmoid() - wanted) ** 2).sum() / max(len(boxes), 1)
    near = (wanted.flatten() > 0.4).nonzero()[:, 0]
    loss = loss + 0.5 * _box_loss(proposals(maps, near), boxes[owner.flatten()[near]])

    with torch.no_grad():
        chosen = torch.randperm(len(boxes), generator=generator)[: int(TARGETS_PER_PATCH * len(truths))]
        strength = peaks(maps[:, :1].sigmoid())[:, 0] * (wanted < 0.01)
        mistakes = strength.flatten().topk(MISTAKES_PER_PATCH * len(truths) + 1).indices
        squares = net.squares(torch.cat([_jittered(boxes[chosen], generator), proposals(maps, mistakes)]))
        sources = torch.cat([patch_of[chosen], mistakes // wanted[0].numel()])
        judged, named = len(squares), torch.arange(len(chosen), device=squares.device)
        if net.inspector.classes.out_features > 1:
            # Each target again, nearer or farther and only to be named: size must not give a class away.
            again = squares[named].clone()
            again[:, 2] *= (torch.rand(len(named), generator=generator).to(again.device) * 1.5 - 0.9).exp()
            squares, sources = torch.cat([squares, again]), torch.cat([sources, sources[named]])
            named = torch.cat([named, named + judged])
        parts = [net.glimpses(image[None], squares[sources == at]) for at, image in enumerate(images)]
        glimpses = torch.cat(parts)[sources.argsort(stable=True).argsort()]

    verdict, true = net.inspector(glimpses[:, :-1]), len(chosen)
    is_target = (torch.arange(judged, device=squares.device) < true).float()
    loss = loss + functional.binary_cross_entropy_with_logits(
        verdict.target[:judged].float(), is_target * 0.98 + 0.01
    )
    loss = loss + _box_loss(net.refined(squares, verdict)[:true], boxes[chosen])
    loss = loss + _class_loss(verdict.classes[named].float(), table[chosen[named % judged], 4].long())
    if net.inspector.outlines:
        loss = loss + _mask_loss(verdict.masks[:true].float(), glimpses[:true, -1], squares[:true, 2])
    return loss


def _heat(boxes: Tensor, patch_of: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """(B, rows, columns): a Gaussian for each target, with 1 in its nearest cell; and whose it is."""
    batch, _, rows, columns = maps.shape
    if not len(boxes):
        return maps.new_zeros(batch, rows, columns), patch_of.new_zeros(batch, rows, columns)
    spreads = (boxes[:, 2:] / 6).clamp(min=LEAST_SPREAD)

    def profile(axis: int, length: int) -> Tensor:
        centres = (torch.arange(length, device=boxes.device) + 0.5) * CELL
        values = (-0.5 * ((centres - boxes[:, axis, None]) / spreads[:, axis, None]) ** 2).exp()
        return values / values.amax(dim=1, keepdim=True).clamp(min=1e-6)

    own = patch_of == torch.arange(batch, device=boxes.device)[:, None]
    return (own[..., None, None] * (profile(1, rows)[..., None] * profile(0, columns)[:, None])).max(dim=1)


def _jittered(boxes: Tensor, generator: torch.Generator) -> Tensor:
    """As far off as the finder tends to be."""
    noise = torch.randn(boxes.shape, generator=generator).to(boxes.device)
    centres = boxes[:, :2] + noise[:, :2] * (1 + 0.07 * boxes[:, 2:])
    return torch.cat([centres, boxes[:, 2:] * (0.2 * noise[:, 2:3]).exp()], dim=1)


def _box_loss(found: Tensor, true: Tensor) -> Tensor:
    place = (found[:, :2] - true[:, :2]).abs() / true[:, 2:].clamp(min=8)
    return (2 * place + (found[:, 2:] / true[:, 2:]).log().abs()).sum() / max(len(true), 1)


def _class_loss(logits: Tensor, kinds: Tensor) -> Tensor:
    """Every class of the batch weighs the same, however many targets it has."""
    counts = torch.bincount(kinds, minlength=1)
    errors = functional.cross_entropy(logits, kinds, reduction="none", label_smoothing=0.1)
    return (errors / counts[kinds]).sum() / counts.count_nonzero().clamp(min=1)


def _mask_loss(logits: Tensor, masks: Tensor, sides: Tensor) -> Tensor:
    """Cross-entropy, and soft IoU both target by target and pooled over the frames' pixels."""
    known = masks.amin(dim=(1, 2)) >= 0
    logits, masks, areas = logits[known], masks[known], sides[known] ** 2
    found = logits.sigmoid()
    both = (found * masks).sum(dim=(1, 2))
    either = (found + masks).sum(dim=(1, 2)) - both
    errors = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(dim=(1, 2))
    each = (10 * errors + 1 - (both + 0.5) / (either + 0.5)).sum() / max(len(logits), 1)
    return each + 2 * (1 - ((both * areas).sum() + 1) / ((either * areas).sum() + 1))
