"""Programs that follow the manual of dimspot 0.1 still work. The examples are as that manual gave them.

Its example of `mlflow.pyfunc` is in tests/released/test_project.py.
"""

import pkgutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import dimspot

NAMES = {
    "dimspot": "load Detections Detector DimspotError Comparison score draw FrameResult Summary detect_files "
    "detect_stream Tracker read_image read_video",
    "dimspot.detector": "MapDetector",
    "dimspot.pixels": "grey",
    "dimspot.datasets.store": "Dataset",
    "dimspot.runs.store": "open_store",
    "dimspot.theory": "Contrasts GlrtLaw GreyBody Law Link Sensor SnrLaw band_radiance contrasts",
}


@pytest.mark.parametrize("module", NAMES)
def test_its_names_are_where_they_were(module):
    assert all(callable(pkgutil.resolve_name(f"{module}:{name}")) for name in NAMES[module].split())


def test_the_readme(project, track):
    detector = dimspot.load("spotter-infrared")
    found = detector.detect(dimspot.read_image("frame.png"))

    assert (found.boxes.shape, found.scores.shape, list(found.classes)) == ((1, 4), (1,), ["target"])
    np.testing.assert_allclose(found.centres, track[:1], atol=1)


def test_adding_a_detector(project, track):
    from dimspot.detector import MapDetector
    from dimspot.pixels import grey

    class Blobs(MapDetector):
        name = "blobs"

        def __init__(self, *, sigma: float = 1.5, min_score: float = 6, threads: int = 1) -> None:
            self.sigma, self.min_score = sigma, min_score

        def _maps(self, window, missing):
            frame = grey(window[0]).astype(np.float32)
            score = cv2.GaussianBlur(frame, None, self.sigma) - cv2.GaussianBlur(frame, None, 3 * self.sigma)
            return score, score / (score.std() or 1)

    image = dimspot.read_image("photo.png")
    assert Blobs().score_map(image).shape == image.shape[:2]
    for found in (Blobs().detect(image), *Blobs().detect_sequence([image, image])):
        np.testing.assert_allclose(found.centres, track[:1], atol=0.5)


def test_reading_a_data_set(project):
    from dimspot.datasets.store import Dataset

    dataset = Dataset(Path("data/datasets/infrared"))
    frame = dataset.frames[0]
    pixels, mask, boxes = dataset.pixels(frame), dataset.mask(frame), frame.truth.boxes

    assert pixels.shape == mask.shape == (64, 64)
    assert sorted(boxes.tolist()) == sorted(dimspot.Detections.from_mask(mask).boxes.tolist())


def test_detect_files(project, track):
    detector = dimspot.load("cfar", pfa=1e-6)
    summary = dimspot.detect_files(["night", "flight.mp4"], detector, "found", save=["overlay"], min_track=5)

    assert (summary.frames, summary.failures) == (2 * len(track), [])
    assert summary.detections >= 2 * len(track)
    assert Path("found/overlays/flight.mp4").is_file()
    assert summary.table.read_text().startswith("source,frame,x,y,w,h,cx,cy,score,class,track")


def test_detect_stream(project, track):
    detector = dimspot.load("cfar", pfa=1e-6)
    stream = dimspot.detect_stream(
        "flight.mp4", detector, tracker=lambda: dimspot.Tracker(max_speed=40, max_gap=10)
    )
    for number, (result, centre) in enumerate(zip(stream, track, strict=True)):
        assert (result.source, result.frame, result.tracks[0]) == (Path("flight.mp4"), number, 1)
        assert result.image.shape[:2] == result.mask.shape == result.score_map.shape
        np.testing.assert_allclose(result.detections.centres[0], centre, atol=1)


def test_a_loop_over_frames_of_ones_own(project):
    detector = dimspot.load("cfar", pfa=1e-6)
    tracker = dimspot.Tracker()
    for _, frame in dimspot.read_video("flight.mp4"):
        found = detector.detect(frame)
        picture = dimspot.draw(frame, found, ids := tracker.update(found))

    assert (ids[0], picture.dtype, picture.shape[2]) == (1, np.uint8, 3)


def test_a_detectors_methods(project, track):
    image = 255 - dimspot.read_image("frame.png")
    detector = dimspot.load("mpcm", polarity="dark")

    assert detector.score_map(image).shape == image.shape
    for found in (detector.detect(image), *detector.detect_sequence([image, image])):
        np.testing.assert_allclose(found.centres, track[:1], atol=0.5)


def test_score(tmp_path):
    (tmp_path / "truth.csv").write_text("file,x,y,w,h,split\na.png,10,20,4,4,test\nb.png,30,20,4,4,train\n")
    (tmp_path / "theirs.csv").write_text("file,x,y,w,h,score\na.png,10,21,4,4,0.9\n")
    result = dimspot.score(tmp_path / "theirs.csv", tmp_path / "truth.csv", split="test")

    assert result.metrics["target_recall"] == 1
    assert "roc" in result.curves
    assert isinstance(result.notes, list)


def test_theory():
    from dimspot.theory import GlrtLaw, GreyBody, Link, Sensor, SnrLaw

    law = SnrLaw.of_window(21)
    assert law.pfa(law.threshold(1e-6)) == pytest.approx(1e-6)
    assert 0.8 < law.pd(snr=6, pfa=1e-6) < law.area(3) < 1
    assert GlrtLaw(pixels=10_000, bands=3).needed_snr(pd=0.95, pfa=1e-5) == pytest.approx(43.10, abs=0.005)

    link = Link(GreyBody(temperature=300, area=2), Sensor(band=(8, 12), aperture=0.1, noise=1e-11))
    needed = law.needed_snr(pd=0.9, pfa=1e-6)
    assert link.snr(link.reach(needed)) == pytest.approx(needed)
