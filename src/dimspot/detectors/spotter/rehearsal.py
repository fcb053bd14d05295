"""Reminding a fine-tuned spotter of the classes that its few labels do not show.

The footage that a starting model learned from is not at hand, but the model still holds what each class looks
like. Glimpses are drawn out of it by gradient descent, as in DeepInversion (Yin et al. 2020), and while it
trains it is held to its first answers on them.
"""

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
SHOWN = 12
"""Glimpses in each training step."""


class Rehearsal(NamedTuple):
    """N glimpses, and what the starting model made of them."""

    glimpses: Tensor
    objectness: Tensor
    """(N,) probabilities."""
    classes: Tensor
    """(N, classes) probabilities, which are 0 for a class that is new."""

    def loss(self, inspector: Inspector) -> Tensor:
        """How far the inspector has moved from those answers, on a few of the glimpses."""
        rows = torch.randint(len(self.glimpses), (SHOWN,))
        glimpses, objectness, classes = (each[rows].to(inspector.classes.weight.device) for each in self)
        head = inspector(glimpses, glimpses.new_zeros(SHOWN, inspector.context))
        lost = functional.binary_cross_entropy_with_logits(head.objectness, objectness)
        return lost + functional.cross_entropy(head.classes, classes)


def recall(inspector: Inspector, shape: tuple[int, int, int], known: int) -> Rehearsal:
    """Draw glimpses of each class out of an inspector.

    Args:
        inspector: With the starting model's weights, in evaluation mode.
        shape: A glimpse's channels, height and width.
        known: How many of its classes, from the first on, the starting model had.
    """
    wanted = torch.arange(known).repeat(EXAMPLES)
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
        loss = functional.cross_entropy(head.classes[:, :known], wanted, label_smoothing=0.1)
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
    return Rehearsal(glimpses, head.objectness.sigmoid(), classes)
