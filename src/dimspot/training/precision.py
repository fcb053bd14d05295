"""Mixed precision, where the hardware has it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning.plugins.precision import Precision


def has_bfloat16(device: str) -> bool:
    """Whether "cpu", "cuda" or "mps" has bfloat16 instructions. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class BfloatSteps(Precision):
    """Runs the training steps under bfloat16 autocast. The weights stay in float32.

    Lightning's own "bf16-mixed" would also cover validation, which must score what is exported, and it
    refuses to clip the gradients of a fused optimiser.
    """

    def __init__(self, device: str) -> None:
        self._device = device

    @contextmanager
    def train_step_context(self) -> Iterator[None]:
        with torch.autocast(self._device, torch.bfloat16):
            yield
