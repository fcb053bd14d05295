import numpy as np
import pytest

from dimspot.detectors.networks import changes
from dimspot.detectors.networks.detail import prepare
from dimspot.pixels.stream import SceneFrame
from dimspot.simulate.stars import render

SHAPE, TARGET = (96, 128), (48, 100)
NOISE = 1 / 0.6745
"""The deviation of Gaussian noise whose median size is 1."""


def planes(pattern, drift, peak=0, noise=1, followed=True):
    """Stars of 20 times the noise on the left, and in the middle frame a flat target on the right."""
    rng = np.random.default_rng(0)
    fixed, stars, window = rng.normal(0, pattern, SHAPE), rng.uniform(15, 75, (8, 2)), []
    for time in range(-2, 3):
        shift = np.array([drift * time, 0])
        pixels = fixed + rng.normal(0, noise, SHAPE) + render(stars + shift, np.full(8, 200.0), SHAPE, 1.2)
        pixels[TARGET[0] - 2 : TARGET[0] + 3, TARGET[1] - 2 : TARGET[1] + 3] += peak * (time == 0)
        pose = np.eye(3)
        pose[:2, 2] = shift * followed
        window.append(prepare(SceneFrame(pixels, None, pose=pose)))
    return changes.stacked(window)


@pytest.mark.parametrize("drift", [0, 3])
@pytest.mark.parametrize("pattern", [0, 1, 10])
def test_a_target_stands_as_far_above_the_noise_under_any_pattern(pattern, drift):
    around = planes(pattern, drift, peak=6)[1:, TARGET[0] - 2 : TARGET[0] + 3, TARGET[1] - 2 : TARGET[1] + 3]
    assert around.mean() == pytest.approx(6 / np.sqrt(2) * NOISE, rel=0.2)


@pytest.mark.parametrize("drift", [0, 3])
def test_neither_stars_nor_the_pattern_are_left(drift):
    assert np.abs(planes(10, drift)[1:]).max() < 5 * NOISE


def test_motion_that_the_pattern_hid_from_the_camera_is_found_again():
    assert np.abs(planes(10, 3, followed=False)[1:]).max() < 6 * NOISE


def test_footage_with_no_noise_gives_finite_planes():
    assert not planes(10, 0, noise=0)[1:].any()
    assert np.isfinite(planes(0, 0, peak=1e6, noise=0)).all()
