"""The loss of a one-stage network. No shape depends on the labels, so a GPU never stops to report one."""

import torch
from torch import Tensor
from torch.nn import functional

from dimspot.detectors.spotter.stills.decoding import CELL, REACH
from dimspot.detectors.spotter.stills.network import Logits
from dimspot.detectors.spotter.stills.patches import Truth

MISS, FALSE_ALARM = 2, 0.5
"""The weights of the presence loss on targets and on background."""
RING = 0.03
"""What is left of FALSE_ALARM in the cells next to a target, where a presence is hardly wrong."""
CROSS_ENTROPY, IOU = 8, 1.5
"""The weights of the outline's losses."""


def stills_loss(logits: Logits, truth: Truth) -> Tensor:
    """The scalar loss of presence, outlines and classes, for a batch of patches."""
    cover = _per_cell(truth.cover)
    targets, held = cover.sum().clamp(min=1), (cover > 0).float()
    presence = logits.presence.float()
    found = presence.sigmoid()
    background = _per_cell(truth.labelled) / CELL**2 * (1 - held) * (1 - (1 - RING) * _grown(held, 1))
    loss = MISS * (cover * (1 - found) * functional.softplus(-presence)).sum()
    loss += FALSE_ALARM * (background * found * functional.softplus(presence)).sum()
    if logits.classes is not None:
        loss -= (_per_cell(truth.classes) * logits.classes.float().log_softmax(dim=1)).sum()
    # A cell further than decoding looks, since a presence may lie beside its target.
    near = functional.interpolate(_grown(held, REACH + 1), scale_factor=CELL) * truth.labelled
    return loss / targets + _outline_loss(logits.outline.float(), truth.mask, near)


def _outline_loss(logits: Tensor, mask: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy, the soft IoU of each patch, in which small targets count, and that of the batch."""
    entropy = functional.binary_cross_entropy_with_logits(logits, mask, weights, reduction="sum")
    found = logits.sigmoid() * weights
    shared, drawn, true = (each.sum(dim=(1, 2, 3)) for each in (found * mask, found, mask * weights))
    union, held = drawn + true - shared, (true > 0).float()
    each = (held * (1 - shared / union.clamp(min=1e-6))).sum() / held.sum().clamp(min=1)
    pooled = 1 - (shared.sum() + 1) / (union.sum() + 1)
    return CROSS_ENTROPY * entropy / torch.clamp(weights.sum(), min=1) + IOU * (each + pooled)


def _per_cell(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, CELL, divisor_override=1)


def _grown(cells: Tensor, by: int) -> Tensor:
    return functional.max_pool2d(cells, 2 * by + 1, 1, by)
