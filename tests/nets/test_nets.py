import pytest
import torch
from torch import nn

from dimspot.datasets.priors import Priors, prior_boxes
from dimspot.errors import DimspotError
from dimspot.nets.debris_fcn import DebrisFCN
from dimspot.nets.fcnn import FCNN
from dimspot.nets.sti import STI
from dimspot.nets.vgg import VGG, WEIGHTS, imagenet_weights


def convolutions(module):
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]


def test_fcnn_shares_one_layer_over_four_recursions_and_one_reconstruction():
    net, calls = FCNN(1), []
    for layer in convolutions(net):
        layer.register_forward_hook(lambda layer, *_: calls.append(layer))
    assert net(torch.zeros(2, 1, 48, 48)).shape == (2, 48, 48)
    assert [calls.count(layer) for layer in convolutions(net)] == [1] * 5 + [4] + [4] * 4
    assert {(layer.kernel_size, layer.stride) for layer in convolutions(net)} == {((3, 3), (1, 1))}


@pytest.mark.parametrize(("net", "channels", "side"), [(FCNN(0.1), 1, 64), (DebrisFCN(0.01), 7, 544)])
def test_reach_is_the_radius_of_the_receptive_field(net, channels, side):
    """With positive weights and mean pooling, every pixel that can matter has a gradient."""
    for weights in net.double().eval().parameters():
        nn.init.constant_(weights, 0.05)
    if hasattr(net, "vgg"):
        net.vgg.pool = nn.AvgPool2d(2)
    image = torch.ones(1, channels, net.stride, side, dtype=torch.double, requires_grad=True)
    output, radius = net(image)[0, 0], 0
    for column in (side // 2 // net.stride * net.stride + at for at in range(net.stride)):
        seen = torch.autograd.grad(output[column], image, retain_graph=True)[0].sum(dim=(0, 1, 2)).nonzero()
        radius = max(radius, int((seen - column).abs().max()))
    assert radius == net.reach


@pytest.mark.parametrize("side", [96, 300, 333])
def test_sti_answers_once_per_prior(side):
    grids = Priors([0.5, 2], [0.03, 0.09, 0.3]).grids(300)
    offsets, logits = STI(0.05, 2, [len(shapes) for _, shapes in grids]).eval()(torch.zeros(1, 3, side, side))
    count = len(prior_boxes(grids, side, side))
    assert (offsets.shape, logits.shape) == ((1, count, 4), (1, count, 3))


def test_sti_has_the_maps_of_ssd300():
    with torch.device("meta"):
        maps = STI(1, 2, [1] * 6)._maps(torch.zeros(2, 3, 300, 300))
    assert [tuple(level.shape[1:3]) for level in maps] == [
        *[(256, 75), (512, 38), (1024, 19), (1024, 19)],
        *[(512, 10), (256, 5), (256, 3), (256, 1)],
    ]


@pytest.fixture(scope="module")
def imagenet():
    try:
        return imagenet_weights()
    except DimspotError as error:
        pytest.skip(str(error))


def test_pretrained_networks_compute_what_vgg16_does(imagenet):
    import timm

    with torch.device("meta"):
        reference = timm.create_model(WEIGHTS)
    reference.load_state_dict(imagenet, assign=True)
    image = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    sti, debris = STI(1, 2, [1] * 6, pretrained=True), DebrisFCN(1, pretrained=True)
    sti.load_imagenet(imagenet)
    debris.load_imagenet(imagenet)
    with torch.no_grad():
        expected = reference.features[:-1](image)
        assert expected.max() > 1
        torch.testing.assert_close(sti.vgg(image)[-1], expected, atol=1e-3, rtol=1e-3)
        still = torch.cat([image, image, torch.ones(1, 1, 32, 32)], dim=1)
        torch.testing.assert_close(debris.vgg(still)[-1], expected, atol=1e-3, rtol=1e-3)
    assert sti.fc7[0].weight[1, 2] == imagenet["pre_logits.fc2.weight"][4, 8]


def test_vgg_at_full_width_has_vgg16s_weights():
    with torch.device("meta"):
        assert sum(weights.numel() for weights in VGG(3, 1, norm=False).parameters()) == 14_714_688
