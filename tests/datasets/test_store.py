import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from hypothesis.strategies import sampled_from

from dimspot.datasets import codec
from dimspot.datasets.content import Content, signature
from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.datasets.subset import subsets
from dimspot.errors import DimspotError

TYPES = sampled_from(["bool", "uint8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64"])
TARGET = {"labelled": True, "boxes": [[1.0, 2.0, 2.0, 1.0]], "classes": ["dot"]}


def stored(folder, *frames):
    """Each frame is (clip, index, fields), and its pixels all equal its index."""
    with Shard(folder, "all") as shard:
        lines = []
        for clip, index, fields in frames:
            blob = shard.put(np.full((4, 6), index, np.uint8))
            base = blob if "#" in clip else None
            lines.append(Frame(clip, clip, index, clip.partition("#")[0], blob, base=base, **fields))
    write_index(folder, lines, ["dot"])
    return Dataset(folder)


@given(arrays.arrays(TYPES, arrays.array_shapes(min_dims=2, max_dims=3)))
def test_the_codec_loses_no_bit(array):
    for view in (array, array[::-1, 1:] if array.shape[1] > 1 else array):
        back = codec.decode(codec.encode(view), view.shape, view.dtype.name)
        assert (back.shape, back.dtype, back.tobytes()) == (view.shape, view.dtype, view.tobytes())


def test_a_window_is_mirrored_at_the_ends_of_a_clip(tmp_path):
    dataset = stored(tmp_path, *(("a", index, {}) for index in range(3)), ("b", 7, {}))
    windows = [[pixels.max() for pixels in dataset.window(frame, 1, 1)] for frame in dataset.frames]
    assert windows == [[1, 0, 1], [0, 1, 2], [1, 2, 1], [7, 7, 7]]


def test_damage_and_newer_formats_are_named(tmp_path):
    dataset = stored(tmp_path, ("a", 0, {}))
    (shard,) = tmp_path.glob("*.shard")
    shard.write_bytes(shard.read_bytes()[:-4] + b"junk")
    with pytest.raises(DimspotError, match=f"is damaged.*`dvc checkout --force {tmp_path}`"):
        dataset.pixels(dataset.frames[0])
    (tmp_path / "dataset.json").write_text('{"format": 99}')
    with pytest.raises(DimspotError, match="newer dimspot"):
        Dataset(tmp_path)


def test_a_subset_has_only_its_own_sampled_and_labelled_frames(tmp_path):
    neighbour = TARGET | {"sampled": False}
    frames = [("a", 0, TARGET), ("a", 1, neighbour), ("a", 5, {}), ("b", 3, TARGET), ("c", 0, TARGET)]
    parts = subsets(stored(tmp_path, *frames), {"a": "train", "b": "val", "c": "unused"})
    assert [[frame.index for frame in part.frames] for part in parts.values()] == [[0], [3], []]
    assert parts["train"].hash != parts["val"].hash
    assert parts["train"].frame_size == (4, 6)
    assert np.argwhere(parts["train"].sample(0).mask).tolist() == [[2, 1], [2, 2]]


def test_planted_targets_are_scored_only_where_there_are_no_real_ones(tmp_path):
    frames = [(clip, 0, {} if clip == "c" else TARGET) for clip in ("a", "a#1", "b", "b#1", "c", "c#1")]
    parts = subsets(stored(tmp_path, *frames), {"a": "train", "b": "val", "c": "test"})
    assert [[frame.clip for frame in part.frames] for part in parts.values()] == [
        ["a", "a#1"],
        ["b"],
        ["c#1"],
    ]


@pytest.mark.parametrize(
    ("reach", "runs"),
    [(0, [[0], [2, 3], [9]]), (1, [[0, 1, 2, 3, 4], [8, 9]]), (2, [[0, 1, 2, 3, 4, 5], [8, 9]])],
)
def test_streams_hold_each_needed_frame_once_with_its_time(tmp_path, monkeypatch, reach, runs):
    scored = [0, 2, 3, 9]
    numbers = [*range(7), 8, 9, 11]
    dataset = stored(
        tmp_path, *(("a", n, {**TARGET, "sampled": n in scored, "time": n / 2}) for n in numbers)
    )
    decoded, decode = [], dataset.pixels
    monkeypatch.setattr(dataset, "pixels", lambda frame: decoded.append(frame.index) or decode(frame))
    streams = subsets(dataset, {"a": "val"})["val"].streams(reach, 0)
    read = [(list(stream.frames), list(stream.samples)) for stream in streams]
    assert [[(f.pixels[0, 0], f.time, f.context) for f in frames] for frames, _ in read] == [
        [(n, n / 2, n not in scored) for n in run] for run in runs
    ]
    assert [(s.frame.index, s.window[0][0, 0]) for _, samples in read for s in samples] == [
        (n, n) for n in scored
    ]
    assert decoded == [n for run in runs for n in run]


def test_a_data_set_of_format_1_opens_and_is_known_by_its_pixels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (50, 50), np.uint8)
    with Shard(tmp_path, "all") as shard:
        line = {"source": "a.png", "clip": "a", "index": 0, "group": "a", "pixels": shard.put(pixels)}
    (tmp_path / "frames.jsonl").write_text(json.dumps(line | {"mask": None, "base": None, "finite": True}))
    (tmp_path / "dataset.json").write_text('{"format": 1, "classes": []}')
    assert Dataset(tmp_path).contents == {"a": Content.of([signature(pixels)])}
