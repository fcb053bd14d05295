"""The rate that is asked for is the rate that Gaussian noise gives."""

import numpy as np
import pytest

import dimspot

RATES = (1e-2, 1e-3, 1e-4, 1e-5)
MIXING = np.array([[1, 0, 0], [4, 2, 0], [0.1, -0.05, 0.1]])
SINGLE = [
    ("cfar", {"window": 3}),
    ("cfar", {"window": 9, "polarity": "dark"}),
    ("cfar", {"window": 63, "polarity": "both"}),
    ("glrt", {"window": 3}),
    ("glrt", {"polarity": "bright"}),
    ("rx", {}),
]
MULTIPLE = [
    ("cfar", {"window": 3, "fusion": "sum"}),
    ("cfar", {"window": 3, "fusion": "and"}),
    ("cfar", {"fusion": "and", "polarity": "both"}),
    ("glrt", {"window": 5, "polarity": "dark"}),
    ("rx", {"window": 3}),
    ("rx", {"window": 15}),
    ("rx", {}),
]


def confidence(name, settings, frame):
    return dimspot.load(name, threads=1, **settings).predict([frame]).confidence


def assert_rates(name, values):
    for rate in RATES:
        expected = rate * values.size
        # Neighbours share the GLRT's pattern, so its alarms come in small clumps.
        error = np.sqrt(expected * (2 if name == "glrt" else 1))
        assert abs(np.sum(values >= -np.log10(rate)) - expected) < 4 * error + 1, rate


@pytest.mark.parametrize(("name", "settings"), SINGLE)
def test_one_band_with_a_large_offset(name, settings):
    frame = np.random.default_rng(1).normal(3e7, 1, (1000, 1500))
    assert_rates(name, confidence(name, settings, frame))


@pytest.mark.parametrize(("name", "settings"), MULTIPLE)
def test_correlated_bands(name, settings):
    frame = np.random.default_rng(2).normal(size=(800, 1000, 3)) @ MIXING.T + [5e4, -3, 0]
    assert_rates(name, confidence(name, settings, frame))


@pytest.mark.parametrize(("name", "settings"), [SINGLE[0], SINGLE[2], SINGLE[4], MULTIPLE[1], MULTIPLE[5]])
def test_a_frame_that_is_all_border(name, settings):
    frame = np.random.default_rng(3).normal(size=(4, 40_000, 3)) @ MIXING.T
    assert_rates(name, confidence(name, settings, frame))


@pytest.mark.parametrize(("name", "settings"), [SINGLE[1], SINGLE[4], *MULTIPLE[2:4], *MULTIPLE[5:]])
def test_gaps(name, settings):
    rng = np.random.default_rng(4)
    frame = rng.normal(size=(400, 500, 3)) @ MIXING.T + 1000
    frame[rng.random(frame.shape) < 0.15] = np.nan
    frame[100:300, :200] = np.inf
    assert_rates(name, confidence(name, settings, frame)[np.isfinite(frame).all(axis=2)])


@pytest.mark.parametrize(("name", "settings"), MULTIPLE)
def test_grey_stored_as_rgb_is_one_band(name, settings):
    frame = np.random.default_rng(5).normal(100, 9, (60, 70)).astype(np.uint8)
    colour = confidence(name, settings, np.dstack([frame] * 3))
    np.testing.assert_allclose(colour, confidence(name, settings, frame), atol=1e-5)


def test_pfa_sets_the_mask_and_min_score_overrides_it():
    frame = np.random.default_rng(6).normal(size=(500, 500))
    assert dimspot.load("cfar", pfa=1e-2).predict([frame]).mask.mean() == pytest.approx(1e-2, rel=0.06)
    mask = dimspot.load("cfar", pfa=1e-2, min_score=1).predict([frame]).mask
    assert mask.mean() == pytest.approx(0.1, rel=0.02)
