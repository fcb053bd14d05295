import copy

import pytest
import torch
from torch import nn

from dimspot.training.muon import ADAM_STEP, Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 8), (16, 144), (96, 32)])
def test_singular_values_come_near_one_and_keep_their_vectors(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = 1e-4 * left * torch.logspace(0, -2, min(shape)) @ right
    values = left.T @ orthogonalised(matrix) @ right.T
    assert values.diag().min() > 0.65
    assert values.diag().max() < 1.25
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)


def test_no_gradient_is_no_step():
    assert not orthogonalised(torch.zeros(8, 16)).any()


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(4, 16, 3), nn.ReLU(), nn.Conv2d(16, 1, 1))


def step(net, optimizer, seed):
    optimizer.zero_grad()
    net(torch.randn(8, 4, 9, 9, generator=torch.Generator().manual_seed(seed))).square().mean().backward()
    optimizer.step()


def test_hidden_layers_take_a_step_of_adams_usual_size_and_the_others_adams_own():
    ours, theirs = network(), network()
    step(ours, Muon(ours.parameters(), 0.01, 0), 0)
    step(theirs, torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0), 0)
    (hidden, *rest), (_, *expected) = ours.parameters(), theirs.parameters()
    torch.testing.assert_close(rest, expected)
    change = (hidden - network()[0].weight).square().mean().sqrt().item()
    assert change == pytest.approx(0.01 * ADAM_STEP, rel=0.25)


def test_it_goes_on_from_its_saved_state_as_if_unbroken():
    unbroken = network()
    optimizer = Muon(unbroken.parameters(), 0.01, 0.1)
    step(unbroken, optimizer, 0)
    resumed = copy.deepcopy(unbroken)
    restored = Muon(resumed.parameters(), 0.01, 0.1)
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(unbroken, optimizer, 1)
    step(resumed, restored, 1)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)
