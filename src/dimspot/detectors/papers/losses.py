"""The papers' losses."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, box_iou, sigmoid_focal_loss

from dimspot.datasets.priors import MATCH_IOU

# SSD's variances: offsets of centre and of log size are scaled by these.
CENTRE_SCALE, SIZE_SCALE = 0.1, 0.2
NEGATIVES_PER_POSITIVE = 3


def focal(logits: Tensor, masks: Tensor) -> Tensor:
    """Alpha 0.25, gamma 2, per target pixel: a mean over all pixels would vanish beside Dice."""
    return sigmoid_focal_loss(logits, masks, 0.25, 2, "sum") / masks.sum().clamp(min=1)


def balanced_cross_entropy(logits: Tensor, masks: Tensor) -> Tensor:
    """Target pixels weigh 1 - a and the rest a, where a is their share of the batch. Summed per image."""
    share = masks.mean()
    weights = torch.where(masks > 0.5, 1 - share, share)
    return functional.binary_cross_entropy_with_logits(logits, masks, weights, reduction="sum") / len(masks)


def encode(boxes: Tensor, priors: Tensor) -> Tensor:
    """(..., 4) offsets from priors to boxes, both as centre x, centre y, w, h."""
    centre = (boxes[..., :2] - priors[..., :2]) / priors[..., 2:] / CENTRE_SCALE
    return torch.cat([centre, (boxes[..., 2:] / priors[..., 2:]).log() / SIZE_SCALE], dim=-1)


def decode(offsets: Tensor, priors: Tensor) -> Tensor:
    """The inverse of `encode`."""
    centre = priors[..., :2] + offsets[..., :2] * CENTRE_SCALE * priors[..., 2:]
    return torch.cat([centre, priors[..., 2:] * (offsets[..., 2:] * SIZE_SCALE).clamp(max=4).exp()], dim=-1)


def match(boxes: Tensor, priors: Tensor) -> Tensor:
    """(P,) each prior's box, or -1. Every box gets its best prior, however small the overlap."""
    if not len(boxes):
        return torch.full((len(priors),), -1, device=priors.device)
    overlap = box_iou(box_convert(boxes, "cxcywh", "xyxy"), box_convert(priors, "cxcywh", "xyxy"))
    best, owner = overlap.max(dim=0)
    owner[best < MATCH_IOU] = -1
    owner[overlap.argmax(dim=1)] = torch.arange(len(boxes), device=priors.device)
    return owner


def multibox(offsets: Tensor, logits: Tensor, priors: Tensor, truths: list[Tensor]) -> Tensor:
    """SSD's loss on (B, P, 4) offsets and (B, P, 1 + classes) logits, background first.

    Each truth is (N, 5): x, y, w, h and the class's index. Hard negatives are mined over the whole batch, so
    that images with no target teach too.
    """
    labels = torch.zeros(logits.shape[:2], dtype=torch.long, device=logits.device)
    wanted = []
    for image, truth in enumerate(truths):
        boxes = box_convert(truth[:, :4], "xywh", "cxcywh")
        owner = match(boxes, priors)
        hit = owner >= 0
        labels[image, hit] = truth[owner[hit], 4].long() + 1
        wanted.append(encode(boxes[owner[hit]], priors[hit]))
    positive = labels > 0
    count = max(int(positive.sum()), 1)
    location = functional.smooth_l1_loss(offsets[positive], torch.cat(wanted), reduction="sum")
    with torch.no_grad():
        hardness = (logits[..., 1:].amax(dim=-1) - logits[..., 0]).masked_fill(positive, -torch.inf)
        hardest = hardness.flatten().topk(min(NEGATIVES_PER_POSITIVE * count, hardness.numel())).indices
        sampled = positive.flatten().index_fill(0, hardest, True).view_as(positive)
    return (location + functional.cross_entropy(logits[sampled], labels[sampled], reduction="sum")) / count
