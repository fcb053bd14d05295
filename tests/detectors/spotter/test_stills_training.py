import numpy as np
import pytest
import torch

import dimspot
from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.datasets.subset import Subset
from dimspot.detections import Detections
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import load_graph
from dimspot.detectors.spotter.settings import SpotterSettings
from dimspot.detectors.spotter.stills import patches as stills_patches
from dimspot.detectors.spotter.stills.exposure import normalised
from dimspot.detectors.spotter.stills.inputs import StillInputs
from dimspot.detectors.spotter.stills.loss import FALSE_ALARM, stills_loss
from dimspot.detectors.spotter.stills.network import Logits
from dimspot.detectors.spotter.stills.patches import Truth
from dimspot.training.data import TrainingData
from dimspot.training.export import checked_graph
from dimspot.training.weights import read_weights, take_weights

BOXES = [[40, 42, 6, 4], [80, 20, 3, 3]]
MASK = Detections.from_boxes(BOXES).to_mask((100, 120))
PIXELS = np.uint8(np.random.default_rng(0).integers(20, 24, MASK.shape) + 200 * MASK)


def subset(folder, pixels=PIXELS, masks=(MASK,), classes=("bird", "drone"), **labels):
    folder.mkdir(exist_ok=True)
    labels |= {"labelled": True, "boxes": BOXES, "classes": classes}
    with Shard(folder, "stills") as shard:
        blobs = [None if mask is None else shard.put(mask) for mask in masks]
        frames = [
            Frame("a", str(at), 0, "a", shard.put(pixels), mask=blob, **labels)
            for at, blob in enumerate(blobs)
        ]
    write_index(folder, frames, sorted(set(classes)))
    return Subset(Dataset(folder), Dataset(folder).frames)


def task_of(train, start=None, **entry):
    settings = SpotterSettings(detector="spotter", dataset="any", crop=64, **entry)
    settings = settings.for_weights(read_weights(SHIPPED[start]).weights) if start else settings
    return settings.make_task(TrainingData(train), 0)


def batch_of(task, frames=None, count=40):
    patches = task.patches(frames or task.data.train, 2**20)
    return task.collate([patches[number] for number in range(count)])


@pytest.fixture
def unwarped(monkeypatch):
    for name in ("WARPED", "ENLARGED", "SWARMS", "AT_EDGE"):
        monkeypatch.setattr(stills_patches, name, 0)


@pytest.mark.parametrize(
    ("masks", "start", "entry", "name"),
    [
        (MASK, None, {}, "stills"),
        (None, None, {}, "spots"),
        (MASK, None, {"neighbours": 1}, "spots"),
        (MASK, None, {"settings": {"glimpse": 48}}, "spots"),
        (MASK, None, {"stages": 2}, "spots"),
        (MASK, "spotter-aerial", {}, "spots"),
        (None, "spotter-infrared", {}, "stills"),
    ],
)
def test_the_labels_and_the_starting_model_choose_the_network(tmp_path, masks, start, entry, name):
    assert task_of(subset(tmp_path, masks=[masks]), start, width=0.25, **entry).name == name


def test_a_one_stage_start_with_neighbours_is_refused(tmp_path):
    with pytest.raises(dimspot.DimspotError, match=r"spotter-infrared has one stage.*spotter-thermal-video"):
        task_of(subset(tmp_path), "spotter-infrared", start_from="spotter-infrared", neighbours=1)


@pytest.mark.parametrize("shape", [(64, 96), (50, 75)])
def test_training_and_detection_normalise_alike(shape):
    levels = np.float32(np.random.default_rng(0).normal(np.linspace(20, 200, shape[1]), 9, shape))
    short = (0, 64 - shape[0]), (0, 96 - shape[1])
    planes = np.pad(levels, short, "edge"), np.pad(np.ones_like(levels), short)
    trained = normalised(*(torch.from_numpy(each)[None, None] for each in planes), level=True)[0]
    detected = np.pad(StillInputs(level=True).finish(levels[..., None]), (*short, (0, 0)))
    np.testing.assert_allclose(trained.permute(1, 2, 0), detected, atol=1e-4)


def test_an_unwarped_patch_keeps_the_frames_own_pixels(tmp_path, unwarped):
    batch = batch_of(task_of(subset(tmp_path)))
    levels, truth = batch[:, :1], Truth.of(batch[:, 1:])
    np.testing.assert_allclose(levels, levels.round(), atol=0.02)
    assert torch.equal(truth.mask > 0.5, (levels > 100) & (truth.inside > 0.5))
    for area, plane in zip((24, 9), truth.classes.unbind(1), strict=True):
        assert plane.max() == pytest.approx(1 / area, rel=1e-3)
    assert (truth.cover.sum((1, 2, 3)) > 0).float().mean() > 0.7


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS * np.uint16(50) + np.uint16(9000), PIXELS / 1e6 - 1])
def test_masks_follow_the_targets_through_every_warp(tmp_path, monkeypatch, pixels):
    for name in ("ENLARGED", "SWARMS", "AT_EDGE"):
        monkeypatch.setattr(stills_patches, name, 0.3)
    batch, whole = batch_of(task_of(subset(tmp_path, pixels))), StillInputs().of_frames([pixels])
    truth, shares = Truth.of(batch[:, 1:]), (batch[:, :1] - whole.min()) / np.ptp(whole)
    assert (shares - truth.mask)[truth.inside > 0.999].abs().max() < 0.03
    assert truth.cover.sum((1, 2, 3)).max() < 2.5 * stills_patches.SWARM_WEIGHT


def test_a_patch_depends_on_its_number_alone(tmp_path):
    task = task_of(subset(tmp_path))
    assert torch.equal(batch_of(task, count=8)[7], task.patches(task.data.train, 0)[7])


def test_borrowed_boxes_are_neither_target_nor_background(tmp_path, unwarped):
    batch = batch_of(task_of(subset(tmp_path / "own")), subset(tmp_path / "lent", masks=[None]))
    truth, warm = Truth.of(batch[:, 1:]), batch[:, :1] > 100
    assert warm.any()
    assert not truth.cover.any()
    assert truth.labelled[warm].max() < 1e-3 < truth.labelled.mean()


def test_a_box_among_masks_teaches_presence_and_no_outline(tmp_path, unwarped):
    own = subset(tmp_path, masks=[MASK, None])
    patches = task_of(own).patches(own, 0)
    batch = torch.stack([patches[number] for number in range(40) if patches._frame_for(number) == 1])
    truth = Truth.of(batch[:, 1:])
    assert truth.cover.sum() > 10
    assert not truth.mask.any()
    assert truth.labelled[truth.cover > 0.01].max() < 1e-3


def test_a_crowd_is_left_out_of_the_loss(tmp_path, unwarped):
    pixels = PIXELS.copy()
    pixels[60:90, 10:100] = 60
    crowded = subset(tmp_path, pixels, crowd_boxes=[[10, 60, 90, 30]], crowd_classes=[""])
    batch = batch_of(task_of(crowded))
    truth = Truth.of(batch[:, 1:])
    assert torch.equal(truth.labelled > 0.5, (truth.inside > 0.5) & (batch[:, :1].round() != 60))


def test_the_loss_of_background_has_its_closed_form():
    planes = torch.zeros(1, 4, 32, 32)
    planes[:, :2, :16] = 1
    loss = stills_loss(Logits(torch.zeros(1, 1, 8, 8), torch.zeros(1, 1, 32, 32)), Truth.of(planes))
    assert loss.item() == pytest.approx(32 * FALSE_ALARM * np.log(2) / 2)


def test_only_the_right_answer_has_no_loss():
    planes = torch.zeros(1, 6, 32, 32)
    planes[:, :2], planes[:, 2, 8:12, 8:12], planes[:, 3::2, 8:12, 8:12] = 1, 1, 1 / 16
    outline = 40 * planes[:, 2:3] - 20
    presence, classes = outline[..., ::4, ::4], torch.tensor([-20.0, 20]).view(1, 2, 1, 1).expand(1, 2, 8, 8)
    right = Logits(presence, outline, classes)
    assert stills_loss(right, Truth.of(planes)) < 1e-4
    for name, wrong in right._asdict().items():
        assert stills_loss(right._replace(**{name: -wrong}), Truth.of(planes)) > 1


def test_a_step_reads_nothing_back_from_its_device(tmp_path):
    # The meta device holds no values, so to read one, or to mix in a tensor of the host, is an error there.
    task = task_of(subset(tmp_path), width=0.25).to("meta")
    loss = task.training_step(batch_of(task, count=2))
    loss.backward()
    assert loss.is_meta


def test_only_cuda_is_sent_arrays_without_waiting(tmp_path, monkeypatch):
    task, send, waited = task_of(subset(tmp_path), width=0.25).to("meta"), torch.Tensor.to, set()

    def noted(tensor, *arguments, non_blocking=False, **keywords):
        waited.add(not non_blocking)
        return send(tensor, *arguments, **keywords)

    monkeypatch.setattr(torch.Tensor, "to", noted)
    batch_of(task, count=1)
    assert waited == {True}


def test_retain_keeps_the_statistics_on_several_gpus_too(tmp_path):
    task = task_of(subset(tmp_path), width=0.25, start_from="spotter-infrared", retain=True)
    torch.nn.SyncBatchNorm.convert_sync_batchnorm(task).train().on_train_epoch_start()
    assert {each.training for each in task.modules() if hasattr(each, "running_mean")} == {False}


def test_integers_give_what_floats_do_with_several_classes(tmp_path):
    task = task_of(subset(tmp_path))
    take_weights(task, read_weights(SHIPPED["spotter-infrared"]).weights)
    content, example = checked_graph(task.eval()), task.example()
    rounded = load_graph(task.in_integers(content), "spotter", 1)(*example)
    for ours, floats in zip(rounded, task.graph(*example), strict=True):
        assert ours.shape == floats.shape
        assert np.abs(ours.clip(-1, 1) - floats.clip(-1, 1)).mean() < 0.05
    assert rounded[0].max() == pytest.approx(task.graph(*example)[0].max(), abs=0.03)
    assert rounded[0].max() > 0.5
