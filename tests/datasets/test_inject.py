import numpy as np
import pytest

from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.detections import Detections
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.pipeline.params import Params
from dimspot.pipeline.stages import extract as extract_stage
from dimspot.pipeline.stages.inject import run

SHAPE = (120, 160)
REAL = {"labelled": True, "boxes": [[70, 50, 6, 5]], "classes": ["boat"]}


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def extract(rows, masks=False, deviation=30):
    """A data set of noise, with one frame for each (clip, index, other fields)."""
    folder, rng = layout.extracted("set"), np.random.default_rng(0)
    folder.mkdir(parents=True)
    frames = []
    with Shard(folder, "all") as shard:
        for clip, index, fields in rows:
            pixels = shard.put(rng.normal(5000, deviation, SHAPE).astype(np.uint16))
            mask = shard.put(Detections.from_boxes(fields["boxes"]).to_mask(SHAPE)) if masks else None
            frames.append(Frame(clip, clip, index, f"group-{clip}", pixels, mask=mask, **fields))
    write_index(folder, frames, sorted({name for frame in frames for name in frame.classes}))
    return Dataset(folder)


def inject(seed=0, **settings):
    blocks = {"datasets": {"set": {"source": "raw"}}, "inject": {"set": settings} if settings else {}}
    run(Params(seed=seed, **blocks), "set")
    dataset = Dataset(layout.dataset("set"))
    return dataset, [frame for frame in dataset.frames if frame.planted]


def test_without_an_entry_frames_are_only_referred_to():
    source = extract([("a", 0, REAL)], masks=True)
    dataset, planted = inject()
    assert not planted
    assert not list(dataset.folder.glob("*.shard"))
    assert np.array_equal(dataset.pixels(dataset.frames[0]), source.pixels(source.frames[0]))


def test_copies_keep_the_group_split_and_real_targets():
    source = extract([("a", 0, REAL | {"split": "val"})], masks=True)
    dataset, planted = inject(kind="points", copies=3, targets=2)
    background, real = source.pixels(source.frames[0]), source.mask(source.frames[0])
    assert len({frame.clip for frame in dataset.frames}) == 4
    assert len({frame.pixels.digest for frame in planted}) == 3
    assert dataset.classes == ("boat",)
    for frame in planted:
        assert (frame.group, frame.split, frame.classes) == ("group-a", "val", ["boat"] * 3)
        pixels, mask = dataset.pixels(frame), dataset.mask(frame)
        assert sorted(Detections.from_mask(mask).boxes.tolist()) == sorted(frame.boxes)
        assert np.array_equal(pixels[real], background[real])
        assert (pixels > background)[mask & ~real].all()
        assert frame.pixels.length < frame.base.length / 10


def test_trajectories_follow_frame_numbers_through_neighbours():
    numbers = [4, 5, 6, 14, 15, 16]
    extract([("a", index, {"sampled": index % 10 == 5}) for index in numbers])
    dataset, planted = inject(kind="movers", targets=1, speed=5)
    assert dataset.classes == ("target",)
    assert [frame.sampled for frame in planted] == [False, True, False] * 2
    assert all(frame.labelled and frame.mask for frame in planted)
    centres = np.vstack([frame.truth.centres for frame in planted])
    assert np.hypot(*np.diff(centres, axis=0).T) == pytest.approx(5 * np.diff(numbers), abs=1.2)


def test_an_unlabelled_frame_among_labelled_ones_is_only_a_neighbour():
    extract([("a", 0, REAL), ("a", 1, {})])
    dataset, (known, unknown) = inject(kind="debris", targets=1)
    assert (known.labelled, known.sampled, unknown.labelled, unknown.sampled) == (True, True, False, False)
    assert not np.array_equal(dataset.pixels(unknown), dataset.pixels(dataset.frames[1]))


def test_box_labels_get_no_half_true_mask_and_classes_keep_their_spelling():
    extract([("a", 0, REAL | {"classes": ["Bird"]}), ("b", 0, {"labelled": True})])
    dataset, planted = inject(kind="flyers", targets=3, size=12)
    assert dataset.classes == ("Bird", "drone")
    assert [(len(frame.boxes), frame.mask) for frame in planted] == [(4, None), (3, None)]


def test_stills_share_shards_and_the_seed_fixes_every_byte():
    extract([(f"still{number}", 0, {}) for number in range(70)])

    def files(seed):
        return {path.name: path.read_bytes() for path in inject(seed, kind="movers")[0].folder.iterdir()}

    first = files(0)
    assert sum(name.endswith(".shard") for name in first) == 2
    assert first == files(0) != files(1)


def test_planting_nothing_is_an_error_that_keeps_the_old_data_set():
    extract([("a", 0, {})], deviation=0)
    before = inject()[0].hash
    with pytest.raises(DimspotError, match=r"No target could be planted.*inject\.set"):
        inject(kind="points")
    assert Dataset(layout.dataset("set")).hash == before


@pytest.mark.parametrize(("kind", "gap"), [("float32", np.nan), ("float32", -3.4e38), ("int16", -9999)])
def test_targets_keep_clear_of_missing_and_ignored_pixels_and_take_no_scale_from_them(tmp_path, kind, gap):
    (tmp_path / "raw").mkdir()
    for seed in range(6):
        pixels = np.random.default_rng(seed).normal(5000, 30, SHAPE).astype(kind)
        pixels[:, :40] = gap
        np.save(tmp_path / "raw" / f"{seed}.npy", pixels)
    params = Params(datasets={"set": {"source": "raw", "ignore": "0,0,160,40"}})
    extract_stage.run(params, "set")
    dataset, planted = inject(kind="points", targets=[4, 4], scr=[8, 8])
    corners = np.vstack([frame.truth.boxes[:, :2] for frame in planted])
    assert len(corners) >= 5
    assert corners.min() >= 40
    for frame in planted:
        pixels = dataset.pixels(frame)
        np.testing.assert_array_equal(pixels[:, :40], np.full((120, 40), gap, kind))
        assert dataset.ignored(frame).sum() == 160 * 40
        assert not frame.boxes or 5150 < pixels[:, 40:].max() < 5600


def test_peaks_are_in_the_noise_from_frame_to_frame_even_where_frames_repeat():
    folder, rng = layout.extracted("set"), np.random.default_rng(0)
    folder.mkdir(parents=True)
    backgrounds = (rng.normal(5000, 300, SHAPE) + rng.normal(0, 30, (3, *SHAPE))).astype(np.uint16)
    backgrounds = backgrounds[[0, 1, 1, 1, 2]]
    with Shard(folder, "all") as shard:
        frames = [Frame("a", "a", at, "a", shard.put(pixels)) for at, pixels in enumerate(backgrounds)]
    write_index(folder, frames, [])
    dataset, planted = inject(kind="movers", targets=1, peak=4, sigma=2.5)
    peaks = [(dataset.pixels(frame) - backgrounds[frame.index]).max() for frame in planted]
    assert peaks == pytest.approx([4 * 30] * 5, rel=0.06)
