"""From files to splits: footage and its copies stay on one side, whatever they are called."""

import shutil
from collections import Counter

import cv2
import numpy as np
import pytest

from dimspot.datasets.checks import validate
from dimspot.datasets.extract import extract
from dimspot.datasets.settings import DatasetSettings, SplitSettings
from dimspot.datasets.split import read_splits, update_splits
from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import open_subsets
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter

WIDTH, HEIGHT = 96, 64


@pytest.fixture(autouse=True)
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw").mkdir()
    return tmp_path / "raw"


def flight(seed, scene=None, frames=4, pan=0):
    """Each frame and its target's corner. `scene` chooses the clouds, and `seed` the path and the noise."""
    coarse = np.random.default_rng(seed if scene is None else scene).uniform(40, 180, (8, 40))
    clouds = cv2.resize(coarse, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)
    rng = np.random.default_rng([seed, 1])
    x, y = rng.integers(2, 56, 2).tolist()
    for index in range(frames):
        pixels = rng.normal(clouds[:, pan * index :][:, :WIDTH], 1).astype(np.uint8)
        pixels[y : y + 3, x + index : x + index + 3] = 250
        yield pixels, (x + index, y)


def flipped(frames):
    return ((np.fliplr(pixels).copy(), (WIDTH - 3 - x, y)) for pixels, (x, y) in frames)


def film(path, frames, lossless=True):
    rows = ["frame,x,y,w,h,class"]
    with VideoWriter(path, 25, lossless=lossless) as video:
        for index, (pixels, (x, y)) in enumerate(frames):
            video.write(pixels)
            rows.append(f"{index},{x},{y},3,3,bird")
    path.with_suffix(".csv").write_text("\n".join(rows))


def photo(path, pixels, corner):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), pixels)
    path.with_suffix(".csv").write_text("frame,x,y,w,h,class\n0,{},{},3,3,bird".format(*corner))


def films(raw, count, **keywords):
    for seed in range(count):
        film(raw / f"{seed}.mkv", flight(seed, **keywords))


def move(raw, old, new):
    (raw / f"{new}").parent.mkdir(exist_ok=True)
    for suffix in (".mkv", ".csv"):
        (raw / f"{old}{suffix}").rename(raw / f"{new}{suffix}")


def split(name="x", seed=0, **settings):
    extract(DatasetSettings(source="raw", **settings), layout.dataset(name))
    update_splits(Dataset(layout.dataset(name)), layout.splits(name), SplitSettings(), seed)
    return read_splits(layout.splits(name))


def first(splits, where):
    return next(int(name.removesuffix(".mkv")) for name in splits if splits[name] == where)


def test_moved_and_renamed_clips_keep_their_splits(raw):
    films(raw, 12)
    before = split()
    for seed in range(12):
        move(raw, seed, f"may/take-{11 - seed}")
    after = split(seed=5)
    assert [after[f"may/take-{11 - seed}.mkv"] for seed in range(12)] == list(before.values())


def test_clips_that_swap_names_swap_splits(raw):
    films(raw, 8)
    before = split()
    trained, scored = first(before, "train"), first(before, "val")
    for old, new in [(trained, "spare"), (scored, trained), ("spare", scored)]:
        move(raw, old, new)
    assert split() == before | {f"{trained}.mkv": "val", f"{scored}.mkv": "train"} == split()


def test_footage_that_was_removed_comes_back_to_its_split_even_as_a_copy(raw):
    films(raw, 8)
    before = split()
    shutil.rmtree(raw)
    raw.mkdir()
    for seed in range(8):
        film(raw / f"{seed}.mkv", flight(100 + seed))
    split()
    for seed in range(8):
        film(raw / f"back-{seed}.mp4", flipped(flight(seed)), lossless=False)
    after = split(seed=3)
    assert [after[f"back-{seed}.mp4"] for seed in range(8)] == list(before.values())


@pytest.mark.parametrize("as_copy", [False, True])
def test_a_group_that_takes_in_a_training_clip_is_scored_no_more(raw, as_copy, capsys):
    films(raw, 8)
    table = "clip,group\n" + "".join(f"{seed},g{seed}\n" for seed in range(8))
    (raw / "clips.csv").write_text(table)
    before = split()
    trained, scored = (next(name for name in before if before[name] == where) for where in ("train", "val"))
    if as_copy:
        film(raw / "copy.mp4", flight(int(trained[1:])), lossless=False)
    (raw / "clips.csv").write_text(f"{table}copy,{scored}\n" if as_copy else table.replace(trained, scored))
    assert split() == before | {scored: "train"}
    assert f"{scored} from val to train" in capsys.readouterr().err


def test_an_edited_row_stands_and_a_model_is_not_scored_on_what_it_moved(raw):
    films(raw, 8)
    before = split()
    record, name = open_subsets("x")["train"].content(), f"{first(before, 'train')}.mkv"
    path = layout.splits("x")
    path.write_text(path.read_text().replace(f"{name},train", f"{name},val"))
    assert split() == before | {name: "val"}
    kept = (val := open_subsets("x")["val"]).unseen(record, None)
    assert {f.group for f in kept.frames} == {n for n in before if before[n] == "val"}
    assert len(kept) == len(val) - 1


def test_stills_of_skipped_frames_join_their_video(raw):
    films(raw, 6, frames=8, pan=24)
    before = split()
    for seed in range(6):
        photo(raw / f"still-{seed}.jpg", *list(flight(seed, frames=8, pan=24))[6])
    after = split(seed=1)
    assert [after[f"still-{seed}.jpg"] for seed in range(6)] == list(before.values())


def test_the_stills_of_each_video_stay_together_and_one_video_is_refused(raw):
    for seed in range(5):
        for index, frame in enumerate(flight(seed, frames=12 if seed == 0 else 3)):
            photo(raw / f"{seed}-{index}.png", *frame)
        if seed == 0:
            with pytest.raises(DimspotError, match=r"groups with targets: 1\..*the stills of one video"):
                split()
    splits = split()
    assert len({(name[0], where) for name, where in splits.items()}) == 5
    assert splits["0-0.png"] == "train"


def test_roboflow_copies_stay_together_even_where_they_look_different(raw):
    for seed in range(24):
        photo(raw / f"p{seed // 3}_jpg.rf.{seed:032x}.jpg", *next(flight(seed)))
    assert len({(name[:2], where) for name, where in split().items()}) == 8


def test_a_fixed_camera_is_split_by_clip_but_copies_stay_together(raw, capsys):
    films(raw, 12, scene=7)
    for seed in range(12):
        film(raw / f"copy-{seed}.mp4", flipped(flight(seed, scene=7)), lossless=False)
    splits = split(step=1)
    assert Counter(splits.values()) == {"train": 16, "val": 4, "test": 4}
    assert all(splits[f"{seed}.mkv"] == splits[f"copy-{seed}.mp4"] for seed in range(12))
    assert "show one scene, as from a fixed camera" in " ".join(capsys.readouterr().err.split())
    parts = open_subsets("x")
    assert parts["val"].unseen(parts["train"].content()) == parts["val"]
    assert not parts["val"].unseen(parts["val"].content())


def test_a_fixed_camera_with_a_few_other_clips_still_reaches_every_split(raw):
    films(raw, 14, scene=7)
    for seed in range(2):
        film(raw / f"other-{seed}.mkv", flight(50 + seed))
    assert Counter(split().values()) == {"train": 10, "val": 3, "test": 3}


def test_a_published_split_stays_is_scored_in_full_and_has_its_near_copies_counted(raw):
    for seed in range(8):
        photo(raw / "train" / f"{seed}.png", *next(flight(seed)))
    photo(raw / "test" / "again.png", *next(flight(20, scene=3)))
    photo(raw / "test" / "new.png", *next(flight(21)))
    rows = [f"{seed},train" for seed in range(8)]
    (raw / "clips.csv").write_text("\n".join(["clip,split", *rows, "again,test", "new,test"]))
    layout.splits("x").parent.mkdir(parents=True)
    layout.splits("x").write_text("group,split\ntrain/3.png,train\n")
    splits, parts = split(), open_subsets("x")
    assert len(parts["test"].unseen(parts["train"].content())) == 2
    assert validate(parts["test"].dataset, splits)["near_copies"] == {
        "val": {"frames": 0, "example": None},
        "test": {"frames": 1, "example": ["test/again.png", "train/3.png"]},
    }


def test_one_near_copy_does_not_make_its_whole_group_count_as_such(raw):
    films(raw, 4)
    film(raw / "copy.mp4", flight(0), lossless=False)
    (raw / "clips.csv").write_text("clip,group,split\n0,a,train\n1,b,val\n2,c,test\n3,c,test\ncopy,c,test")
    splits = split(step=1)
    copies = validate(Dataset(layout.dataset("x")), splits)["near_copies"]["test"]
    assert copies == {"frames": 4, "example": ["copy.mp4", "0.mkv"]}


def test_a_splits_file_from_before_the_history_keeps_its_rows_though_they_leak(raw):
    films(raw, 4)
    film(raw / "copy.mp4", flight(0), lossless=False)
    text = "group,split\n0.mkv,train\n1.mkv,train\n2.mkv,val\n3.mkv,test\ncopy.mp4,val\n"
    layout.splits("x").parent.mkdir(parents=True)
    layout.splits("x").write_text(text)
    assert split() == split()
    assert layout.splits("x").read_text() == text


def test_a_record_from_another_project_drops_copies_and_nothing_else(raw):
    films(raw, 6)
    theirs = split("theirs")
    record = open_subsets("theirs")["train"].content()
    shutil.rmtree(raw)
    raw.mkdir()
    for seed in range(6):
        film(raw / f"{seed}.mp4", flipped(flight(seed)), lossless=False)
    split("ours")
    kept = {f.group[0] for part in open_subsets("ours").values() for f in part.unseen(record).frames}
    assert kept == {name[0] for name in theirs if theirs[name] != "train"}


def test_frames_that_are_cut_into_other_tiles_are_still_known(raw):
    for seed in range(3):
        pixels = np.random.default_rng(seed).integers(0, 255, (128, 128), np.uint8)
        write_image(raw / "images" / f"{seed}.png", pixels)
        write_image(raw / "masks" / f"{seed}.png", (np.indices(pixels.shape) % 32 == 5).all(axis=0))
    split("small", tile=32)
    small = open_subsets("small")
    assert small["val"].unseen(small["train"].content()) == small["val"]
    for tile in (64, None):
        split(f"tile-{tile}", tile=tile)
        assert not open_subsets(f"tile-{tile}")["val"].unseen(small["train"].content())
