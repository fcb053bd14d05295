"""The camera's motion, against frames that are made with a known one."""

import cv2
import numpy as np
import pytest

from dimspot.pixels.motion import BLIND_FRAMES, Camera
from dimspot.pixels.stream import scene_frames

HEIGHT, WIDTH = 256, 320
PLACES = np.array([[0.2, 0.2, 1], [0.8, 0.2, 1], [0.2, 0.8, 1], [0.8, 0.8, 1]]).T * [[WIDTH], [HEIGHT], [1]]
EMPTY = np.zeros((700, 800), np.float32)


def texture(seed=0, sigma=2):
    """A scene with ten times the noise's deviation."""
    scene = cv2.GaussianBlur(
        np.random.default_rng(seed).standard_normal(EMPTY.shape, np.float32), None, sigma
    )
    return scene * (10 / scene.std())


def stars():
    rng, scene = np.random.default_rng(0), EMPTY.copy()
    scene[rng.integers(0, 700, 900), rng.integers(0, 800, 900)] = 45 * np.minimum(rng.pareto(1, 900) + 1, 60)
    return cv2.GaussianBlur(scene, None, 1.2)


def pose(x=0.0, y=0.0, degrees=0.0, zoom=1.0):
    """(3, 3) from the scene to a frame of its middle."""
    matrix = np.vstack([cv2.getRotationMatrix2D((400, 350), degrees, zoom), [0, 0, 1]])
    matrix[:2, 2] += x - 240, y - 220
    return matrix


def filmed(scene, poses, pattern=0.0, noise=1.0):
    rng = np.random.default_rng(1)
    fixed = rng.normal(1000, pattern, (HEIGHT, WIDTH))
    views = (cv2.warpAffine(scene, each[:2], (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC) for each in poses)
    return [view + fixed + rng.normal(0, noise, view.shape) for view in views]


def worst_error(frames, poses):
    """In pixels, from the first frame to any other, with no cut between them."""
    followed = list(scene_frames(frames, camera=True))
    assert len({frame.scene for frame in followed}) == 1
    truths = (each @ np.linalg.inv(poses[0]) for each in poses)
    misses = [(frame.pose - truth) @ PLACES for frame, truth in zip(followed, truths, strict=True)]
    return np.linalg.norm(misses, axis=1).mean(axis=1).max()


def cuts(frames):
    return [number for number, motion in enumerate(map(Camera().follow, frames)) if motion is None]


def is_still(frames):
    first, *others = map(Camera().follow, frames)
    return first is None and all(np.array_equal(motion, np.eye(3)) for motion in others)


SHAKE = np.random.default_rng(2).normal(0, 2, (13, 2))
MOVES = {
    "drift": [pose(0.4 * t, 0.2 * t) for t in range(13)],
    "creep": [pose(0.02 * t) for t in range(40)],
    "shake": [pose(*shift) for shift in SHAKE],
    "pan": [pose(6 * t - 40, -2 * t) for t in range(13)],
    "jumps": [pose(x, y) for x, y in ((0, 0), (45, -20), (45, -20), (-10, 25), (30, 60))],
    "roll": [pose(degrees=0.3 * t) for t in range(13)],
    "zoom": [pose(zoom=1.01**t) for t in range(13)],
}


@pytest.mark.parametrize("move", MOVES)
def test_a_scene_is_followed_to_a_fraction_of_a_pixel(move):
    assert worst_error(filmed(texture(), MOVES[move]), MOVES[move]) < 0.25


@pytest.mark.parametrize("move", ["drift", "shake", "jumps"])
def test_stars_are_followed_and_not_a_fixed_pattern_of_ten_times_the_noise(move):
    assert worst_error(filmed(stars(), MOVES[move], pattern=10), MOVES[move]) < 0.5


@pytest.mark.parametrize(
    "stored",
    [
        lambda frame: np.dstack([(frame - 880).astype(np.uint8)] * 3),
        lambda frame: (frame * 30).astype(np.uint16),
        lambda frame: (frame * 1e-12).astype(np.float32),
        lambda frame: frame + 1e9,
    ],
)
def test_depth_gain_and_offset_make_no_difference(stored):
    assert worst_error(map(stored, filmed(texture(), MOVES["shake"])), MOVES["shake"]) < 0.25


def test_a_large_frame_is_followed_in_its_own_pixels():
    frames = [cv2.resize(frame, None, fx=4, fy=4) for frame in filmed(texture(), [pose(), pose(1.5, -2)])]
    _, motion = map(Camera().follow, frames)
    np.testing.assert_allclose(motion, [[1, 0, 6], [0, 1, -8], [0, 0, 1]], atol=0.4)


@pytest.mark.parametrize("move", ["drift", "jumps"])
def test_a_change_of_gain_is_no_cut(move):
    gains = np.random.default_rng(3).uniform(0.7, 1.4, len(MOVES[move]))
    assert worst_error(gains[:, None, None] * filmed(texture(), MOVES[move]), MOVES[move]) < 0.25


@pytest.mark.parametrize("scene", [texture, stars])
def test_a_still_camera_gives_exactly_no_motion(scene):
    assert is_still(filmed(scene(), [pose()] * 12, pattern=10))


@pytest.mark.parametrize(("pattern", "noise"), [(0, 0), (0, 1), (10, 1)])
def test_a_featureless_sky_neither_moves_nor_cuts(pattern, noise):
    assert is_still(filmed(EMPTY, [pose()] * 3 * BLIND_FRAMES, pattern, noise))


@pytest.mark.parametrize("radius", [1, 4, 15, 25])
def test_a_lone_bright_target_on_an_empty_sky_is_not_followed(radius):
    scene = cv2.GaussianBlur(cv2.circle(EMPTY.copy(), (400, 350), radius, 200, -1), None, 1)
    assert is_still(filmed(scene, [pose(2 * t, t) for t in range(40)]))


@pytest.mark.parametrize("contrast", [0, 0.5])
def test_a_codecs_ripples_on_a_smooth_sky_are_not_followed(contrast):
    frames = filmed(contrast * texture(sigma=9) - 930, [pose()] * 20, noise=1.5)
    stored = (
        cv2.imencode(".jpg", frame.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 75])[1] for frame in frames
    )
    assert is_still(cv2.imdecode(each, cv2.IMREAD_GRAYSCALE) for each in stored)


def test_a_target_that_crosses_a_scene_does_not_pull_the_motion():
    frames = filmed(texture(), MOVES["drift"])
    for t, frame in enumerate(frames):
        cv2.circle(frame, (60 + 3 * t, 100), 12, 1500, -1)
    assert worst_error(frames, MOVES["drift"]) < 0.25


def test_corners_along_one_line_give_a_shift():
    scene = EMPTY.copy()
    scene[350, 250:560:40] = 5000
    poses = [pose(3 * t) for t in range(4)]
    assert worst_error(filmed(cv2.GaussianBlur(scene, None, 1.5), poses), poses) < 0.25


def test_stars_that_come_out_after_a_long_empty_sky_are_followed():
    poses = [pose(0.5 * t) for t in range(3 * BLIND_FRAMES)]
    frames = filmed(EMPTY, poses) + filmed(stars() / 3, poses)
    motions = list(map(Camera().follow, frames))[-2 * BLIND_FRAMES + 1 :]
    assert np.mean([motion[0, 2] for motion in motions]) == pytest.approx(0.5, abs=0.05)


def test_a_cut_is_told_at_its_frame_and_the_next_scene_is_followed():
    poses = MOVES["drift"][:6]
    frames = filmed(texture(0), poses) + filmed(texture(1), poses)
    assert cuts(frames) == [0, 6]
    assert worst_error(frames[6:], poses) < 0.25


@pytest.mark.parametrize("empty", range(2 * BLIND_FRAMES, 3 * BLIND_FRAMES, 3))
def test_a_cut_from_an_empty_sky_is_told_at_once(empty):
    assert cuts(filmed(EMPTY, [pose()] * empty) + filmed(texture(), [pose()] * 2)) == [0, empty]


def test_unrelated_stills_each_start_a_scene():
    stills = [filmed(texture(seed, sigma=1 + seed), [pose()])[0] for seed in range(6)]
    assert cuts(stills) == list(range(6))


def test_a_dropped_row_is_no_cut_and_another_size_is():
    first, second, third = filmed(texture(), MOVES["drift"][:3])
    assert cuts([first, second[:-1], third[:128]]) == [0, 2]
