import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from pycocotools.coco import COCO

from dimspot import Detections, DimspotError, detect_files, read_image, read_video
from dimspot.detector import Prediction
from dimspot.inference.record import detected_sources
from dimspot.io.images import write_image
from dimspot.io.video import probe

ALL = "masks,maps,overlay,coco"


def test_stills_get_a_table_and_masks(footage, bright, scene, contents):
    footage("=a.png", [(10, 20)])
    footage("empty.png", [], shape=(7, 9))
    summary = detect_files("*.png", bright, "out")
    assert (summary.frames, summary.detections, summary.failures) == (2, 1, [])
    assert summary.table.read_text().splitlines() == [
        "source,frame,x,y,w,h,cx,cy,score,class",
        "'=a.png,0,9,19,3,3,10,20,200.0,target",
    ]
    assert set(contents()) == {"detections.csv", "masks/=a.png", "masks/empty.png"}
    np.testing.assert_array_equal(read_image("out/masks/=a.png"), (scene([(10, 20)]) > 20) * 255)
    np.testing.assert_array_equal(read_image("out/masks/empty.png"), np.zeros((7, 9)))


def test_every_output_agrees(footage, bright, table):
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


def test_a_sequence_has_masks_by_file_and_tracks_of_its_own(footage, bright, contents, table):
    for name in ("s/a/1.png", "s/a/2.png", "s/b/1.png", "s/b/3.png"):
        footage(name, shape=(120, 70) if "3" in name else (48, 64))
    detect_files("s", bright, "out", sequence=True, save=["overlay"])
    # A frame of another size shows another scene, which no track enters.
    assert [(row["frame"], row["track"]) for row in table()] == [
        ("0", "1"),
        ("1", "1"),
        ("0", "1"),
        ("1", "2"),
    ]
    masks = {f"masks/{name}.png" for name in ("a_1", "2", "b_1", "3")}
    assert set(contents()) == {
        "detections.csv",
        "tracks.csv",
        "index.html",
        "overlays/a.mp4",
        "overlays/b.mp4",
        *masks,
    }


def test_a_box_detector_gets_filled_boxes(footage, bright, capsys, table):
    bright._predict = lambda *_: Prediction(Detections.from_boxes([2, 3, 10, 5], "+bird", 0.5))
    footage("a.png")
    detect_files("a.png", bright, "out", save=ALL)
    mask = read_image("out/masks/a.png")
    assert mask[3:8, 2:12].sum() == mask.sum() == 50 * 255
    assert table()[0]["class"] == "'+bird"
    assert "no score maps" in capsys.readouterr().err


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_other_settings_keep_the_old_results_of_a_source_that_now_fails(
    spoil, footage, bright, contents, table
):
    footage("a.png")
    footage("b.png")
    detect_files(["a.png", "b.png"], bright, "out")
    before, good = contents(), Path("b.png").read_bytes()
    spoil(Path("b.png"))
    with pytest.raises(DimspotError, match=r"keeps its earlier results, because those of b\.png"):
        detect_files(["a.png", "b.png"], bright, "out", save="coco")
    assert contents() == before
    Path("b.png").write_bytes(good)
    assert not detect_files(["a.png", "b.png"], bright, "out", save="coco").failed
    assert "coco.json" in contents()
    spoil(Path("b.png"))
    assert detect_files(["a.png", "b.png"], bright, "out", fresh=True).failed
    assert [row["source"] for row in table()] == ["a.png"]


def test_a_run_with_other_settings_replaces_only_what_detect_wrote(footage, bright, contents):
    footage("a.png")
    footage("b.png")
    footage("v.mkv", [], [])
    detect_files(["a.png", "v.mkv"], bright, "out", save=ALL)
    Path("out/masks/notes.txt").write_text("mine")
    Path("out/overlays/a.png").write_text("edited")
    detect_files("b.png", bright, "out")
    assert set(contents()) == {"detections.csv", "masks/b.png", "masks/notes.txt", "overlays/a.png"}
    assert not Path("out/maps").exists()
    assert not Path("out/masks/v").exists()


@pytest.mark.parametrize("name", ["masks/a.png", "detections.csv", "masks/v/000001.png", "overlays/v.mp4"])
def test_other_files_are_never_overwritten(name, footage, bright, contents):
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


def test_an_output_given_as_a_source_is_not_deleted(footage, bright, contents):
    footage("a.png")
    detect_files("a.png", bright, "out", save=ALL)
    before = contents()
    with pytest.raises(DimspotError, match="another output folder"):
        detect_files("out/overlays", bright, "out")
    assert contents() == before


def test_a_file_that_failed_is_not_recorded_as_read_whatever_its_name(footage, bright):
    footage("good.png")
    Path("night: 3.png").write_text("no image")
    assert len(detect_files(["good.png", "night: 3.png"], bright, "out").failures) == 1
    assert list(detected_sources(Path("out"))) == ["good.png"]


def test_a_video_has_seconds_and_with_a_start_the_clock(footage, bright, table):
    footage("v.mkv", *[[(10, 10)]] * 3)
    detect_files("v.mkv", bright, "out")
    assert list(table()[0])[9:] == ["class", "track", "time"]
    assert [row["time"] for row in table()] == ["0.000", "0.040", "0.080"]
    detect_files("v.mkv", bright, "out", start="2025-03-14T23:59:59.96+01:00")
    assert [row["time"] for row in table()] == [
        "2025-03-14T22:59:59.960Z",
        "2025-03-14T23:00:00.000Z",
        "2025-03-14T23:00:00.040Z",
    ]
    footage("w.mkv", [(10, 10)])
    detect_files("w.mkv", bright, "out", start="2025-03-15 06:00 utc")
    assert [row["time"][:13] for row in table()[2:]] == ["2025-03-14T23", "2025-03-15T06"]


@pytest.mark.parametrize(
    ("sources", "start", "message"),
    [
        ("v.mkv", "14/03/2025", "Give it as"),
        ("v.mkv", "2025-03-14", "a date and a time"),
        ("v.mkv", "2025-03-14 21.30", "a date and a time"),
        ("*.mkv", "2025-03-14 21:30", "one video"),
        ("a.png", "2025-03-14 21:30", "one video"),
    ],
)
def test_a_start_that_cannot_be_right_is_refused(sources, start, message, footage, bright):
    footage("a.png")
    footage("v.mkv", [])
    footage("w.mkv", [])
    with pytest.raises(DimspotError, match=message):
        detect_files(sources, bright, "out", start=start)


def test_each_chip_of_a_fits_file_has_its_own_rows_masks_and_sequence(
    footage, bright, scene, table, contents
):
    Path("night").mkdir()
    for i in range(4):
        first = fits.PrimaryHDU(header=fits.Header({"DATE-OBS": f"2025-03-14T21:0{i}:00", "EXPTIME": 30}))
        chips = [fits.ImageHDU(scene([(20 + i, y)]), name=name) for name, y in (("A", 15), ("B", 30))]
        fits.HDUList([first, *chips]).writeto(f"night/{i}.fits")
    detect_files("night", bright, "out", sequence=True)
    rows = [(row["source"], row["frame"], round(float(row["cy"])), row["time"]) for row in table()]
    assert rows == [
        (f"night/{i}.fits[{chip}]", f"{i}", y, f"2025-03-14T21:0{i}:15.000Z")
        for chip, y in (("A", 15), ("B", 30))
        for i in range(4)
    ]
    assert float(table()[0]["flux"]) == pytest.approx(9 * 200, rel=0.01)
    assert [row["source"] for row in table("tracks.csv")] == ["night[A]", "night[B]"]
    assert {"masks/0_A.png", "masks/0_B.png"} <= set(contents())
    assert detected_sources(Path("out"))["night/3.fits[B]"] == "3_B.png"


def test_a_detectors_velocities_and_snr_reach_the_table(footage, bright, table):
    found = replace(
        Detections.from_boxes([2, 3, 4, 5]), velocities=np.array([[0.5, -1.25]]), snr=np.array([1.5])
    )
    bright._predict = lambda *_: Prediction(found)
    footage("v.mkv", [])
    detect_files("v.mkv", bright, "out")
    assert list(table()[0].items())[12:] == [("vx", "0.5"), ("vy", "-1.25"), ("snr", "1.5")]


@pytest.mark.parametrize("ignore", ["40,30,20,15", ["0,0,2,2", "road.png"], (40, 30, 20, 15)])
def test_ignored_places_reach_no_output(ignore, footage, bright, table):
    road = np.zeros((48, 64), bool)
    road[30:45, 40:60] = True
    write_image(Path("road.png"), road)
    footage("v.mkv", *[[(10, 10), (40, 35)]] * 5)  # The second lies partly outside the region.
    detect_files("v.mkv", bright, "out", ignore=ignore, save="masks")
    assert [row["cx"] for row in table()] == ["10"] * 5
    assert len(table("tracks.csv")) == 1
    assert np.count_nonzero(read_image("out/masks/v/000002.png")) == 9


def test_an_ignore_mask_of_another_size_is_a_failure(footage, bright):
    write_image(Path("road.png"), np.eye(5, dtype=bool))
    footage("v.mkv", [], [])
    footage("a.png")
    failures = detect_files(["v.mkv", "a.png"], bright, "out", ignore="road.png").failed
    assert [(each.path, "is 5 x 5" in each.cause) for each in failures] == [("v.mkv", True), ("a.png", True)]


def test_files_that_could_be_footage_are_named(footage, bright, capsys):
    footage("d/a.png")
    Path("d/b.heic").write_bytes(b"picture")
    Path("d/notes.txt").write_text("words")
    summary = detect_files("d", bright, "out")
    assert ([str(each.path) for each in summary.passed_over], summary.failures) == (["d/b.heic"], [])
    assert "d/b.heic" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_name_that_is_no_valid_text_still_has_its_pictures(footage, bright, table):
    footage("v.mkv", *[[(10, 10)]] * 10)
    os.rename(b"v.mkv", b"caf\xe9.mkv")  # noqa: PTH104
    detect_files("*.mkv", bright, "out")
    assert [Path("out", row["thumbnail"]).is_file() for row in table("tracks.csv")] == [True]
