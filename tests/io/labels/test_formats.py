"""Each format's way of saying the same thing: a bird at 10,20,4,6 in a frame of 100 x 50."""

import json
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from dimspot import DimspotError
from dimspot.io import text
from dimspot.io.labels import Ids, read_footage, read_labels
from dimspot.io.labels.outlines import Runs

BIRD = ("bird", 10, 20, 4, 6)
MASK = np.zeros((50, 100), bool)
MASK[20:26, 10:14] = True
RING = [10, 20, 14, 20, 14, 26, 10, 26]
PACKED = coco_masks.encode(np.asfortranarray(MASK, np.uint8))["counts"].decode()
YOLO = "1 0.12 0.46 0.04 0.12\n"
VOC = "<annotation><object><name> bird </name><bndbox><xmin>11</xmin><ymin>21</ymin><xmax>14</xmax>\
<ymax>26</ymax></bndbox></object></annotation>"
PERCENT = {"x": 10, "y": 40, "width": 4, "height": 12}


def coco(**shape):
    images = [{"id": 0, "file_name": "C:\\shots\\A.PNG"}, {"id": 7, "file_name": "empty.png"}]
    annotations = [{"id": 0, "image_id": 0, "category_id": 3, **shape}]
    return {"images": images, "annotations": annotations, "categories": [{"id": 3, "name": "bird"}]}


def cvat(shape):
    return f'<annotations><image name="a.png">{shape}</image><image name="empty.png"/></annotations>'


def studio(kind, value):
    result = {"type": kind, "original_width": 100, "original_height": 50, "value": {kind: ["bird"], **value}}
    return [
        {"data": {"image": "/data/upload/1/0a1b2c3d-a.png"}, "annotations": [{"result": [result]}] * 2},
        {"data": {"image": "/data/local-files/?d=shots%5Cempty.png"}, "annotations": [{"result": []}]},
        {"data": {"image": "unseen.png"}, "annotations": [{"result": [], "was_cancelled": True}]},
    ]


BOXES = {
    "coco": {"x.json": coco(bbox=BIRD[1:], segmentation=[])},
    "coco with a byte order mark": {"x.JSON": b"\xef\xbb\xbf" + json.dumps(coco(bbox=BIRD[1:])).encode()},
    "darknet": {"a.txt": YOLO, "empty.txt": "", "obj.names": "drone\r\nbird\r\n\r\n", "notes.txt": "Dusk"},
    "ultralytics": {"labels/a.txt": YOLO, "labels/empty.txt": "\n", "data.yaml": "names: [drone, bird]"},
    "yolo, commas": {"a.txt": "1\t0,12\t0,46\t0,04\t0,12", "empty.txt": "", "classes.txt": "drone\nbird"},
    "yolo track": {"a.txt": f"{YOLO.strip()} 0.8 12", "empty.txt": "", "classes.txt": "drone\nbird"},
    "voc": {"Annotations/a.xml": VOC, "Annotations/empty.xml": "\n<?xml version='1.0'?><annotation/>"},
    "cvat": {"x.xml": cvat('<box label="bird" xtl="10" ytl="20" xbr="14" ybr="26"/><tag label="dusk"/>')},
    "cvat, turned": {"x.xml": cvat('<box label="bird" xtl="9" ytl="21" xbr="15" ybr="25" rotation="90"/>')},
    "studio": {"x.json": studio("rectanglelabels", PERCENT)},
    "studio, turned": {
        "x.json": studio("rectanglelabels", {"x": 14, "y": 40, "width": 6, "height": 8, "rotation": 90})
    },
    "csv": {"labels.csv": "file,x,y,w,h,class\na.png,10,20,4,6,bird\nempty.png,,,,,\n"},
    "csv from a spreadsheet": {
        "Labels.CSV": "\ufeffNight 3;;\r\n\r\nImage name;Label;X min (px);Y min;X max;Y max;\r\n"
        "A.PNG; bird ;10,0;20;14,0;26;\r\n;;;;;;\r\nempty;;;;;;\r\n"
    },
    "csv of centres": {"labels.tsv": "file\tcx\tcy\tw\th\tclass\na\t11.5\t22.5\t4\t6\tbird\nempty\n"},
}
OUTLINES = {
    "coco polygon": {"x.json": coco(segmentation=[RING])},
    "coco runs": {"x.json": coco(segmentation={"size": [50, 100], "counts": [520, *[6, 44] * 3, 6, 4324]})},
    "coco packed": {"x.json": coco(bbox=[10, 20, 3, 5], segmentation={"size": [50, 100], "counts": PACKED})},
    "yolo": {"a.txt": "0 .1 .4 .14 .4 .14 .52 .1 .52", "empty.txt": "", "classes.txt": "bird"},
    "cvat polygon": {"x.xml": cvat('<polygon label="bird" points="10,20;14,20;14,26;10,26"/>')},
    "cvat mask": {"x.xml": cvat('<mask label="bird" rle="0, 24" left="10" top="20" width="4" height="6"/>')},
    "studio": {"x.json": studio("polygonlabels", {"points": [[10, 40], [14, 40], [14, 52], [10, 52]]})},
    "mask folder": {"masks/a.png": MASK, "masks/empty.png": None},
    "mask names": {"a_mask.png": MASK.astype(np.uint8), "empty_mask.png": None},
}
STILLS = dict.fromkeys(["a.png", "empty.png", "unseen.png"])


@pytest.mark.parametrize("name", BOXES)
def test_boxes_and_which_images_are_labelled(folder, labelled, name):
    assert labelled(folder(STILLS | BOXES[name])) == {("a.png", 0): [BIRD], ("empty.png", 0): []}


@pytest.mark.parametrize("name", OUTLINES)
def test_outlines(folder, labelled, name):
    source = folder(STILLS | OUTLINES[name])
    assert labelled(source, classes=["bird"]) == {("a.png", 0): [BIRD], ("empty.png", 0): []}
    assert np.array_equal(read_footage(source).clips[0].labels[0].resolve(MASK.shape)[1], MASK)


@given(arrays(bool, (7, 9)).filter(np.any))
def test_packed_runs_decode_as_pycocotools_encodes(mask):
    encoded, drawn = coco_masks.encode(np.asfortranarray(mask, np.uint8)), np.zeros_like(mask)
    runs = Runs.from_coco(encoded["counts"].decode(), mask.shape)
    runs.draw(drawn)
    assert np.array_equal(drawn, mask)
    assert list(runs.box()) == coco_masks.toBbox(encoded).tolist()


@given(st.text("0123456789:;<=>?@AOPQ`ao", max_size=8))
def test_packed_runs_are_refused_unless_they_fill_the_frame(counts):
    mask = np.zeros((3, 4), bool)
    with suppress(ValueError):
        runs = Runs.from_coco(counts, mask.shape)
        runs.draw(mask)
        assert mask.sum() == coco_masks.area(runs.rle)


def track(*keys, task=""):
    boxes = (
        f'<box frame="{frame}" outside="{out}" keyframe="1" xtl="{x}" ytl="20" xbr="{x + 4}" ybr="26"/>'
        for frame, x, out in keys
    )
    return f'<track id="0" label="bird" task_id="{task}">{"".join(boxes)}</track>'


def studio_video(duration, rotation=0):
    last = {"frame": 5, "x": 14, "enabled": False, "rotation": rotation}
    keys = [PERCENT | {"frame": 3, "enabled": True}, PERCENT | last]
    value = {"framesCount": 12, "duration": duration, "sequence": keys, "labels": ["bird"]}
    return [
        {
            "data": {"video": "v.mp4"},
            "annotations": [{"result": [{"type": "videorectangle", "value": value}]}],
        }
    ]


MOVING = {
    "mot": {"gt/gt.txt": "3,1,11,21,4,6,1,1,1\n4,1,13,21,4,6,1,1,1\n5,1,15,21,4,6,1,1,1\n6,2,1,1,4,6,0,1,1"}
    | {"gt/labels.txt": "bird", "det/det.txt": "1,-1,5,5,5,5,0.9,-1,-1,-1"},
    "cvat": {
        "x.xml": "<annotations><meta><job><stop_frame>11</stop_frame></job></meta>"
        f"{track((2, 10, 0), (5, 16, 1))}</annotations>"
    },
    "mot from a spreadsheet": {
        "gt.txt": '3;1;11,0;21;4;6;1;1;1;\n"4";"1";"13";"21";"4";"6";"1";"1";"1"\n5;1;15;21;4,0;6;1;1;1\n;;;',
        "labels.txt": "bird",
    },
    "studio": {"x.json": studio_video(1.2)},
    "csv": {"v_labels.csv": "frame,x,y,w,h,class\n2,10,20,4,6,bird\n3,12,20,4,6,bird\n4,14,20,4,6,bird"},
}


@pytest.mark.parametrize("name", MOVING)
def test_a_video(folder, labelled, name):
    moving = {("v.mp4", frame): [("bird", 6 + 2 * frame, 20, 4, 6)] for frame in (2, 3, 4)}
    assert labelled(folder({"v.mp4": None} | MOVING[name])) == {("v.mp4", n): [] for n in range(12)} | moving


@pytest.mark.parametrize(
    ("task", "frames", "shown"),
    [
        ("a", [2], [2, 5, 8]),
        ("b", [13, 16], [2, 5, 8]),
        # Single shapes, which CVAT leaves unclosed here.
        ("a", [5], [5]),
        ("b", [13], [2]),
    ],
)
def test_a_cvat_project_numbers_its_tasks_end_to_end_and_labels_only_their_frames(
    folder, labelled, task, frames, shown
):
    tasks = "".join(
        f"<task><id>{name}</id><start_frame>2</start_frame><stop_frame>8</stop_frame>"
        f"<frame_filter>step=3</frame_filter><source>{name}.mp4</source></task>"
        for name in "ab"
    )
    tracks = track(*[(frame, 10, 0) for frame in frames], task=task)
    xml = f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>"
    found = labelled(folder({"a.mp4": None, "b.mp4": None, "x.xml": xml}))
    empty = {(f"{name}.mp4", frame): [] for name in "ab" for frame in (2, 5, 8)}
    assert found == empty | {(f"{task}.mp4", frame): [BIRD] for frame in shown}


def test_a_label_studio_video_in_which_nothing_was_marked_is_empty(folder, labelled):
    task = {"data": {"video": "v.mp4"}, "annotations": [{"result": []}]}
    assert labelled(folder({"v.mp4": None, "x.json": [task]})) == {("v.mp4", n): [] for n in range(12)}


@pytest.mark.parametrize(("rate", "first", "last"), [(24, 6, 11), (5, 2, 3), (10, 3, 5)])
def test_label_studios_frames_become_the_videos(folder, labelled, rate, first, last):
    """The keyframes lie at 0.2 s and 0.4 s, in a video of 10 frames a second."""
    tasks = studio_video(1.2)
    value = tasks[0]["annotations"][0]["result"][0]["value"]
    value["framesCount"] = math.ceil(1.2 * rate)
    value["sequence"][0]["frame"], value["sequence"][1]["frame"] = first, last
    found = labelled(folder({"v.mp4": None, "x.json": tasks}))
    assert {n: targets[0][1] for (_, n), targets in found.items() if targets} == {2: 10, 3: 12, 4: 14}


def test_a_point_is_three_pixels_around_its_pixel(folder, labelled):
    assert labelled(folder({"a.png": None, "a.csv": "x,y\n11,21"})) == {
        ("a.png", 0): [("target", 10, 20, 3, 3)]
    }


def test_a_track_number_is_no_score(folder):
    assert not read_labels(folder({"a.txt": f"{YOLO.strip()} 12"})).scored
    assert read_labels(folder({"a.txt": f"{YOLO.strip()} 1\n{YOLO.strip()} 0.5"})).scored


@pytest.mark.parametrize(("score", "written"), [(1, ""), (0.5, " 0.5")])
@pytest.mark.parametrize("track", [1, 12])
def test_yolo_track_leaves_some_frames_without_track_numbers(folder, score, written, track):
    row = YOLO.strip() + written
    found = read_labels(folder({"v_1.txt": row, "v_2.txt": f"{row} {track}"}))
    first, second = (entry.frames[0].targets for entry in found.entries)
    assert (first, first[0].score, found.problems) == (second, score, [])


def test_a_triangle_that_ends_on_the_edge_is_no_track(folder):
    (entry,) = read_labels(folder({"a.txt": f"{YOLO.strip()}\n1 0.5 0.5 0.75 0.5 0.5 1"})).entries
    assert entry.frames[0].targets[1].box == (0.5, 0.5, 0.25, 0.5)


@pytest.mark.parametrize("gap", ["", "\n"], ids=["plain", "with empty rows"])
@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("a.csv", "frame,x,y,w,h,score,class\n", "{0},{1},20,4,6,0.{1}, 1\n"),
        ("a.txt", "", "{2},7,{3},21,4,6,0.{1},1,1\n"),
    ],
)
def test_a_frames_rows_need_not_stand_together(folder, name, head, row, gap):
    rows = (row.format(frame, x, frame + 1, x + 1) for frame, x in [(3, 1), (3, 2), (0, 3), (3, 4)])
    (entry,) = read_labels(folder({name: head + gap.join(rows)}), truth_ids=Ids()).entries
    assert {frame: [each[:3] for each in label.targets] for frame, label in entry.frames.items()} == {
        frame: [((x, 20, 4, 6), "1", x / 10) for x in xs] for frame, xs in {3: (1, 2, 4), 0: (3,)}.items()
    }


def test_yolo_splits_follow_its_yaml(folder):
    names = ["day", "night"]
    files = {f"{name}/images/a.png": None for name in names} | {
        f"{name}/labels/a.txt": YOLO for name in names
    }
    source = folder(files | {"data.yaml": "train: ../day/images\nval: [night/images]\nnames: {1: bird}"})
    assert [each.split for each in read_footage(source).clips] == ["train", "val"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "0 12 23 4 6"}, "a.txt, line 1: holds pixels"),
        ({"a.txt": YOLO, "classes.txt": "bird"}, "has the class 1"),
        ({"a.txt": YOLO, "empty.txt": "bird .1 .1 .1 .1"}, "empty.txt, line 1: 'bird' is not a number"),
        ({"b.txt": YOLO}, "there is no footage 'b'"),
        ({"x.json": '{"images": ['}, "x.json: is not valid JSON"),
        ({"x.json": "[" * 100_000}, "x.json: is not valid JSON"),
        ({"x.json": coco(bbox=[1, 2, 3])}, "annotation 0: its bbox"),
        ({"x.json": coco(bbox=[1, 2, -3, 4])}, "both must be above 0"),
        ({"x.json": coco(segmentation={"size": [50, 100], "counts": [1, 2]})}, "does not fill"),
        ({"x.json": coco(segmentation={"size": [50, 100], "counts": PACKED[:-3]})}, "does not fill"),
        ({"x.json": coco(segmentation={"size": [50, 100], "counts": PACKED[:-1]})}, "is damaged"),
        ({"x.json": studio("brushlabels", {})}, "Export them as PNG"),
        ({"v.mp4": None, "x.json": studio_video(0.5)}, "was made for a video of 0.5 s"),
        ({"v.mp4": None, "x.json": studio_video(1.2, 90)}, "a turned box in frame 5"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>'.encode("utf-16")}, "is not valid XML"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'}, "is not valid XML"),
        ({"a.xml": VOC.replace("<xmin>11</xmin>", "")}, "a.xml, object 1: a number is missing"),
        ({"a.mat": "MATLAB"}, "cannot be read as a MATLAB file"),
        ({"a.csv": "x,y,w,h\n1,2,3,4\n1,2,0,4"}, "line 3: a box is 0 wide"),
        ({"a.csv": "x,y,w,h\n\n1,2,3,4\n1,2,0,4"}, "line 4: a box is 0 wide"),
        ({"a.csv": "x,y\n1,2\ninf,2"}, "line 3: 'inf' is not a number"),
        ({"a.csv": "x,y,class\n1,2,bird\n1,2,"}, "line 3: a class needs a name"),
        ({"v.mp4": None, "v.csv": "frame,x,y\n0,1,2\n,1,2"}, "line 3: the frame's number is missing"),
        (
            {"v.mp4": None, "v.txt": "1,1,5,5,2,2\n0,1,5,5,2,2"},
            "line 2: the frame 0 is not a whole number of 1",
        ),
        ({"v.mp4": None, "v.txt": "1,1,5,5,2,2\n2,1,5,5,2"}, "line 2: needs the frame"),
        ({"v.mp4": None, "gt.txt": "1,1,,5,2,2,1,1,1"}, "line 1: a number is missing"),
        ({"v.mp4": None, "v.txt": "l,1,5,5,2,2\n2,1,5,5,2,2"}, "line 1: 'l' is not a number"),
        ({"v.mp4": None, "v.txt": "about 1,1,5,5,2,2\n2,1,5,5,2,2"}, "line 1: 'about 1' is not a number"),
        ({"v.mp4": None, "v.txt": "#REF!,1,5,5,2,2\n2,1,5,5,2,2"}, "line 1: '#REF!' is not a number"),
        ({"v.mp4": None, "v.txt": "1,1,5,x,2,2"}, "v.txt: looks like labels"),
        ({"v.mp4": None, "v.txt": "0 1 5 5 2 2 drone\n1 2 5 5 2 2 drone"}, "line 2: counts 2 objects"),
        ({"a.txt": "1,2,3,4,1,4,0,0\n1,2,3,4,1,12,0,0"}, "line 2: has the category 12"),
        ({"x.txt": "a.png 1,2,3,4,0\nempty.png 1,2,3,4"}, "line 2: '1,2,3,4' is not left,top"),
        ({"v.mp4": None, "v.json": {"exist": [1], "gt_rect": []}}, "0 frames in `gt_rect` but 1 in `exist`"),
        ({"a.csv": 'x,y\n"1,234",5'}, "could be a fraction or thousands"),
        ({"a.csv": "x,y,class\n1,2,Möwe".encode("cp1252")}, "line 2: is not UTF-8"),
    ],
)
def test_a_fault_is_named(folder, files, message):
    (problem,) = read_footage(folder(STILLS | files)).problems
    assert message in problem


def test_two_formats_need_a_choice(folder, labelled):
    source = folder(STILLS | BOXES["coco"] | BOXES["voc"])
    with pytest.raises(DimspotError, match="more than one format"):
        read_footage(source)
    assert labelled(source, labels="VOC")["a.png", 0] == [BIRD]


def test_limits_are_checked_before_reading(tmp_path):
    with (tmp_path / "x.json").open("wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    meta = "<meta><job><stop_frame>9000000</stop_frame></job></meta>"
    (tmp_path / "y.xml").write_text(f"<annotations>{meta}{track((0, 1, 0)) * 2}</annotations>")
    too_large, too_long = read_labels(tmp_path).problems
    assert "limit of 512 MiB" in too_large
    assert "more than 10,000,000 shapes" in too_long
