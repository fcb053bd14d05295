import pytest
import torch
from scipy.spatial import KDTree
from torch import nn
from torchvision.models.detection import ssd300_vgg16
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_convert

from dimspot.datasets.priors import Priors
from dimspot.detectors.papers.debris_fcn import DebrisFCN
from dimspot.detectors.papers.faster_rcnn import FasterRCNN
from dimspot.detectors.papers.fcnn import FCNN
from dimspot.detectors.papers.ssd import SSD
from dimspot.detectors.papers.sti import STI
from dimspot.detectors.papers.vgg import VGG, WEIGHTS, imagenet_weights
from dimspot.errors import DimspotError

PRIORS = Priors([0.5, 2], [0.03, 0.09, 0.3])
BOX_NETWORKS = {
    "sti": lambda: STI(0.05, 2, 300, PRIORS),
    "default-priors": lambda: STI(0.05, 2, 300, PRIORS, clustered=False),
    "no-fusion": lambda: STI(0.05, 2, 300, PRIORS, fusion=False),
    "ssd": lambda: SSD(0.05, 2, 300),
    "faster-rcnn": lambda: FasterRCNN(0.05, 2, 300),
}


def convolutions(module):
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]


def test_fcnn_shares_one_layer_over_four_recursions_and_one_reconstruction():
    net, calls = FCNN(1), []
    for layer in convolutions(net):
        layer.register_forward_hook(lambda layer, *_: calls.append(layer))
    assert net(torch.zeros(2, 1, 48, 48)).shape == (2, 48, 48)
    assert [calls.count(layer) for layer in convolutions(net)] == [1] * 5 + [4] + [4] * 4
    assert {(layer.kernel_size, layer.stride) for layer in convolutions(net)} == {((3, 3), (1, 1))}


@pytest.mark.parametrize(
    ("net", "channels", "side"),
    [(FCNN(0.1), 1, 64), (FCNN(0.1, recursions=1), 1, 64), (DebrisFCN(0.01), 7, 544)],
)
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


@pytest.mark.parametrize("side", [16, 96, 300, 333, 512])
@pytest.mark.parametrize("name", ["sti", "default-priors", "no-fusion", "ssd"])
def test_a_single_shot_network_answers_once_per_prior(name, side):
    net, image = BOX_NETWORKS[name]().eval(), torch.zeros(1, 3, side, side)
    (offsets, logits), count = net.offsets_and_logits(image), len(net.priors(image))
    assert (offsets.shape, logits.shape) == ((1, count, 4), (1, count, 3))


def test_sti_has_the_maps_of_ssd300():
    with torch.device("meta"):
        maps = STI(1, 2, 300, PRIORS).maps(torch.zeros(2, 3, 300, 300))
    assert [tuple(level.shape[1:3]) for level in maps] == [
        *[(256, 75), (512, 38), (1024, 19), (1024, 19)],
        *[(512, 10), (256, 5), (256, 3), (256, 1)],
    ]


def test_ssd_has_the_weights_and_priors_of_torchvisions_ssd300():
    with torch.device("meta"):
        ours, theirs = SSD(1, 2, 300, pretrained=True), ssd300_vgg16(weights_backbone=None, num_classes=3)
    assert sum(map(torch.numel, ours.parameters())) == sum(map(torch.numel, theirs.parameters()))
    # The scales of the SSD paper. torchvision's model has those for COCO.
    scales = [0.1, 0.2, 0.375, 0.55, 0.725, 0.9, 1.075]
    ratios, steps = theirs.anchor_generator.aspect_ratios, theirs.anchor_generator.steps
    image, maps = torch.zeros(1, 3, 300, 300), [torch.zeros(side, side) for side in (38, 19, 10, 5, 3, 1)]
    generator = DefaultBoxGenerator(ratios, scales=scales, steps=steps, clip=False)
    expected = box_convert(generator(ImageList(image, [(300, 300)]), maps)[0], "xyxy", "cxcywh")
    # Within a cell, the order differs.
    priors = ours.priors(image)
    assert len(priors) == len(expected) == 8732
    assert KDTree(priors).query(expected)[0].max() < 1e-3


def seeded(make):
    torch.manual_seed(0)
    return make()


@pytest.mark.parametrize(
    ("name", "shared"),
    [
        ("default-priors", "vgg fc extras laterals fusers smooth"),
        ("no-fusion", "vgg fc smooth heads"),
        ("ssd", "vgg fc extras"),
        ("faster-rcnn", "vgg"),
    ],
)
def test_rivals_start_from_the_same_weights_and_train_all_of_theirs(name, shared):
    sti, rival = seeded(BOX_NETWORKS["sti"]).state_dict(), seeded(BOX_NETWORKS[name])
    keys = [key for key in sti if key.startswith(tuple(shared.split()))]
    assert len(keys) > 13
    assert all(torch.equal(sti[key], rival.state_dict()[key]) for key in keys)
    rival.loss(
        torch.randn(2, 3, 96, 96), [torch.tensor([[30.0, 40, 16, 16, 1]]), torch.zeros(0, 5)]
    ).backward()
    # DDP refuses a network with weights that get no gradient.
    assert [key for key, weights in rival.named_parameters() if weights.grad is None] == []


@pytest.mark.parametrize("fusion", [True, False])
def test_only_with_fusion_do_the_finest_priors_hear_of_the_coarser_maps(fusion):
    net = seeded(lambda: STI(0.05, 2, 300, PRIORS, fusion=fusion)).eval()
    net.offsets_and_logits(torch.randn(1, 3, 96, 96))[1][0, :100].sum().backward()
    assert bool(net.fc7[0].weight.grad.any()) == fusion


@pytest.mark.parametrize(
    ("switches", "unseen"), [({}, []), ({"second_frame": False}, [3, 4, 5]), ({"contrast": False}, [6])]
)
def test_the_debris_network_is_blind_to_what_is_switched_off(switches, unseen):
    image = torch.randn(1, 7, 32, 32, requires_grad=True)
    seeded(lambda: DebrisFCN(0.1, **switches)).eval()(image).sum().backward()
    assert [channel for channel in range(7) if not image.grad[0, channel].any()] == unseen


@pytest.fixture(scope="module")
def imagenet():
    try:
        return imagenet_weights()
    except DimspotError as error:
        pytest.skip(str(error))


@pytest.mark.slow
def test_pretrained_networks_compute_what_vgg16_does(imagenet):
    import timm

    with torch.device("meta"):
        reference = timm.create_model(WEIGHTS)
    reference.load_state_dict(imagenet, assign=True)
    image = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    sti, debris = STI(1, 2, 300, PRIORS, pretrained=True), DebrisFCN(1, pretrained=True)
    sti.load_imagenet(imagenet)
    debris.load_imagenet(imagenet)
    with torch.no_grad():
        expected = reference.features[:-1](image)
        assert expected.max() > 1
        torch.testing.assert_close(sti.vgg(image)[-1], expected, atol=1e-3, rtol=1e-3)
        still = torch.cat([image, image, torch.ones(1, 1, 32, 32)], dim=1)
        torch.testing.assert_close(debris.vgg(still)[-1], expected, atol=1e-3, rtol=1e-3)
    assert sti.fc7[0].weight[1, 2] == imagenet["pre_logits.fc2.weight"][4, 8]

    rcnn, pooled = FasterRCNN(1, 2, 300, pretrained=True), torch.rand(1, 512, 7, 7)
    rcnn.load_imagenet(imagenet)
    with torch.no_grad():
        expected = reference.eval().pre_logits(pooled).flatten(1)
        torch.testing.assert_close(rcnn.regions.box_head(pooled), expected, atol=1e-3, rtol=1e-3)


def test_vgg_at_full_width_has_vgg16s_weights():
    with torch.device("meta"):
        assert sum(weights.numel() for weights in VGG(3, 1, norm=False).parameters()) == 14_714_688
