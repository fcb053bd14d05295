import csv
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from dimspot import Detections, DimspotError, detect_files, read_image, read_video
from dimspot.detector import Prediction
from dimspot.inference.folder import detected_sources
from dimspot.io.video import probe

ALL = "masks,maps,overlay,coco"
RECORD = ".dimspot-detect.json"


def contents(folder="out"):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def table():
    return list(csv.DictReader(Path("out/detections.csv").read_text().splitlines()))


def test_stills_get_a_table_and_masks(footage, bright, scene):
    footage("=a.png", [(10, 20)])
    footage("empty.png", [], shape=(7, 9))
    summary = detect_files("*.png", bright, "out")
    assert (summary.frames, summary.detections, summary.failures) == (2, 1, [])
    assert summary.table.read_text().splitlines() == [
        "source,frame,x,y,w,h,cx,cy,score,class",
        "'=a.png,0,9,19,3,3,10,20,200.0,target",
    ]
    assert set(contents()) == {RECORD, "detections.csv", "masks/=a.png", "masks/empty.png"}
    np.testing.assert_array_equal(read_image("out/masks/=a.png"), (scene([(10, 20)]) > 20) * 255)
    np.testing.assert_array_equal(read_image("out/masks/empty.png"), np.zeros((7, 9)))


def test_every_output_agrees(footage, bright):
    movers = ([(10 + 5 * i, 10), (50, 40)][: 1 + (i == 1)] for i in range(4))
    footage("v.mkv", *movers, shape=(101, 63), level=7000, dtype=np.uint16)
    footage("a.png")
    detect_files(["v.mkv", "a.png"], bright, "out", save=ALL, min_track=3)
    rows = [(row["source"], row["frame"], row["cx"], row["track"]) for row in table()]
    assert rows == [*(("v.mkv", f"{i}", f"{10 + 5 * i}", "1") for i in range(4)), ("a.png", "0", "10", "")]
    assert [(read_image(f"out/masks/v/{i:06d}.png") > 0).sum() for i in range(4)] == [9] * 4
    np.testing.assert_array_equal(np.load("out/maps/a.npy"), bright.score_map(read_image("a.png")))
    assert np.load("out/maps/v/000003.npy")[10, 25] == 200

    coco = COCO("out/coco.json")
    assert list(coco.anns) == list(coco.imgs) == [1, 2, 3, 4, 5]
    assert coco.imgs[2] == {"id": 2, "file_name": "v.mkv", "frame": 1, "width": 63, "height": 101}
    assert (coco.anns[2]["bbox"], coco.anns[2]["track_id"]) == ([14, 9, 3, 3], 1)
    assert coco.cats[coco.anns[2]["category_id"]]["name"] == "target"

    assert probe(Path("out/overlays/v.mp4")) == (4, 25)
    for i, picture in read_video("out/overlays/v.mp4"):
        assert picture.shape == (102, 160, 3)
        assert picture[10, 10 + 5 * i].min() > 200 > 30 > picture[80, 30].max()


def test_a_sequence_has_masks_by_file_and_tracks_of_its_own(footage, bright):
    for name in ("s/a/1.png", "s/a/2.png", "s/b/1.png", "s/b/3.png"):
        footage(name, shape=(48, 64) if "1" in name else (120, 70))
    detect_files("s", bright, "out", sequence=True, save=["overlay"])
    assert [(row["frame"], row["track"]) for row in table()] == [("0", "1"), ("1", "1")] * 2
    masks = {f"masks/{name}.png" for name in ("a_1", "2", "b_1", "3")}
    assert set(contents()) == {RECORD, "detections.csv", "overlays/a.mp4", "overlays/b.mp4", *masks}


def test_a_box_detector_gets_filled_boxes(footage, bright, capsys):
    bright._predict = lambda *_: Prediction(Detections.from_boxes([2, 3, 10, 5], "+bird", 0.5))
    footage("a.png")
    detect_files("a.png", bright, "out", save=ALL)
    mask = read_image("out/masks/a.png")
    assert mask[3:8, 2:12].sum() == mask.sum() == 50 * 255
    assert table()[0]["class"] == "'+bird"
    assert "no score maps" in capsys.readouterr().err


def test_a_second_run_replaces_only_the_first(footage, bright):
    footage("a.png")
    footage("b.png")
    footage("v.mkv", [], [])
    detect_files(["a.png", "v.mkv"], bright, "out", save=ALL)
    Path("out/masks/notes.txt").write_text("mine")
    Path("out/overlays/a.png").write_text("edited")
    detect_files("b.png", bright, "out")
    assert set(contents()) == {RECORD, "detections.csv", "masks/b.png", "masks/notes.txt", "overlays/a.png"}
    assert not Path("out/maps").exists()
    assert not Path("out/masks/v").exists()


@pytest.mark.parametrize("name", ["masks/a.png", "detections.csv", "masks/v/000001.png", "overlays/v.mp4"])
def test_other_files_are_never_overwritten(name, footage, bright):
    footage("a.png")
    footage("v.mkv", [], [])
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    bright._predict = lambda *_: pytest.fail("work began")
    with pytest.raises(DimspotError, match="did not write"):
        detect_files(["a.png", "v.mkv"], bright, "out", save=ALL)
    assert contents() == {name: b"mine"}


@pytest.mark.parametrize("source", ["d", "d/**/*.png"])
@pytest.mark.parametrize("outs", [("d/out", "d/out"), ("d", "d"), (".", "."), ("d/one", "d/two")])
def test_outputs_are_not_read_as_input(source, outs, footage, bright):
    footage("d/a.png")
    assert [detect_files(source, bright, out, save=ALL).frames for out in outs] == [1, 1]


def test_an_output_given_as_a_source_is_not_deleted(footage, bright):
    footage("a.png")
    detect_files("a.png", bright, "out", save=ALL)
    before = contents()
    with pytest.raises(DimspotError, match="another output folder"):
        detect_files("out/overlays", bright, "out")
    assert contents() == before


def test_the_record_reaches_nothing_outside_the_folder(footage, bright):
    footage("a.png")
    detect_files("a.png", bright, "out")
    record = json.loads(Path("out", RECORD).read_text())
    Path("kept.png").write_bytes(Path("out/masks/a.png").read_bytes())
    record["files"]["../kept.png"] = record["files"]["masks/a.png"]
    Path("out", RECORD).write_text(json.dumps(record))
    detect_files("a.png", bright, "out")
    assert Path("kept.png").exists()


def test_an_interrupted_run_leaves_the_last_one_whole(footage, bright):
    footage("v.mkv", *([(10, 10)] for _ in range(30)))
    detect_files("v.mkv", bright, "out", save=ALL)
    before, threads, maps, calls = contents(), threading.active_count(), bright._maps, iter(range(99))

    def interrupt(window, missing):
        if next(calls) == 20:
            raise KeyboardInterrupt
        return maps(window, missing)

    bright._maps = interrupt
    with pytest.raises(KeyboardInterrupt):
        detect_files("v.mkv", bright, "out", save=ALL, progress=False)
    assert contents() == before
    assert threading.active_count() <= threads


def test_a_file_that_failed_is_not_recorded_as_read_whatever_its_name(footage, bright):
    footage("good.png")
    Path("night: 3.png").write_text("no image")
    assert len(detect_files(["good.png", "night: 3.png"], bright, "out").failures) == 1
    assert list(detected_sources(Path("out"))) == ["good.png"]
