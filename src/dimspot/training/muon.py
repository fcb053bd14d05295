"""Muon (Jordan et al. 2024), whose step for a layer has the same length in every direction."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 5
"""The odd polynomial that, applied so many times, takes singular values from 0.002 up to about 1."""
ADAM_STEP = 0.2
"""The root mean square of Adam's steps, to which these are scaled, so that both take one learning rate."""
LEAST_RANK = 8
"""A layer with fewer inputs or outputs, such as one that gives logits, is left to AdamW."""


class Muon(torch.optim.AdamW):
    """Muon for the weights of hidden layers, and AdamW for the rest. Torch's own takes no convolutions."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        groups: list[dict[str, Any]] = [{"params": []}, {"params": []}]
        for each in parameters:
            hidden = each.ndim > 1 and min(len(each), each[0].numel()) >= LEAST_RANK
            groups[hidden]["params"].append(each)
        super().__init__(groups, lr, weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[1]
        for weights in group["params"]:
            if (gradient := weights.grad) is None:
                continue
            if not (state := self.state[weights]):
                # AdamW loads no state that lacks a `step`.
                state |= {"momentum": torch.zeros_like(weights), "step": torch.zeros(())}
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
            length = group["lr"] * ADAM_STEP * max(ahead.shape) ** 0.5
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.sub_(orthogonalised(ahead).reshape(weights.shape), alpha=length)
            weights.grad = None  # So that AdamW passes over it.
        super().step()
        return loss


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought to between 0.65 and 1.25."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    first, third, fifth = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first
        )
    return matrix
