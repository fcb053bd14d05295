"""Files that the labelling tools themselves wrote."""

import numpy as np
import pytest

from dimspot.io.labels import read_footage, read_labels


@pytest.mark.parametrize(
    ("name", "clip", "target"),
    [
        ("coco", "images/train/a.jpg", ("b", 2, 2, 3, 1)),
        ("coco", "images/val/b.jpg", ("a", 0, 0, 1, 2)),
        ("yolo_darknet", "obj_train_data/1.jpg", ("label_2", 0, 2, 4, 2)),
        ("yolo_ultralytics", "images/train/1.jpg", ("label_4", 3, 3, 2, 3)),
        ("voc", "JPEGImages/2007_000001.jpg", ("cat", 0, 1, 3, 3)),
        ("cvat_video", "images", ("II", 3, 4, 7, 1)),
        ("cvat_images", "images/Train/img0.jpg", ("label1", 0, 2, 4, 2)),
        ("mot", "img1", ("label_2", -1, 3, 4, 8)),
    ],
)
def test_one_box(shared, labelled, name, clip, target):
    assert target in labelled(shared / "formats" / name)[clip, 0]


def test_outside_hides_a_track_and_parts_and_missing_files_do_not_count(shared, labelled):
    video, voc = (labelled(shared / "formats" / name) for name in ("cvat_video", "voc"))
    assert video["images", 1] == video["images", 2] == []
    assert [len(targets) for targets in voc.values()] == [2]


def test_cocos_crowd_is_a_region(shared):
    _, val = read_footage(shared / "formats/coco").clips
    crowds = val.labels[0].crowds()
    assert (crowds.classes.tolist(), crowds.boxes.tolist()) == (["b"], [[0, 0, 2, 10]])


def test_label_studio(shared):
    found = read_labels(shared / "formats/label_studio").entries[0].frames[0].resolve()[0]
    assert found.classes.tolist() == ["parasites", "white"]
    assert found.boxes[0] == pytest.approx([1040.44, 1978.87, 117.30, 132.60], abs=0.01)


def test_matlab_gives_the_boxes_of_the_published_table(shared):
    ours, table = (
        np.vstack(
            [label.resolve()[0].boxes for label in read_labels(shared / path).entries[0].frames.values()]
        )
        for path in ("formats/matlab", "aerial/visible/V_BIRD_001.csv")
    )
    np.testing.assert_allclose(ours, table, atol=0.051)


@pytest.mark.parametrize(("name", "train", "test"), [("sirst", 213, 214), ("irstd-1k", 800, 201)])
def test_the_infrared_sets_are_read_as_published(shared, name, train, test):
    footage = read_footage(shared / "infrared" / name)
    assert footage.problems == []
    assert sorted(each.split for each in footage.clips if each.labels) == ["test"] * test + ["train"] * train
