import json
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

import dimspot
from dimspot.detectors.spotter import detector as spotter
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.detectors.spotter.shapes import filled
from dimspot.io.model_info import ModelInfo
from dimspot.io.video import VideoWriter
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings

REAL_DRONE = Path(__file__).parents[4] / "shared/data/aerial/infrared/IR_DRONE_140.mp4"
TWO_CLASSES = Path(__file__).parents[2] / "released/spotter-thermal-video.onnx"
"""The first release's model. It takes what seems to move for a bird, and so shows any motion left over."""


def predict(min_score):
    def graph(frames, least):
        box, square = np.float32([[30, 20, 10, 8]]), np.float32([[30, 20, 32]])
        return box, np.float32([0.9]), np.float32([[0.4, 0.6]]), square, np.zeros((1, 0), np.float32)

    info = ModelInfo("spotter", "spots", ["bird", "drone"], min_score, {"neighbours": 0, "outlines": False})
    return SpotterDetector(graph, info).predict([np.zeros((64, 64), np.uint8)])


def test_doubt_about_the_class_neither_hides_a_target_nor_doubles_it():
    found = predict(0.7).detections
    assert (found.classes.tolist(), found.boxes.tolist()) == (["drone"], [[25, 16, 10, 8]])


def test_at_a_low_threshold_a_target_is_still_listed_once():
    found = predict(0.1).detections
    assert found.classes.tolist() == ["drone"]
    assert found.scores == pytest.approx([0.9 * 0.6**0.25])
    np.testing.assert_allclose(found.class_probabilities, [[0.4, 0.6]])


def zoomed(frames, zoom):
    """Three frames, of which the middle one stays as it is."""
    moves = (cv2.getRotationMatrix2D((160, 128), 0, zoom**step) for step in (-1, 0, 1))
    return [
        cv2.warpAffine(frame, move, (320, 256), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        for frame, move in zip(frames, moves, strict=True)
    ]


def hovering(seed, zoom):
    """A hot drone above rough ground."""
    rng, scene = np.random.default_rng(seed), np.full((256, 320), 80.0)
    scene[170:] = 150 + 150 * cv2.GaussianBlur(rng.normal(0, 1, (86, 320)), (0, 0), 2)
    x, y = rng.integers(40, 280), rng.integers(30, 70)
    scene[y - 1 : y + 2, x - 1 : x + 2] = scene[y - 1, x - 4 : x + 5] = 550
    views = zoomed([cv2.GaussianBlur(scene, (0, 0), 0.9)] * 3, zoom)
    return [(view + rng.normal(0, 1, view.shape)).clip(0, 255).astype(np.uint8) for view in views]


def drones(windows):
    detector = dimspot.load(TWO_CLASSES)
    return sum("drone" in detector.predict(window).detections.classes for window in windows)


@pytest.mark.parametrize("zoom", [1, 1.02])
def test_a_zoom_does_not_turn_drones_into_birds(zoom):
    assert drones(hovering(seed, zoom) for seed in range(30)) >= 28


@pytest.mark.skipif(not REAL_DRONE.exists(), reason="needs Halmstad's clips")
def test_nor_does_it_turn_a_real_one():
    frames = [frame for _, frame in islice(dimspot.read_video(REAL_DRONE), 32)]
    assert drones(zoomed(frames[at : at + 3], 1.02) for at in range(30)) >= 28


@pytest.mark.skipif(not REAL_DRONE.exists(), reason="needs Halmstad's clips")
def test_the_shipped_model_names_a_real_drones_event_while_the_camera_zooms(tmp_path):
    with VideoWriter(tmp_path / "zoom.mkv", 30, lossless=True) as video:
        for number, frame in islice(dimspot.read_video(REAL_DRONE), 32):
            video.write(zoomed([frame] * 3, 1.02 ** abs(number % 8 - 4))[2])
    events, detector = [], dimspot.load("spotter-thermal-video")
    dimspot.detect_files(tmp_path / "zoom.mkv", detector, tmp_path / "out", on_event=events.append)
    # The model also reports something at the frame's left edge, with or without the zoom.
    assert [event["class"] for event in events if json.loads(event["path"])[0][0] > 240] == ["drone"]


def test_a_stream_prepares_each_frame_once_and_gives_the_same_on_any_threads(monkeypatch):
    shots = simulate_clip(np.random.default_rng(0), SceneSettings(scene="aerial", frames=9, targets=3))
    frames, detector, prepared = [frame for frame, *_ in shots], dimspot.load("spotter-aerial"), []
    monkeypatch.setattr(
        spotter, "prepare", lambda frame, real=spotter.prepare: prepared.append(0) or real(frame)
    )
    alone = [each.detections.boxes.tolist() for each in detector.predict_sequence(frames)]
    assert len(prepared) == 9
    assert any(alone)
    assert [each.detections.boxes.tolist() for each in detector.predict_sequence(frames, threads=3)] == alone


def test_a_target_just_short_of_the_threshold_is_weak_and_leaves_no_mask():
    prediction = predict(0.85)
    assert (len(prediction.detections), prediction.weak.boxes.tolist()) == (0, [[25, 16, 10, 8]])
    assert not prediction.mask.any()


@pytest.mark.parametrize("extreme", [-9999, 65535, 1e12, -3.4e38])
def test_an_extreme_pixel_does_not_set_the_scale(extreme):
    rows, columns = np.ogrid[:128, :160]
    frame = np.random.default_rng(0).normal(20, 0.05, (128, 160))
    frame = (frame + 1.5 * np.exp(-((columns - 120) ** 2 + (rows - 90) ** 2) / 3)).astype(np.float32)
    detector = dimspot.load("spotter-infrared")
    clean = detector.detect(frame)
    frame[20, 20] = extreme
    found = detector.detect(frame)
    assert found[found.centres[:, 0] > 60].scores == pytest.approx(clean.scores, abs=0.01)
    assert len(clean) == 1


@pytest.mark.parametrize(
    ("margin", "shrunk_side", "expected"),
    [
        (None, 50, [[170, 110, 60, 60]]),
        (5, 50, [[105, 45, 190, 190]]),
        (0, 24, [[170, 110, 60, 60]]),  # The first pass saw it whole.
        (30, 36, [[170, 110, 60, 60]]),  # Only its margin is large.
    ],
)
def test_a_large_target_takes_the_place_of_its_parts(margin, shrunk_side, expected):
    first, second = (
        [[200, 140, 60, 60], [20, 20, 70, 10]],
        [[50, 35, shrunk_side, shrunk_side], [80, 9, 8, 8]],
    )

    def graph(frames, least):
        boxes, ones = np.float32(first if frames.shape[3] == 384 else second), np.ones((2, 1), np.float32)
        return boxes, 0.9 * ones[:, 0], ones, boxes[:, :3].copy(), ones[:, :0]

    settings = {"neighbours": 0, "outlines": False, "box_margin": margin}
    detector = SpotterDetector(graph, ModelInfo("spotter", "spots", ["drone"], 0.5, settings))
    found = detector.detect(np.zeros((256, 384), np.uint8))
    assert sorted(found.boxes.tolist()) == [[0, 15, 55, 10], *expected]


@pytest.mark.parametrize(
    ("box", "centre"),
    [((20, 20, 24, 24), [31.5, 31.5]), ((-1, 20, 21, 24), [7.5, 31.5]), ((20, 44, 24, 20), [31.5, 55.5])],
)
def test_a_target_lies_nearer_the_edge_that_cuts_off_its_boxs_margin(box, centre):
    (shape,) = filled(np.array(box), (64, 64), margin=16)
    assert shape.place[4:] == centre
