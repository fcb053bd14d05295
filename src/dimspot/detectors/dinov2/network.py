"""DINOv2-small in torch, as functions of its weights.

The weights are arguments, and belong to no module. So no optimiser, checkpoint or state dict ever holds them,
and in an exported graph they are inputs, which `networks.runtime` supplies.
"""

from collections.abc import Iterator, Mapping
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from dimspot.detectors.dinov2.weights import LEVELS, PREFIX, STEPS, dinov2_weights

PATCH, CHANNELS, HEADS, BLOCKS = 14, 384, 6, 12
GRID = 37
"""The side, in patches, of the pictures whose positions it learned."""
EPSILON = 1e-6
"""That of its layer normalisation."""

Weights = Mapping[str, Tensor]


@cache
def weights_on(device: torch.device) -> Weights:
    """The weights that `block_outputs` uses, on a device: not the last normalisation's, nor the rounded."""
    floats = (name for name in dinov2_weights() if not name.endswith((LEVELS, STEPS)))
    used = sorted(name for name in floats if not name.startswith(f"{PREFIX}norm."))
    return {name: torch.from_numpy(dinov2_weights()[name]).to(device) for name in used}


def block_outputs(pictures: Tensor, weights: Weights) -> Iterator[Tensor]:
    """The tokens after each block, as (B, 1 + H / 14 * W / 14, 384) with the class token first.

    Args:
        pictures: (B, 3, H, W), of mean 0 and deviation about 1. The sides are multiples of `PATCH`. Time and
            memory grow with the square of their area.
        weights: From `weights_on`.
    """

    def weight(name: str) -> Tensor:
        return weights[PREFIX + name]

    def layer(name: str) -> tuple[Tensor, Tensor]:
        return weight(f"{name}.weight"), weight(f"{name}.bias")

    def normalised(x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (CHANNELS,), *layer(name), EPSILON)

    patches, positions = functional.conv2d(pictures, *layer("patch_embed.proj"), PATCH), weight("pos_embed")
    batch, _, rows, columns = patches.shape
    grid = positions[0, 1:].T.reshape(CHANNELS, GRID, GRID)
    patches = patches + _resampling(rows, grid) @ grid @ _resampling(columns, grid).T
    first = (weight("cls_token") + positions[:, :1]).expand(batch, -1, -1)
    # As one matrix, each linear layer exports to a single Gemm.
    x = torch.cat([first, patches.flatten(2).transpose(1, 2)], 1).reshape(-1, CHANNELS)
    for block in (f"blocks.{number}" for number in range(BLOCKS)):
        y = functional.linear(normalised(x, f"{block}.norm1"), *layer(f"{block}.attn.qkv"))
        heads = y.reshape(batch, 1, -1, 3, HEADS, CHANNELS // HEADS).permute(4, 3, 0, 1, 2, 5)
        # One head at a time, since an exported graph holds the attention between all tokens in memory.
        attended = [
            functional.scaled_dot_product_attention(q, k, v) for q, k, v in map(torch.unbind, heads.unbind())
        ]
        y = torch.cat(attended, 3).reshape(-1, CHANNELS)
        x = x + weight(f"{block}.ls1.gamma") * functional.linear(y, *layer(f"{block}.attn.proj"))
        y = functional.gelu(functional.linear(normalised(x, f"{block}.norm2"), *layer(f"{block}.mlp.fc1")))
        x = x + weight(f"{block}.ls2.gamma") * functional.linear(y, *layer(f"{block}.mlp.fc2"))
        yield x.reshape(batch, -1, CHANNELS)


def _resampling(length: int, like: Tensor) -> Tensor:
    """The (length, GRID) matrix of antialiased bicubic interpolation, which torch cannot export itself."""
    sources, targets = (torch.arange(count, device=like.device) + 0.5 for count in (GRID, length))
    scale = GRID / torch.ones_like(targets).sum()
    distance = (sources - scale * targets[:, None]).abs() / scale.clamp(min=1)
    # Keys's cubic kernel, with a = -0.5.
    near, far = (
        (1.5 * distance - 2.5) * distance**2 + 1,
        ((2.5 - 0.5 * distance) * distance - 4) * distance + 2,
    )
    kernel = torch.where(distance < 1, near, far) * (distance < 2)
    return kernel / kernel.sum(1, keepdim=True)
