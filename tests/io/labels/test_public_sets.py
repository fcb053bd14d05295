"""The formats of public data sets, laid out as their makers publish them."""

import base64
import gc

import cv2
import numpy as np
import pytest

from dimspot.io.labels import ANY_CLASS, Ids, read_footage, read_labels

BOX = (10, 20, 4, 6)


def frames(name, count=3, first=1, suffix=".png"):
    return dict.fromkeys(f"{name}/{number}{suffix}" for number in range(first, first + count))


def kinds(source):
    return {each.clip.name: (each.clip.kind, each.split) for each in read_footage(source).clips}


def labelme(*shapes):
    shapes = [{"label": "bird", "shape_type": kind, "points": points} | more for kind, points, more in shapes]
    return {"shapes": shapes, "imagePath": "..\\old.png", "imageHeight": 50, "imageWidth": 100}


PATCH = base64.b64encode(cv2.imencode(".png", np.ones((6, 4), np.uint8))[1]).decode()


@pytest.mark.parametrize(
    ("shapes", "box"),
    [
        ([("rectangle", [[14, 20], [10, 26]], {})], BOX),
        ([(None, [[10, 20], [14, 20], [14, 26]], {})], BOX),
        ([("circle", [[12, 22], [15, 26]], {})], (7, 17, 10, 10)),
        ([("point", [[11.5, 21.5]], {})], (10, 20, 3, 3)),
        ([("line", [[10, 20.5], [30, 20.5]], {})], (10, 20, 20, 1)),
        ([("mask", [[10, 20], [13, 25]], {"mask": PATCH})], BOX),
        (
            [("polygon", [[x, y], [x + 1, y], [x, y + 1]], {"group_id": 0}) for x, y in [(10, 20), (13, 25)]],
            BOX,
        ),
        ([("rectangle", [[10, 20], [14, 26]], {}), ("point", [[5, 5]], {"label": "__ignore__"})], BOX),
    ],
)
def test_labelme(folder, labelled, shapes, box):
    source = folder(
        dict.fromkeys(["a.png", "b.png", "c.png"]) | {"a.json": labelme(*shapes), "b.json": labelme()}
    )
    assert labelled(source) == {("a.png", 0): [("bird", *box)], ("b.png", 0): []}


def test_anti_uav_frames_with_the_target_absent_or_unboxed(folder, labelled):
    labels = {"exist": [1, 0, 0, 1], "gt_rect": [BOX, [], [0, 0, 0, 0], [0, 0, 0, 0]]}
    source = folder(frames("val/one", 4) | {"val/one/IR_label.json": labels})
    assert labelled(source) == {("val/one", 0): [("target", *BOX)], ("val/one", 1): [], ("val/one", 2): []}
    assert kinds(source) == {"val/one": ("sequence", "val")}


@pytest.mark.parametrize("names", [("IR", "RGB", "_label"), ("infrared", "visible", "")])
def test_anti_uav_videos_of_two_cameras(folder, labelled, names):
    *cameras, ending = names
    files, expected = {}, {}
    for x, name in enumerate(f"{flight}/{camera}" for flight in "ab" for camera in cameras):
        files |= {f"{name}.mp4": None, f"{name}{ending}.json": {"exist": [1], "gt_rect": [[x, 2, 3, 4]]}}
        expected[f"{name}.mp4", 0] = [("target", x, 2, 3, 4)]
    assert labelled(folder(files)) == expected


def test_daub_lists_name_another_machines_paths(folder, labelled):
    lists = {
        "coco_train_DAUB.txt": "/home/a b/DAUB/images/train/data5/0.png 10,20,14,26,0 1,2,4,6,0\n"
        "/home/a b/DAUB/images/train/data5/1.png\n",
        "val.txt": "D:\\DAUB\\images\\test\\data6\\1.png 10,20,14,26,0",
    }
    source = folder(frames("images/train/data5", 2, 0) | frames("images/test/data6", 2, 0) | lists)
    assert labelled(source, classes=["uav"]) == {
        ("images/train/data5", 0): [("uav", *BOX), ("uav", 1, 2, 3, 4)],
        ("images/train/data5", 1): [],
        ("images/test/data6", 1): [("uav", *BOX)],
    }
    assert list(kinds(source).values()) == [("sequence", "val"), ("sequence", "train")]


def test_a_list_of_photos_is_no_sequence(folder):
    source = folder(frames("JPEGImages", 2) | {"x.txt": "JPEGImages/1.png 1,2,4,6,0\nJPEGImages/2.png"})
    assert set(kinds(source).values()) == {("still", None)}


def test_drone_vs_bird(folder, labelled):
    text = "0 0 \n1 2 10 20 4 6 drone -1 2 3 4 drone \r\n2 0\n"
    source = folder(
        {"videos/a.mp4": None, "videos/b.mp4": None, "annotations/a.txt": text, "annotations/b.txt": "0 0"}
    )
    drones = [("drone", *BOX), ("drone", -1, 2, 3, 4)]
    assert labelled(source) == {("videos/a.mp4", n): drones if n == 1 else [] for n in range(3)} | {
        ("videos/b.mp4", 0): []
    }


def test_visdrone_images(folder, labelled):
    text = "10,20,4,6,1,4,0,1,\n50,5,30,20,0,0,0,0\n1,1,5,5,0,11,0,0\n7,7,3,0,1,4,0,0\n"
    source = folder(frames("images", 2) | {"annotations/1.txt": text, "annotations/2.txt": ""})
    assert labelled(source) == {("images/1.png", 0): [("car", *BOX)], ("images/2.png", 0): []}
    crowds = read_footage(source).clips[0].labels[0].crowds()
    assert (crowds.boxes.tolist(), set(crowds.classes)) == ([[50, 5, 30, 20], [1, 1, 5, 5]], {ANY_CLASS})


def test_visdrone_sequences_count_frames_from_one_and_pixels_from_zero(folder, labelled):
    source = folder(frames("sequences/a", 2) | {"annotations/a.txt": "2,0,10,20,4,6,1,9,0,2"})
    assert labelled(source) == {("sequences/a", 0): [], ("sequences/a", 1): [("bus", *BOX)]}


def test_visdrone_results(folder):
    files = {"a.txt": "10,20,4,6,0.25,4,-1,-1", "uav0000086_00000_v.txt": "1,-1,10,20,4,6,0.25,4,-1,-1"}
    entries = read_labels(folder(files), truth_ids=Ids()).entries
    assert [entry.frames[0].targets[0][:3] for entry in entries] == [(BOX, "car", 0.25)] * 2


@pytest.mark.parametrize("ending", ["", ",1", ",1,-1,-1,-1", ",1,0,0,0"])
def test_mot_rows_of_any_length_are_not_visdrones(folder, labelled, ending):
    source = folder({"v.mp4": None, "v.txt": f"1,1,11,21,4,6{ending}"})
    assert labelled(source)["v.mp4", 0] == [("target", *BOX)]


@pytest.mark.parametrize("name", ["v.txt", "gt/gt.txt"])
@pytest.mark.parametrize(
    "title", ["Night 3\n\n", "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n", "# x\n"]
)
def test_a_title_above_mot_rows_changes_nothing(folder, labelled, name, title):
    source = folder({"v.mp4": None, name: f"{title}1,1,11,21,4,6,1,-1,-1,-1"})
    assert labelled(source)["v.mp4", 0] == [("target", *BOX)]


def test_a_text_file_with_another_header_is_a_table(folder, labelled):
    source = folder({"v.mp4": None, "v.txt": "frame,x,y,w,h,class\n1,10,20,4,6,3"})
    assert labelled(source)["v.mp4", 1] == [("3", *BOX)]


def test_spotgeo_numbers_each_splits_sequences_from_one(folder, labelled):
    def records(x):
        points = {1: [], 2: [[x, 21]]}
        return [
            {"sequence_id": 1, "frame": n, "num_objects": len(p), "object_coords": p}
            for n, p in points.items()
        ]

    files = {"train_anno.json": records(11), "test_anno.json": records(31)}
    source = folder(frames("train/1", 2) | frames("test/1", 2) | files)
    assert labelled(source) == {
        ("train/1", 0): [],
        ("train/1", 1): [("target", 10, 20, 3, 3)],
        ("test/1", 0): [],
        ("test/1", 1): [("target", 30, 20, 3, 3)],
    }


def test_in_ultralytics_layout_an_image_without_a_file_is_background(folder, labelled):
    images = dict.fromkeys(f"images/{name}.png" for name in ("val/a", "val/b", "val/sky/c", "test/d"))
    found = labelled(folder(images | {"labels/val/a.txt": "0 .12 .46 .04 .12"}))
    assert found == {
        ("images/val/a.png", 0): [("0", *BOX)],
        ("images/val/b.png", 0): [],
        ("images/val/sky/c.png", 0): [],
    }


def test_reading_labels_leaves_the_garbage_collector_alone(folder, monkeypatch):
    for name in ("disable", "freeze"):
        monkeypatch.setattr(gc, name, lambda: pytest.fail("The collector was changed."))
    assert read_footage(folder({"a.png": None, "a.csv": "x,y\n1,2"})).format == "csv"


def test_visdrone_as_published_keeps_its_splits(folder, labelled):
    files = {}
    for part in ("train", "test-dev"):
        files |= frames(f"VisDrone2019-MOT-{part}/sequences/uav0000086_00000_v", 2)
        files[f"VisDrone2019-MOT-{part}/annotations/uav0000086_00000_v.txt"] = "2,0,10,20,4,6,1,9,0,2"
    source = folder(files)
    assert list(labelled(source).values()) == [[], [("bus", *BOX)]] * 2
    assert [each.split for each in read_footage(source).clips] == ["test", "train"]


def test_labels_find_footage_in_a_folder_of_any_name_beside_theirs(folder, labelled):
    files = {"day1/thermal/1.png": None, "day2/thermal/1.png": None, "day2/thermal/2.png": None}
    source = folder(files | {"day1/labels/1.txt": "0 0.12 0.46 0.04 0.12", "day2/labels/1.txt": ""})
    assert labelled(source) == {("day1/thermal/1.png", 0): [("0", *BOX)], ("day2/thermal/1.png", 0): []}
    (problem,) = read_footage(folder({"day1/labels/2.txt": ""})).problems
    assert "there is no footage '2'" in problem


def test_a_list_may_name_another_copy_of_a_sequences_frames(folder):
    files = frames("Sequence1/images", 1) | frames("Sequence2/images", 1)
    footage = read_footage(folder(files | {"test.txt": "Sequence2/Mix/1.mat"}))
    assert ([each.split for each in footage.clips], footage.problems) == ([None, "test"], [])


@pytest.mark.parametrize(
    ("name", "header", "stops"),
    [
        ("v.csv", "timestamp,u,v", True),
        ("v.csv", "Time (s);Spalte;Zeile", True),
        ("v.txt", "time px py", True),
        ("gt.csv", "date,obj_col,obj_row", True),
        ("tracks.csv", "timestamp,u,v", True),
        ("camera_labels.csv", "frame,a,b", True),
        ("v.csv", "timestamp,lat,lon", False),
        ("v.csv", "frame,timestamp,battery", False),
        ("v.csv", "frame_id,pts_time,duration", False),
        ("v_timestamps.csv", "a,b,c", False),
    ],
)
def test_a_column_of_times_does_not_hide_labels(folder, name, header, stops):
    separator = next(each for each in ",; " if each in header)
    rows = "\n0.0,10,20\n0.04,11,20\n".replace(",", separator)
    problems = read_footage(folder({"v.mp4": None, name: header + rows})).problems
    assert ["looks like labels" in problem for problem in problems] == [True] * stops
