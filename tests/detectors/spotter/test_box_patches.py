import numpy as np
import pytest

from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.datasets.subset import Subset
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.spotter import box_patches, defects
from dimspot.detectors.spotter.box_patches import BoxPatches
from dimspot.detectors.spotter.cutouts import cut_out, paste
from dimspot.detectors.spotter.loss import IGNORED

INPUTS = Inputs(before=1, after=1, normaliser="local")
BOX = np.array([40.0, 42, 16, 12])


def window(side=96, height=100):
    """A bar of 8 by 4 pixels in the middle of `BOX`, which moves right by 3 pixels a frame."""
    frames = np.zeros((3, side, side)) + np.linspace(40, 80, side).round()[:, None]
    for step, frame in zip((-3, 0, 3), frames, strict=True):
        frame[46:50, 44 + step : 52 + step] += height
    return frames.astype(np.uint8)


def patches_of(folder, frames, name="drone", sources=None, share=1, **labels):
    folder.mkdir(exist_ok=True)
    labels = {"labelled": True, "boxes": [BOX.tolist()], "classes": [name]} | labels
    with Shard(folder, "clip") as shard:
        stored = [Frame("a", "a", at, "a", shard.put(frame), **labels) for at, frame in enumerate(frames)]
    write_index(folder, stored, [name])
    dataset, sources = Dataset(folder), {} if sources is None else sources
    options = {"classes": ["bird", "drone"], "inputs": INPUTS, "shape": (96, 96), "seed": 0, "room": 2**20}
    patches = BoxPatches(Subset(dataset, dataset.frames[1:2]), sources=sources, **options)
    sources[patches] = share
    return patches


@pytest.fixture
def faultless(monkeypatch):
    for name in ("add_wisp", "degrade", "misalign"):
        monkeypatch.setattr(box_patches, name, lambda levels, rng: None)


@pytest.mark.parametrize("convert", [np.uint8, lambda frames: frames * np.uint16(37) + np.uint16(9000)])
def test_an_unaltered_patch_is_what_detection_sees(tmp_path, monkeypatch, faultless, convert):
    for name in ("ZOOMED", "PASTED", "SWARMS", "STILL", "INVERTED", "CUT_SHORT"):
        monkeypatch.setattr(box_patches, name, 0)
    monkeypatch.setattr(box_patches, "GAIN", (1, 1))
    frames = convert(window())
    seen = INPUTS.of_frames(frames)
    views = [view[..., order] for view in (seen, seen[:, ::-1]) for order in ([0, 1, 2], [0, 2, 1])]
    image, boxes = patches_of(tmp_path, frames)[0]
    assert min(np.abs(image[..., :3] - view).max() for view in views) < 0.002 * seen.max()
    assert boxes.tolist() == [[*BOX, 1]]


def test_targets_come_at_every_size_polarity_and_edge_and_nothing_else_does(tmp_path, faultless):
    patches, sides, signs, at_edges = patches_of(tmp_path, window()), [], [], 0
    for image, boxes in map(patches.__getitem__, range(150)):
        own, unboxed = image[..., 0], image[..., 0] * (image[..., -1] != IGNORED)
        for x, y, w, h, _ in boxes.round().astype(int):
            inside = own[y : y + h, x : x + w]
            assert np.abs(inside).max() > 1
            sides.append(w), signs.append(inside.flat[np.abs(inside).argmax()] > 0)
            at_edges += min(x, y) == 0
            unboxed[max(y - 1, 0) : y + h + 1, max(x - 1, 0) : x + w + 1] = 0
        assert np.abs(unboxed).max() < max(0.4 * np.abs(own).max(), 3)
    assert min(sides) < 10
    assert max(sides) > 40
    assert 0.25 < np.mean(signs) < 0.75
    assert at_edges > 20


def test_a_companions_targets_are_pasted_into_the_main_scenes(tmp_path):
    sources = {}
    main = patches_of(tmp_path / "main", window(), "drone", sources, 0.5)
    patches_of(tmp_path / "other", window(), "bird", sources, 0.5)
    assert {label for number in range(10) for label in main[number][1][:, 4]} == {0, 1}
    np.testing.assert_array_equal(main[3][0], main[3][0])


def test_a_crowd_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(box_patches, "ZOOMED", 0)
    image, _ = patches_of(tmp_path, window(), crowd_boxes=[[0, 0, 96, 20]], crowd_classes=["drone"])[0]
    assert (image[:20, :64, -1] == IGNORED).all()
    assert not image[20:, :, -1].any()


def test_a_cutout_knows_its_extent_and_speed_and_takes_another():
    cutout = cut_out(np.dstack(window()[[1, 0, 2]]), BOX)
    assert (cutout.extent.tolist(), cutout.velocity.tolist()) == ([8, 4], [3, 0])
    levels = np.zeros((3, 64, 64), np.float32)
    assert paste(levels, cutout, np.array([30, 20]), 0.5, np.array([-2, 5]), np.random.default_rng(0))
    centres = [
        [(plane * axis).sum() / plane.sum() for axis in np.indices((64, 64))[::-1]] for plane in levels
    ]
    np.testing.assert_allclose(centres, [[30, 20], [32, 15], [28, 25]], atol=0.3)


def test_clutter_is_neither_cut_out_nor_hidden_behind_a_hovering_speck():
    rng, clean = np.random.default_rng(0), np.dstack(window()[[1, 0, 2]])
    rough = rng.normal(0, 40, (96, 96)).astype(np.float32)
    assert cut_out(clean + rough[..., None], BOX) is None
    levels, cutout = np.array([rough] * 3), cut_out(clean, BOX)
    assert not paste(levels, cutout, np.array([30, 20]), 1, np.zeros(2), rng)
    assert paste(levels, cutout, np.array([30, 20]), 1, np.array([3, 0]), rng)


def test_a_stuck_pixel_moves_against_the_scene_as_the_camera_pans(monkeypatch):
    monkeypatch.setattr(defects, "MOST_STUCK", 1)
    levels = np.zeros((3, 64, 64), np.float32)
    defects._add_stuck_pixels(levels, np.array([[0, 0], [-2, 0], [2, 0]]), np.random.default_rng(1))
    assert levels[0].any()
    np.testing.assert_array_equal(levels[1:], [np.roll(levels[0], shift, axis=1) for shift in (-2, 2)])
