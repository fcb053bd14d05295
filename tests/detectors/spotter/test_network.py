import pytest
import torch

from dimspot.detectors.spotter.loss import IGNORED, _glimpses, _sample_proposals, _truth, spotter_loss
from dimspot.detectors.spotter.network import FinderMaps, Spotter

TABLE = torch.tensor([[[8, 20, 4, 4, 1], [0, 0, 0, 0, 0]], [[40, 4, 6, 2, 0], [20, 48, 4, 4, 1]]]).float()


def test_a_cell_gives_its_own_box_and_surroundings():
    features = torch.arange(2 * 3 * 4 * 6.0).view(2, 3, 4, 6)
    found, cell = FinderMaps(torch.zeros(2, 5, 8, 12), features), torch.tensor([8 * 12 + 5 * 12 + 7])
    assert found.boxes(cell).tolist() == [[30, 22, 8, 8]]
    assert found.surroundings(cell)[0].tolist() == features[1, :, 2, 3].tolist()


def test_the_inspector_is_shown_every_target_and_then_the_worst_mistake():
    maps = torch.full((2, 5, 16, 16), 0.0)
    maps[:, 0] = -9
    maps[0, 0, 5, 2] = maps[1, 0, 3, 3] = 3  # The first is on a target.
    found, truth = FinderMaps(maps, torch.zeros(2, 32, 8, 8)), _truth(TABLE, 16, 16)
    torch.manual_seed(0)
    shown = _sample_proposals(Spotter(1, 1, 2, False), found, truth, torch.ones(2, 256, dtype=bool), 4)
    assert shown.real.tolist() == [True, True, True, False, False, False]
    assert sorted(shown.rows[:3].tolist()) == [0, 2, 3]
    assert (shown.cells[:3] // 256).tolist() == (shown.rows[:3] // 2).tolist()
    assert (shown.squares[:3, :2] - truth.boxes[shown.rows[:3], :2]).abs().max() < 6
    assert shown.cells[3] == 256 + 3 * 16 + 3


@pytest.mark.parametrize("table", [TABLE, 0 * TABLE])
@pytest.mark.parametrize(("inputs", "outlines"), [(1, True), (3, False)])
def test_every_weight_gets_a_finite_gradient_as_ddp_needs(table, inputs, outlines):
    net = Spotter(0.5, inputs, 2, outlines)
    spotter_loss(net, torch.rand(2, inputs + 1, 64, 64), table).backward()
    assert all(weights.grad.isfinite().all() for weights in net.parameters())


def test_the_class_does_not_depend_on_the_scene():
    inspector, glimpses = Spotter(0.5, 1, 2, True).inspector.eval(), torch.randn(4, 1, 32, 32)
    one, other = (inspector(glimpses, torch.randn(4, inspector.context)) for _ in range(2))
    assert torch.equal(one.classes, other.classes)
    assert not torch.equal(one.objectness, other.objectness)


def test_a_glimpse_shows_its_own_patch_and_zeros_beyond_its_edges():
    images, net = torch.randn(3, 2, 64, 96), Spotter(0.5, 1, 2, False)
    grids = net.grids(images, torch.tensor([[40.0, 60, 32], [3, 2, 32], [50, 30, 48]]))
    patches = torch.tensor([1, 2, 0])
    expected = torch.nn.functional.grid_sample(images[patches], grids, align_corners=False)
    torch.testing.assert_close(_glimpses(images, grids, patches), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("mask", "table", "learns"), [(0, 0, True), (IGNORED, 0, False), (IGNORED, 1, True)])
def test_an_ignored_region_teaches_nothing_but_the_targets_in_it(mask, table, learns):
    net, images = Spotter(0.5, 1, 2, False), torch.rand(2, 2, 64, 64)
    images[:, -1] = mask
    spotter_loss(net, images, table * TABLE).backward()
    assert [bool(part.weight.grad.any()) for part in (net.finder.output, net.inspector.target[0])] == [
        learns
    ] * 2
