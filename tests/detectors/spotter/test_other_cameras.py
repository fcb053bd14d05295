"""The shipped video models, on a planted drone as other cameras would show it."""

from functools import cache

import cv2
import numpy as np
import pytest

import dimspot

load = cache(dimspot.load)
pytestmark = pytest.mark.parametrize("name", ["spotter-aerial", "spotter-thermal-video"])


def footage(centre, span=14, contrast=80, speed=2, shape=(256, 320)):
    """Three frames of a quadcopter seen from the side, `span` pixels wide, under clouds and above a town."""
    rng, (height, width) = np.random.default_rng(0), shape
    scene = 110 + 6 * cv2.resize(rng.normal(size=(8, 10)), (width, height), interpolation=cv2.INTER_CUBIC)
    town = cv2.resize(rng.normal(150, 30, (5, 40)), (width, height // 6), interpolation=cv2.INTER_NEAREST)
    scene[-len(town) :] = town
    # Arms, hull, motors, rotors and legs, each as two ends and a thickness, in spans.
    strokes = [(-0.35, 0, 0.35, 0, 0.06), (-0.08, 0.02, 0.08, 0.02, 0.17)]
    for side in (-1, 1):
        strokes += [(0.35 * side, -0.1, 0.35 * side, 0, 0.07), (0.2 * side, -0.13, 0.5 * side, -0.13, 0.02)]
        strokes += [(0.08 * side, 0.05, 0.16 * side, 0.22, 0.03)]
    frames = []
    for step in (-speed, 0, speed):
        cover = np.zeros((4 * height, 4 * width), np.uint8)
        for *ends, thickness in strokes:
            points = np.rint(4 * (np.reshape(ends, (2, 2)) * span + centre + (0, step) + 0.5)).astype(int)
            cv2.line(cover, *points, 255, max(round(4 * thickness * span), 2))
        cover = cv2.resize(cover, (width, height), interpolation=cv2.INTER_AREA) / 255
        frame = cv2.GaussianBlur(scene + contrast * cover, (0, 0), 0.6) + rng.normal(0, 1, shape)
        frames.append(frame.round().clip(0, 255).astype(np.uint8))
    return frames


def only_target(name, frames, centre, within):
    found = load(name).predict(frames).detections
    assert len(found) == 1
    assert np.abs(found.centres[0] - centre).max() < within
    return found


@pytest.mark.parametrize("speed", [0, 2])
@pytest.mark.parametrize("inverted", [False, True])
def test_either_polarity_moving_or_hovering(name, inverted, speed):
    frames = [255 - frame if inverted else frame for frame in footage((150, 90), speed=speed)]
    assert only_target(name, frames, (150, 90), 3).classes.tolist() == ["drone"]


@pytest.mark.parametrize("centre", [(3, 90), (316, 60), (200, 3), (4, 4)])
def test_at_the_edge(name, centre):
    only_target(name, footage(centre), centre, 7)


@pytest.mark.parametrize("span", [4, 30, 70, 160])
def test_near_and_far(name, span):
    found = only_target(name, footage((300, 180), span, shape=(512, 640)), (300, 180), 3 + span / 8)
    assert 0.7 * span < found.boxes[0, 2] < 1.4 * span + 30


@pytest.mark.parametrize("factor", [2, 6])
def test_upscaled(name, factor):
    frames = [cv2.resize(frame, None, fx=factor, fy=factor) for frame in footage((150, 90))]
    only_target(name, frames, np.multiply((150.5, 90.5), factor), 3 * factor)


def test_stuck_pixels_and_text_stay_put_as_the_camera_pans(name):
    frames = [frame[:, 4 * at : 4 * at + 300].copy() for at, frame in enumerate(footage((150, 90)))]
    for frame in frames:
        frame[[40, 120, 160], [60, 220, 100]] = 255, 255, 0
        cv2.putText(frame, "REC 00:14:07", (150, 24), cv2.FONT_HERSHEY_PLAIN, 1, 255)
    only_target(name, frames, (146, 90), 3)
