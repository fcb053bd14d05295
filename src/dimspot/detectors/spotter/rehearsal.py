"""Reminding a fine-tuned spotter of the classes that its few labels do not show.

The footage that a starting model learned from is not at hand, but the model still holds what each class looks
like. Glimpses are drawn out of it by gradient descent, as in DeepInversion (Yin et al. 2020), and while it
trains it is held to its first answers on them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dimspot.detectors.spotter.network import SOFT_LIMIT, Inspector

EXAMPLES = 24
"""Glimpses of each class."""
STEPS, RATE = 80, 0.1
"""Of the descent. The glimpses need not look real, only stir the features that real ones do."""
STATISTICS_WEIGHT = 1.0
"""Of the distance from the means and deviations that each layer saw in training, against the class's loss."""
JITTER = 2
"""Pixels by which the glimpses move between steps, so that they cannot rest on single pixels."""
SMOOTHING = (0.05, 0.7)
"""The range of the doubt that glimpses are drawn to raise. Real targets lie near other classes too."""
HANDICAP = 1.0
"""Taken from the logits of classes that no label shows, in training only, as in logit adjustment (Menon et
al. 2021). Their absence from a few events then does not pass for proof that they never occur."""
SHOWN = 16
"""Glimpses in each training step."""


class Rehearsal(NamedTuple):
    """N glimpses, and what the starting model made of them."""

    glimpses: Tensor
    objectness: Tensor
    """(N,) probabilities."""
    classes: Tensor
    """(N, classes) probabilities, which are 0 for a class that is new."""
    weight: float
    """Of the classes' loss, against that of the labels."""

    def loss(self, inspector: Inspector) -> Tensor:
        """How far the inspector has moved from those answers, on a few of the glimpses."""
        rows = torch.randint(len(self.glimpses), (SHOWN,))
        glimpses, objectness, classes = (each[rows].to(inspector.classes.weight.device) for each in self[:3])
        head = inspector(glimpses, glimpses.new_zeros(SHOWN, inspector.context))
        lost = functional.binary_cross_entropy_with_logits(head.objectness, objectness)
        return lost + self.weight * functional.cross_entropy(head.classes, classes)


def protect(inspector: Inspector, absent: Sequence[int]) -> None:
    """Ready an inspector for labels that lack the classes with these indices.

    Its features are frozen, or it would learn to tell recalled glimpses from real ones, and still forget.
    """
    for layer in (inspector.fine, inspector.middle, inspector.coarse, inspector.summary):
        layer.requires_grad_(False)
    handicap = torch.zeros(inspector.classes.out_features)
    handicap[list(absent)] = HANDICAP
    inspector.classes.register_forward_hook(
        lambda layer, _, logits: logits - handicap.to(logits) if layer.training else logits
    )


def recall(inspector: Inspector, shape: tuple[int, int, int], known: int, absent: int = 0) -> Rehearsal:
    """Draw glimpses of each class out of an inspector.

    Args:
        inspector: With the starting model's weights, in evaluation mode.
        shape: A glimpse's channels, height and width.
        known: How many of its classes, from the first on, the starting model had.
        absent: How many of those the labels lack.
    """
    doubt = torch.empty(known * EXAMPLES, 1).uniform_(*SMOOTHING)
    wanted = torch.eye(known).repeat(EXAMPLES, 1) * (1 - doubt) + doubt / known
    surroundings = torch.zeros(len(wanted), inspector.context)
    # In units of the network's soft limit, so that one rate suits faint and bright pixels.
    drawn = (0.1 * torch.randn(len(wanted), *shape)).requires_grad_()
    distances: list[Tensor] = []

    def measure(norm: Any, inputs: tuple[Tensor]) -> None:
        deviation, mean = torch.std_mean(inputs[0], dim=(0, 2, 3))
        unit = (norm.running_var + norm.eps).sqrt()
        distances.append((((mean - norm.running_mean) / unit) ** 2 + (deviation / unit - 1) ** 2).mean())

    norms = [module for module in inspector.modules() if isinstance(module, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    optimizer = torch.optim.Adam([drawn], RATE)
    for _ in range(STEPS):
        moved = drawn.roll(torch.randint(-JITTER, JITTER + 1, (2,)).tolist(), (2, 3))
        head = inspector(SOFT_LIMIT * moved.sinh(), surroundings)
        loss = functional.cross_entropy(head.classes[:, :known], wanted)
        loss = loss + functional.softplus(-head.objectness).mean() + STATISTICS_WEIGHT * sum(distances)
        (drawn.grad,) = torch.autograd.grad(loss, drawn)
        optimizer.step()
        distances.clear()
    for hook in hooks:
        hook.remove()
    with torch.no_grad():
        glimpses = SOFT_LIMIT * drawn.sinh()
        head = inspector(glimpses, surroundings)
    classes = functional.pad(head.classes[:, :known].softmax(dim=1), (0, head.classes.shape[1] - known))
    return Rehearsal(glimpses, head.objectness.sigmoid(), classes, weight=1 + absent)
