import math

import pytest
import torch

from dimspot.detectors.networks.losses import dice
from dimspot.detectors.papers.losses import (
    balanced_cross_entropy,
    decode,
    encode,
    focal,
    match,
    multibox,
)

MASKS = torch.tensor([[[1.0, 0], [0, 0]]])
UNSURE = torch.zeros(1, 2, 2)
PRIORS = torch.tensor([[5.0, 5, 10, 10], [6, 5, 10, 10], *([x, 50, 10, 10] for x in range(10, 100, 10))])


def test_mask_losses_of_an_unsure_network_have_their_closed_forms():
    assert focal(UNSURE, MASKS) == pytest.approx((0.25 + 3 * 0.75) * 0.5**2 * math.log(2))
    assert dice(UNSURE, MASKS) == pytest.approx(1 - (2 * 0.5 + 1) / (2 + 1 + 1))
    assert balanced_cross_entropy(UNSURE, MASKS) == pytest.approx((0.75 + 3 * 0.25) * math.log(2))


@pytest.mark.parametrize("loss", [focal, dice, balanced_cross_entropy])
@pytest.mark.parametrize("masks", [MASKS, 0 * MASKS])
def test_a_right_mask_costs_nothing(loss, masks):
    assert loss(60 * masks - 30, masks) == pytest.approx(0, abs=1e-6)


def test_decoding_undoes_encoding():
    boxes = 5 + 20 * torch.rand(len(PRIORS), 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(decode(encode(boxes, PRIORS), PRIORS), boxes)


def test_a_box_too_small_for_any_prior_still_gets_its_best():
    owners = match(torch.tensor([[5.0, 5, 10, 10], [20, 50, 2, 2]]), PRIORS)
    assert owners.tolist() == [0, 0, -1, 1, *[-1] * 7]


def test_multibox_takes_three_negatives_for_each_positive():
    truth = torch.tensor([[15.0, 45, 10, 10, 1]])
    loss = multibox(torch.zeros(1, len(PRIORS), 4), torch.zeros(1, len(PRIORS), 3), PRIORS, [truth])
    assert loss == pytest.approx(4 * math.log(3))


def test_an_image_with_no_target_still_teaches():
    loss = multibox(
        torch.zeros(1, len(PRIORS), 4), torch.zeros(1, len(PRIORS), 3), PRIORS, [torch.zeros(0, 5)]
    )
    assert loss == pytest.approx(3 * math.log(3))
