import json
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dimspot.datasets import extract as module
from dimspot.datasets.outside import files_outside
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import Subset
from dimspot.detections import Detections
from dimspot.errors import DimspotError
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "raw").mkdir()
    return tmp_path / "raw"


def extract(raw, **settings):
    module.extract(DatasetSettings(source=raw, **settings), raw.parent / "out")
    return Dataset(raw.parent / "out")


def files(dataset):
    return {file.name: file.read_bytes() for file in dataset.folder.iterdir()}


def picture(index, shape=(32, 48)):
    """A target 200 counts above a background of 7000, in the column of the frame's number."""
    pixels = np.full(shape, 7000, np.uint16)
    pixels[5, index % shape[1]] += 200
    return pixels


def film(path, count, rows=None, shape=(32, 48)):
    with VideoWriter(path, 25, lossless=True) as video:
        for index in range(count):
            video.write(picture(index, shape))
    if rows is not None:
        path.with_suffix(".csv").write_text("\n".join(["frame,x,y,w,h,class", *rows]))


@pytest.mark.parametrize("cores", [1, 4])
def test_labels_stay_with_their_frames_and_16_bits_survive(raw, monkeypatch, cores):
    monkeypatch.setattr(module, "cores", lambda: cores)
    film(raw / "a.mkv", 35, [f"{index},{index},5,1,1,bird" for index in range(25)])
    dataset = extract(raw)
    assert dataset.classes == ("bird",)
    assert [(frame.index, frame.labelled, frame.boxes) for frame in dataset.frames] == [
        *((index, True, [[index, 5, 1, 1]]) for index in (0, 10, 20)),
        (30, True, []),
    ]
    for frame in dataset.frames:
        assert_array_equal(dataset.pixels(frame), picture(frame.index), strict=True)


def test_neighbours_are_kept_but_not_sampled(raw):
    film(raw / "a.mkv", 13)
    frames = extract(raw, step=5, neighbours=1).frames
    assert [frame.index for frame in frames] == [0, 1, 4, 5, 6, 9, 10, 11]
    assert [frame.index for frame in frames if frame.sampled] == [0, 5, 10]
    assert not any(frame.labelled for frame in frames)


def test_the_step_counts_among_labelled_frames(raw):
    for index in range(150):
        write_image(raw / "images" / f"{index}.png", picture(index))
    for index in (3, 20, 64, 100, 149):
        write_image(raw / "masks" / f"{index}.png", picture(index) > 7000)
    dataset = extract(raw, sequences=True, step=2, neighbours=1)
    assert [frame.index for frame in dataset.frames] == [2, 3, 4, 63, 64, 65, 148, 149]
    assert [frame.index for frame in dataset.frames if frame.labelled] == [3, 64, 149]
    frame = dataset.frames[4]
    assert (frame.source, frame.boxes) == ("images/64.png", [[16, 5, 1, 1]])
    assert_array_equal(dataset.mask(frame), dataset.pixels(frame) > 7000)


def test_tiles_cover_the_frame_and_share_out_its_boxes(raw):
    film(raw / "a.mkv", 1, ["0,30,2,4,3,bird", "0,80,35,20,20,bird"], shape=(40, 90))
    dataset = extract(raw, tile=32)
    assert [(frame.group, frame.shape, frame.boxes) for frame in dataset.frames] == [
        ("a.mkv#x0y0", [40, 32], [[30, 2, 2, 3]]),
        ("a.mkv#x32y0", [40, 32], [[0, 2, 2, 3]]),
        ("a.mkv#x64y0", [40, 26], [[16, 35, 10, 5]]),
    ]
    assert_array_equal(np.hstack([dataset.pixels(frame) for frame in dataset.frames]), picture(0, (40, 90)))


def test_given_groups_and_splits_are_stored_and_outlast_tiling(raw):
    film(raw / "a.mkv", 1, [], shape=(32, 64))
    (raw / "list.csv").write_text("clip,group,split\na,hill,test\n")
    frames = extract(raw, clips="list.csv", tile=32).frames
    assert [(frame.group, frame.split) for frame in frames] == [("hill", "test")] * 2


def test_a_box_that_misses_a_smaller_skipped_image_is_found(raw):
    for index in range(3):
        write_image(raw / "a" / f"{index}.png", picture(index, (16, 20) if index == 1 else (32, 48)))
    (raw / "a.csv").write_text("frame,x,y,w,h,class\n0,30,1,2,2,bird\n1,30,1,2,2,bird\n")
    with pytest.raises(DimspotError, match=r"in frame 1 of a.*covers none of the 20 x 16 pixels"):
        extract(raw, sequences=True, step=2)


def test_a_new_still_changes_few_shards_and_cores_change_nothing(raw, monkeypatch):
    for index in range(1, 400):
        write_image(raw / f"{index}.png", picture(index, (8, 8)))
    before = files(extract(raw))
    assert 4 < len(before) < 20
    monkeypatch.setattr(module, "cores", lambda: 64)
    assert files(extract(raw)) == before
    write_image(raw / "0.png", picture(0, (8, 8)))
    after = files(extract(raw))
    assert sum(before.get(name) != data for name, data in after.items() if name.endswith(".shard")) == 1
    assert str(raw).encode() not in after["frames.jsonl"]


def test_all_faults_are_reported_together_and_the_old_data_set_stays(raw):
    film(raw / "good.mkv", 3, ["0,1,1,2,2,bird"])
    before = files(dataset := extract(raw))
    film(raw / "cut.mkv", 40, ["39,1,1,2,2,bird"])
    (raw / "cut.mkv").write_bytes((raw / "cut.mkv").read_bytes()[:-600])
    film(raw / "short.mkv", 3, ["3,1,1,2,2,bird"])
    film(raw / "outside.mkv", 3, ["0,48,1,2,2,bird"])
    film(raw / "typo.mkv", 3, ["0,one,1,2,2,bird"])
    write_image(raw / "masks" / "good" / "000000.png", np.ones((9, 7), bool))
    (raw / "broken.png").write_text("not an image")
    with pytest.raises(DimspotError) as caught:
        extract(raw)
    expected = [
        "cut.mkv: is truncated",
        "short.csv: labels frame 3, but short.mkv has only frames 0 to 2",
        "outside.csv: in frame 0 of outside.mkv, the box 48,1,2,2",
        "typo.csv, line 2",
        "000000.png: is a mask of 7 x 9",
        "broken.png: cannot be read",
    ]
    assert [text for text in expected if text not in str(caught.value)] == []
    assert len(str(caught.value).splitlines()) == 1 + len(expected)
    assert files(dataset) == before


def test_faults_are_found_in_the_labels_of_frames_that_the_step_leaves_out(raw):
    film(raw / "a.mkv", 5, ["3,100,1,2,2,bird"])
    write_image(raw / "masks" / "a" / "000002.png", np.ones((9, 7), bool))
    with pytest.raises(DimspotError, match=r"000002\.png: is a mask of 7 x 9.*\n.*in frame 3 of a\.mkv"):
        extract(raw)


@pytest.mark.parametrize("step", [2, 100])
def test_skipped_images_of_a_sequence_are_checked_at_their_own_size(raw, step):
    for index in range(70):
        shape = (16, 20) if index == 3 else (32, 48)
        write_image(raw / "images" / f"{index}.png", picture(index, shape))
        write_image(raw / "masks" / f"{index}.png", picture(index, shape) > 7000)
    assert extract(raw, sequences=True, step=step).frames
    for index in (5, 67):
        write_image(raw / "masks" / f"{index}.png", np.ones((9, 7), bool))
    with pytest.raises(DimspotError, match=r":\n.*5\.png: is a mask of 7 x 9.*\n.*67\.png: is a mask.*$"):
        extract(raw, sequences=True, step=step)


def test_what_is_read_outside_the_source_is_listed(raw):
    write_image(raw.parent / "elsewhere" / "a.png", picture(0))
    write_image(raw / "b.png", picture(1))
    for mask in (raw / "road.png", raw.parent / "clock.png"):
        write_image(mask, picture(9) > 7000)
    (raw / "linked").symlink_to(raw.parent / "elsewhere")
    (raw.parent / "raw-clips.csv").write_text("clip,group\na,hill\n")
    ignore = ["road.png", "../clock.png", "0,0,1,1"]
    assert [frame.group for frame in extract(raw, ignore=ignore).frames] == ["b.png", "hill"]
    outside = {raw / "linked" / "a.png", raw.parent / "raw-clips.csv", raw / "../clock.png"}
    assert set(files_outside(DatasetSettings(source=raw, ignore=ignore))) == outside


@pytest.mark.parametrize("ignore", ["road.png", "0,0,10,32", [0, 0, 10, 32], [[0, 0, 10, 9], "0,9,10,23"]])
def test_nothing_in_an_ignored_region_is_a_target(raw, ignore):
    road = np.indices((32, 48))[1] < 10
    if ignore == "road.png":
        write_image(raw / ignore, road)
    mask = Detections.from_boxes([[6, 3, 5, 2], [20, 3, 2, 2]]).to_mask(road.shape)
    write_image(raw / "images" / "a.png", picture(0))
    write_image(raw / "masks" / "a.png", mask)
    dataset = extract(raw, ignore=ignore)
    (sample,) = Subset(dataset, dataset.frames).samples()
    assert (sample.truth.boxes.tolist(), sample.mask.sum()) == ([[20, 3, 2, 2]], 4)
    assert_array_equal(sample.ignored, road)


def test_an_ignore_mask_of_another_size_names_the_footage_once(raw):
    film(raw / "a.mkv", 25)
    write_image(raw / "road.png", np.eye(5, dtype=bool))
    with pytest.raises(DimspotError, match=r":\n.*a\.mkv: the ignore mask .*road\.png is 5 x 5.*$"):
        extract(raw, ignore="road.png")


def test_crowds_are_stored_apart_from_targets_and_follow_their_tiles(raw):
    write_image(raw / "a.png", picture(0, (32, 64)))
    boxes = [{"bbox": [1, 1, 2, 2], "iscrowd": 0}, {"bbox": [40, 4, 10, 10], "iscrowd": 1}]
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "bird"}],
        "annotations": [
            {"id": at, "image_id": 1, "category_id": 1, **box} for at, box in enumerate(boxes, 1)
        ],
    }
    (raw / "coco.json").write_text(json.dumps(coco))
    dataset = extract(raw, tile=32)
    left, right = Subset(dataset, dataset.frames).samples()
    assert (len(left.truth), len(left.crowds), len(right.truth)) == (1, 0, 0)
    assert (right.crowds.boxes.tolist(), right.crowds.classes.tolist()) == ([[8, 4, 10, 10]], ["bird"])


def test_stored_frames_keep_their_times(raw):
    film(raw / "a.mkv", 25)
    assert [frame.time for frame in extract(raw).frames] == pytest.approx([0, 0.4, 0.8])


def test_a_missing_or_empty_source_is_named(raw):
    with pytest.raises(DimspotError, match="raw: holds no images or videos"):
        extract(raw)
    with pytest.raises(DimspotError, match="nowhere: there is no such folder"):
        extract(raw / "nowhere")


def test_a_frame_is_flat_if_its_known_pixels_are_equal(raw):
    for name, pixels in {"a": [[1, 1, 1]], "b": [[1, np.nan, 1]], "c": [[1, 2, np.nan]]}.items():
        np.save(raw / f"{name}.npy", np.float32(pixels))
    assert [frame.flat for frame in extract(raw).frames] == [True, True, False]


def test_a_video_is_never_held_in_memory(raw, monkeypatch):
    monkeypatch.setattr(module, "cores", lambda: 2)
    film(raw / "a.mkv", 200, shape=(256, 256))
    tracemalloc.start()
    try:
        assert len(extract(raw, step=1).frames) == 200
        assert tracemalloc.get_traced_memory()[1] < 50 * picture(0, (256, 256)).nbytes
    finally:
        tracemalloc.stop()
