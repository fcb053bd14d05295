"""Our DINOv2 against timm's."""

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

from dimspot.detectors.dinov2.network import block_outputs


@pytest.mark.parametrize("size", [(14, 42), (40 * 14, 28), (37 * 14, 14)])
def test_a_block_gives_what_timms_does(size):
    torch.manual_seed(0)
    reference = VisionTransformer(
        518, 14, embed_dim=384, depth=1, num_heads=6, init_values=1, dynamic_img_size=True
    )
    with torch.no_grad():
        for each in reference.parameters():
            each.normal_(std=0.1)
        weights = {f"dinov2/{name}": value for name, value in reference.state_dict().items()}
        pictures = torch.randn(2, 3, *size)
        wanted = reference.blocks(reference._pos_embed(reference.patch_embed(pictures)))
        torch.testing.assert_close(next(block_outputs(pictures, weights)), wanted, atol=1e-4, rtol=0)
