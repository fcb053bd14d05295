import cv2
import numpy as np
import pytest

import dimspot
from dimspot.detectors.spotter import detector as spotter
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.io.model_info import ModelInfo
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings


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


def hovering(zoom, seed):
    """A drone before clouds. The middle frame is the same at any zoom."""
    rng = np.random.default_rng(seed)
    clouds = cv2.GaussianBlur(rng.normal(0, 1, (256, 320)), (0, 0), 3)
    sky = 170 + 4 * clouds / clouds.std()
    x, y = rng.choice([50, 270]), rng.choice([50, 200])
    cv2.line(sky, (x - 7, y - 1), (x + 7, y - 1), 60)
    cv2.ellipse(sky, (x, y), (3, 2), 0, 0, 360, 40, cv2.FILLED)
    for side in (-7, 7):
        cv2.line(sky, (x + side - 2, y - 3), (x + side + 2, y - 3), 90)
        cv2.line(sky, (x + side, y - 3), (x + side, y + 2), 60)
    sky = cv2.GaussianBlur(sky, (0, 0), 0.9)
    moves = (cv2.getRotationMatrix2D((160, 128), 0, zoom**step) for step in (-1, 0, 1))
    views = (cv2.warpAffine(sky, move, (320, 256), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT) for move in moves)
    return [(view + rng.normal(0, 1, view.shape)).astype(np.uint8) for view in views]


@pytest.mark.parametrize("zoom", [1, 1.02])
def test_a_zoom_does_not_turn_drones_into_birds(zoom):
    detector = dimspot.load("spotter-aerial")
    names = [detector.predict(hovering(zoom, seed)).detections.classes.tolist() for seed in range(30)]
    assert names.count(["drone"]) >= 28


def test_a_stream_prepares_each_frame_once_and_gives_the_same_on_any_threads(monkeypatch):
    shots = simulate_clip(np.random.default_rng(0), SceneSettings(scene="aerial", frames=9, targets=3))
    frames, detector, prepared = [frame for frame, *_ in shots], dimspot.load("spotter-aerial"), []
    monkeypatch.setattr(spotter, "prepare", lambda frame, real=spotter.prepare: prepared.append(0) or real(frame))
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
