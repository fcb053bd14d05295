"""`dimspot score`, on files whose right scores can be counted."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

import dimspot
from dimspot.cli import app
from dimspot.io import images
from dimspot.io.files import write_json, write_text
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter

BOXES = {"1": (10, 10, 4, 4), "2": (30, 20, 4, 4)}


def picture(*boxes):
    pixels = np.zeros((50, 100), np.uint8)
    for x, y, w, h in boxes:
        pixels[y : y + h, x : x + w] = 255
    return pixels


@pytest.fixture
def truth(tmp_path):
    for name, box in BOXES.items():
        write_image(tmp_path / f"truth/images/{name}.png", picture(box) // 4 + 50)
        write_image(tmp_path / f"truth/masks/{name}.png", picture(box))
    return tmp_path / "truth"


def test_masks_through_the_command(truth, tmp_path):
    write_image(tmp_path / "theirs/1_pred.png", picture((11, 10, 4, 4)))
    write_image(tmp_path / "theirs/2_pred.png", picture((80, 40, 2, 2)))
    arguments = ["score", tmp_path / "theirs", "--truth", truth, "--json", tmp_path / "scores.json"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    metrics = json.loads((tmp_path / "scores.json").read_text())["metrics"]
    assert (metrics["iou"], metrics["pd"], metrics["fa"]) == (12 / 40, 0.5, 400)


@pytest.mark.parametrize(("box", "decodings"), [((10, 10, 4, 4), 1), ((0, 0, 100, 45), 2)])
def test_only_a_large_mask_is_decoded_twice(truth, tmp_path, monkeypatch, box, decodings):
    for name in BOXES:
        write_image(tmp_path / f"theirs/{name}.png", picture(box))
    opened, open_pages = [], images.open_pages
    monkeypatch.setattr(images, "open_pages", lambda *given: opened.append(given[0]) or open_pages(*given))
    metrics = dimspot.score(tmp_path / "theirs", truth).metrics
    assert metrics["iou"] == (16 / 48 if decodings == 1 else 32 / 9000)
    assert opened.count(tmp_path / "theirs/1.png") == decodings


def test_a_mask_of_another_size_is_an_error(truth, tmp_path):
    write_image(tmp_path / "theirs/1.png", picture(BOXES["1"])[:40])
    with pytest.raises(dimspot.DimspotError, match="is a mask of 100 x 40, but its frame is 100 x 50"):
        dimspot.score(tmp_path / "theirs", truth, only_predicted=True)


def test_a_map_that_looks_like_a_mask_is_a_map_among_others(truth, tmp_path):
    write_image(tmp_path / "theirs/1.png", picture(BOXES["1"]) // 3)
    write_image(tmp_path / "theirs/2.png", picture(BOXES["2"]) // 2 + 9)
    metrics = dimspot.score(tmp_path / "theirs", truth).metrics
    assert (metrics["pd"], metrics["f_max"]) == (0.5, 1)


def test_a_missing_mask_is_an_error(truth, tmp_path):
    write_image(tmp_path / "theirs/1.png", picture())
    with pytest.raises(dimspot.DimspotError, match="no prediction for 1 of the 2"):
        dimspot.score(tmp_path / "theirs", truth)


def test_maps(truth, tmp_path):
    (tmp_path / "theirs").mkdir()
    for name, box in BOXES.items():
        np.save(tmp_path / f"theirs/{name}.npy", picture(box) / 255 * 0.3 * int(name) + 0.01)
    metrics = dimspot.score(tmp_path / "theirs", truth).metrics
    assert (metrics["pd"], metrics["f_max"]) == (0.5, 1)


def test_yolo_boxes_with_scores(truth, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/1.txt").write_text("0 .12 .24 .04 .08 .9\n0 .8 .8 .04 .08 .2")
    metrics = dimspot.score(tmp_path / "theirs", truth, min_score=0.5).metrics
    assert (metrics["target_recall"], metrics["target_precision"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("names", "empty", "from_one"),
    [
        (["v_2_2", "v_2_4"], [], True),
        (["v_2_1", "v_2_3"], ["v_2_0"], False),
        (["v_2_001", "v_2_003"], [], False),
        (["v_2/1", "v_2/3"], [], False),
        (["v_2/frame_1", "v_2/frame_3"], [], False),
    ],
)
def test_only_ultralytics_counts_a_videos_frames_from_one(tmp_path, names, empty, from_one):
    (tmp_path / "truth").mkdir()
    with VideoWriter(tmp_path / "truth/v_2.mp4", 10) as video:
        for _ in range(4):
            video.write(picture())
    (tmp_path / "truth/v_2.csv").write_text("frame,x,y,w,h\n1,10,10,4,4\n3,10,10,4,4")
    for name in names + empty:
        write_text(tmp_path / f"labels/{name}.txt", "0 .12 .24 .04 .08 .9" * (name in names))
    result = dimspot.score(tmp_path / "labels", tmp_path / "truth")
    assert result.metrics["target_f1"] == 1
    assert any("Ultralytics" in note for note in result.notes) == from_one


def test_a_frame_that_is_predicted_both_in_its_video_and_alone_is_refused(tmp_path):
    (tmp_path / "truth").mkdir()
    with VideoWriter(tmp_path / "truth/v.mp4", 10) as video:
        for _ in range(2):
            video.write(picture(BOXES["1"]))
    (tmp_path / "truth/v.csv").write_text("frame,x,y,w,h\n1,10,10,4,4")
    write_image(tmp_path / "stills/v/000001.png", picture(BOXES["2"]))
    dimspot.detect_files(
        [tmp_path / "truth/v.mp4", tmp_path / "stills"], dimspot.load("mpcm"), tmp_path / "out"
    )
    with pytest.raises(dimspot.DimspotError, match=r"000001.png\): is for v.mp4, and so is"):
        dimspot.score(tmp_path / "out", tmp_path / "truth")


def test_a_file_named_after_an_image_of_a_sequence_is_for_that_image(tmp_path):
    for number in (0, 1, 2):
        write_image(tmp_path / f"truth/v/v_{number}.png", picture())
    (tmp_path / "truth/v.csv").write_text("frame,x,y,w,h\n1,10,10,4,4")
    write_text(tmp_path / "labels/v_1.txt", "0 .12 .24 .04 .08 .9")
    assert dimspot.score(tmp_path / "labels", tmp_path / "truth").metrics["target_f1"] == 1


def test_coco_results_go_by_the_ids_of_the_labels_and_not_by_file_names(tmp_path):
    listed = [{"id": 3 - int(name), "file_name": f"{name}.png"} for name in BOXES]
    boxes = [{"image_id": 3 - int(n), "category_id": int(n), "bbox": box} for n, box in BOXES.items()]
    classes = [{"id": 1, "name": "bird"}, {"id": 2, "name": "drone"}]
    (tmp_path / "gt.json").write_text(
        json.dumps({"images": listed, "annotations": boxes, "categories": classes})
    )
    (tmp_path / "results.json").write_text(json.dumps([box | {"score": 0.7} for box in boxes]))
    assert dimspot.score(tmp_path / "results.json", tmp_path / "gt.json").metrics["ap"] == pytest.approx(1)


@pytest.mark.parametrize("part", ["", "detections.csv", "coco.json", "masks"])
def test_each_output_of_detect(truth, tmp_path, part):
    dimspot.detect_files(truth / "images", dimspot.load("top-hat"), tmp_path / "found", save=["coco"])
    assert dimspot.score(tmp_path / "found" / part, truth).metrics["target_f1"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_crowds_score_as_in_pycocotools(tmp_path, seed):
    rng, labels, results = np.random.default_rng(seed), [], []
    for image in range(1, 7):
        for crowd, side in [(0, 8), (0, 8), (1, 40)]:
            x, y = rng.uniform(0, 60, 2)
            kind = {"image_id": image, "category_id": int(rng.integers(1, 3))}
            shape = {"bbox": [x, y, side, side], "area": side**2, "iscrowd": crowd}
            labels.append({"id": len(labels) + 1} | kind | shape)
            for dx, dy in rng.uniform(-2, side - 6, (3, 2)):
                guess = kind | {"category_id": int(rng.integers(1, 3))}
                results.append(guess | {"bbox": [x + dx, y + dy, 8, 8], "score": rng.random()})
    listed = [{"id": image, "file_name": f"{image}.png"} for image in range(1, 7)]
    classes = [{"id": 1, "name": "bird"}, {"id": 2, "name": "drone"}]
    write_json(
        tmp_path / "gt.json", {"info": {}, "images": listed, "annotations": labels, "categories": classes}
    )
    write_json(tmp_path / "results.json", results)
    coco = COCO(tmp_path / "gt.json")
    reference = COCOeval(coco, coco.loadRes(results), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    metrics = dimspot.score(tmp_path / "results.json", tmp_path / "gt.json").metrics
    assert [metrics[key] for key in ("ap", "ap50", "ap75")] == pytest.approx(reference.stats[:3])
    assert metrics["targets"] == 12


@pytest.mark.parametrize(
    "files",
    [
        {"r.json": "[]"},
        {"r.csv": "file,x,y,w,h,score\n"},
        {"r.csv": "x,y,w,h"},
        {"r.txt": ""},
        {"1.txt": "\n"},
        {},
    ],
)
def test_empty_predictions_find_nothing(truth, tmp_path, files):
    (tmp_path / "theirs").mkdir()
    for name, text in files.items():
        write_text(tmp_path / "theirs" / name, text)
    metrics = dimspot.score(tmp_path / "theirs", truth, rename={"0": "bird"}).metrics
    assert (metrics["target_recall"], metrics["targets"]) == (0, 2)


def test_a_spotgeo_submission_is_for_the_split_that_is_scored(tmp_path):
    record = {"sequence_id": 1, "frame": 2, "num_objects": 1}
    for split, x in [("train", 10), ("test", 50)]:
        for frame in (1, 2):
            write_image(tmp_path / f"truth/{split}/1/{frame}.png", picture())
        write_json(tmp_path / f"truth/{split}_anno.json", [record | {"object_coords": [[x, 20]]}])
    write_json(tmp_path / "submission.json", [record | {"object_coords": [[50, 20]]}])
    result = dimspot.score(tmp_path / "submission.json", tmp_path / "truth", split="test")
    assert result.metrics["target_f1"] == 1


def test_the_report_names_each_mistakes_clip(truth, tmp_path):
    write_text(tmp_path / "theirs.csv", "file,x,y,w,h\n1,10,10,4,4\n2,80,40,2,2")
    arguments = ["score", tmp_path / "theirs.csv", "--truth", truth, "--report", tmp_path / "report"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    assert "theirs.csv" in (tmp_path / "report/index.html").read_text()
    rows = (tmp_path / "report/mistakes.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["images/2.png"] * 2
