"""Losses for (B, H, W) mask logits."""

from torch import Tensor
from torch.nn import functional


def dice(logits: Tensor, masks: Tensor) -> Tensor:
    """Soft Dice loss, pooled over the batch, since many patches hold no target."""
    found = logits.sigmoid()
    return 1 - (2 * (found * masks).sum() + 1) / (found.sum() + masks.sum() + 1)


def default_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, which soon settles the background, and Dice, in which a few target pixels count."""
    return functional.binary_cross_entropy_with_logits(logits, masks) + dice(logits, masks)
