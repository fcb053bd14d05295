import numpy as np
import plain_filters
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dimspot

NAMES = ["top-hat", "max-median", "butterworth", "local-mean", "log", "aagd", "lcm", "mpcm"]


def assert_close(ours, exact, share=2e-6):
    np.testing.assert_allclose(ours, exact, rtol=2e-6, atol=share * np.abs(exact).max() + 1e-9)


def plain(name, frame):
    return getattr(plain_filters, name.replace("-", "_"))(frame)


@pytest.mark.parametrize("name", ["lcm", "mpcm", "aagd", "max-median", "top-hat"])
def test_the_published_implementations_outputs(shared, name):
    reference = np.load(shared / "reference/filters.npz")
    expected, detector = reference[name.replace("-", "_")], dimspot.load(name)
    assert_close(detector.score_map(reference["image"]), expected)
    raised = reference["image"].astype(np.uint16) + 60_000
    assert_close(detector.score_map(raised), plain(name, raised) if name == "lcm" else expected)


@pytest.mark.parametrize("name", NAMES)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([np.uint8, np.uint16, np.float32, np.float64]))
def test_any_size_and_type_against_scipy(name, height, width, kind):
    frame = np.random.default_rng(height * width).uniform(20, 250, (height, width)).astype(kind)
    frame += 0 if kind == np.uint8 else 50_000
    # The Butterworth filter's endless kernel is cut off.
    assert_close(
        dimspot.load(name).score_map(frame), plain(name, frame), 5e-3 if name == "butterworth" else 2e-5
    )


@pytest.mark.parametrize("name", NAMES)
def test_tiles_and_threads_leave_no_seams(name):
    frame = np.random.default_rng(0).integers(20, 250, (530, 720), np.uint8)
    scores = dimspot.load(name, threads=2).score_map(frame)
    assert_close(scores, plain(name, frame), 2e-3 if name == "butterworth" else 2e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("side", [1, 3])
@pytest.mark.parametrize("noise", [0, 1])
def test_each_polarity_finds_only_its_own_target(name, side, noise):
    frame = np.random.default_rng(1).normal(-500, noise, (90, 120)).astype(np.float32)
    frame[20 : 20 + side, 30 : 30 + side] += 100
    frame[60 : 60 + side, 90 : 90 + side] -= 100
    for polarity, corner in (("bright", (30, 20)), ("dark", (90, 60))):
        found = dimspot.load(name, polarity=polarity).detect(frame)
        assert found.centres.tolist() == [pytest.approx(np.add(corner, side // 2), abs=0.6)]


@pytest.mark.parametrize("name", NAMES)
def test_scores_ignore_gain_and_offset(name):
    frame = np.random.default_rng(2).normal(100, 3, (80, 80)).round()
    frame[40:43, 40:43] += 60
    scores = [dimspot.load(name).detect(image).scores for image in (frame, frame * 64 + 7000)]
    assert len(scores[0]) == 1
    assert scores[0] == pytest.approx(scores[1], rel=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sizes": [4]}, "odd"), ({"size": 3}, "Did you mean 'sizes'"), ({"polarity": "drak"}, "'dark'")],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(dimspot.DimspotError, match=message):
        dimspot.load("mpcm", **settings)
