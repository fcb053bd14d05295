import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dimspot
from dimspot.detectors.statistical.cfar import valley
from dimspot.detectors.statistical.tails import confidence
from dimspot.errors import DimspotError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ALL = [
    ("cfar", {}),
    ("cfar", {"fusion": "and"}),
    ("cfar", {"fusion": "sum"}),
    ("cfar", {"threshold": "valley"}),
    ("glrt", {}),
    ("rx", {}),
    ("rx", {"window": 11}),
]
every_detector = pytest.mark.parametrize(("name", "settings"), ALL)
DTYPES = ["bool", "uint8", "int16", "uint16", "int32", "uint64", "float16", "float32", ">f8"]


def square(shape, y, x, side):
    """The window of one pixel, slid into the frame."""
    mask = np.zeros(shape[:2], bool)
    top, left = (max(min(at - side // 2, size - side), 0) for at, size in zip((y, x), shape, strict=False))
    mask[top : top + side, left : left + side] = True
    return mask


def noise(shape, gaps=0.0):
    rng = np.random.default_rng(0)
    frame = rng.normal(500, 3, shape)
    frame[rng.random(shape[:2]) < gaps] = np.nan
    return frame, np.isfinite(frame).all(axis=2)


def some_pixels(known):
    points = np.argwhere(known)
    return [*points[:: len(points) // 60 + 1], points[-1]]


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("shape", [(130, 386, 1), (6, 30, 1), (20, 131, 4), (14, 17, 30)])
def test_scores_are_as_defined(shape, gaps):
    frame, known = noise(shape, gaps)
    pattern = np.array([[0, 1, 0], [2, 4, 1], [0, 3, 0.5]])
    rx = dimspot.load("rx", window=11, guard=3).score_map(frame)
    cfar = dimspot.load("cfar", window=11, guard=3, fusion="and").score_map(frame)
    glrt = dimspot.load("glrt", window=11, pattern=pattern).score_map(frame)
    for y, x in some_pixels(known):
        window = square(shape, y, x, 11) & known
        ring = frame[window & ~square(shape, y, x, 3)]
        excess = frame[y, x] - ring.mean(axis=0)
        assert cfar[y, x] == pytest.approx(min(excess / ring.std(axis=0, ddof=1)), abs=1e-5)
        assert rx[y, x] == pytest.approx(
            excess @ np.linalg.solve(np.atleast_2d(np.cov(ring.T)), excess), 1e-5
        )
        placed = np.zeros((shape[0] + 2, shape[1] + 2))
        placed[y : y + 3, x : x + 3] = pattern
        s, pixels = (part - part.mean(axis=0) for part in (placed[1:-1, 1:-1][window], frame[window]))
        r = s @ pixels @ np.linalg.solve(pixels.T @ pixels, s @ pixels) / (s @ s)
        assert glrt[y, x] == pytest.approx(r, abs=1e-6)


def test_global_rx_matches_spectral_python(shared):
    data = np.load(shared / "multiband" / "sandiego.npz")
    np.testing.assert_allclose(dimspot.load("rx").score_map(data["cube"]), data["rx"], rtol=1e-6)


def test_global_rx_leaves_out_flat_and_mixed_bands():
    frame, _ = noise((30, 40, 70))
    centred = frame.reshape(-1, 70) - frame.mean(axis=(0, 1))
    expected = np.sum(centred @ np.linalg.inv(np.cov(centred.T)) * centred, axis=1)
    padded = np.dstack([np.full((30, 40), 7), frame[..., :9], frame[..., 0] - frame[..., 3], frame[..., 9:]])
    np.testing.assert_allclose(dimspot.load("rx").score_map(padded).ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize(("bands", "freedom"), [(1, 1), (1, 7), (3, 357), (189, 9810), (2, 16e6)])
def test_confidence_is_the_tail_of_f_and_keeps_rising_past_underflow(bands, freedom):
    ratios = np.geomspace(1e-3, 1e12, 500)
    found = confidence(ratios * bands / freedom, bands, freedom)
    chance = stats.f.sf(ratios, bands, freedom)
    np.testing.assert_allclose(found[chance > 1e-250], -np.log10(chance[chance > 1e-250]), 1e-5, 5e-5)
    assert (np.diff(found[found > 1]) > 0).all()


@every_detector
@pytest.mark.parametrize("level", [np.uint8(0), np.uint16(60000), np.float32(0.1), -0.3, 0.0, 1e200])
@pytest.mark.parametrize("bands", [1, 3])
def test_flat_frames_hold_nothing_until_a_target_is_planted(name, settings, level, bands):
    detector, frame = dimspot.load(name, **settings), np.full((40, 50, bands), level)
    assert not detector.score_map(frame).any()
    assert not len(detector.detect(frame))
    frame[12, 30] += 20 if abs(level) < np.float64(1e9) else level
    np.testing.assert_allclose(detector.detect(frame).centres, [[30, 12]])


@every_detector
@given(st.sampled_from([1, 2, 3, 8, 23]), st.integers(1, 24), st.integers(1, 4), st.sampled_from(DTYPES))
def test_any_frame_gives_finite_maps(name, settings, height, width, bands, dtype):
    rng = np.random.default_rng(height * width)
    frame = (rng.integers(0, 200, (height, width, bands)) * rng.integers(0, 2, (height, width, 1))).astype(
        dtype
    )
    if frame.dtype.kind == "f":
        frame[rng.random((height, width)) < rng.choice([0, 0.3, 0.97])] = np.nan
    detector = dimspot.load(name, **settings)
    found = detector.predict([frame])
    assert found.score_map.shape == found.confidence.shape == (height, width)
    assert np.isfinite([found.score_map, found.confidence]).all()
    np.testing.assert_allclose(detector.score_map(frame), found.score_map, rtol=1e-5)


@pytest.mark.parametrize(("name", "settings"), [ALL[0], ALL[2], ALL[4], ALL[6]])
@pytest.mark.parametrize("bands", [1, 3])
def test_a_wild_pixel_or_a_flat_patch_leaves_the_rest_alone(name, settings, bands):
    frame = noise((90, 120, bands))[0].astype(np.float32)
    detector = dimspot.load(name, **settings)
    clean = detector.score_map(frame)
    frame[5, 5, 0], frame[:30, 60:] = -3e38, 497.3
    found = detector.predict([frame])
    np.testing.assert_allclose(found.score_map[45:], clean[45:], rtol=1e-4, atol=1e-4)
    assert not found.mask[:19, 72:].any()


@pytest.mark.parametrize("name", ["glrt", "rx"])
def test_many_bands_with_a_blank_margin(name):
    frame = noise((24, 48, 28))[0].round().astype(np.uint16)
    frame[:, :16] = 0
    frame[10, 38, ::2] += 90
    found = dimspot.load(name, window=13, **({"pattern": [[1]]} if name == "glrt" else {})).detect(frame)
    # The margin's edge is clutter, and may raise alarms. The singular windows within it must not.
    assert [centre for centre in found.centres.tolist() if not 16 <= centre[0] < 22] == [[38, 10]]


def test_one_grey_level_on_a_flat_background_is_rounding():
    frame = np.full((40, 40), 80, np.uint8)
    frame[10, 10], frame[30, 30] = 81, 82
    assert dimspot.load("cfar").detect(frame).centres.tolist() == [[30, 30]]


def test_polarity_and_fusion_choose_their_targets():
    frame, _ = noise((60, 90, 3))
    frame[30, 10] += 30
    frame[30, 40] -= 30
    frame[30, 70] += [90, -15, 90]

    def columns(name, **settings):
        return sorted(dimspot.load(name, pfa=1e-7, **settings).detect(frame).centres[:, 0].round())

    assert columns("cfar", fusion="and") == [10]
    assert columns("cfar", fusion="and", polarity="both") == [10, 40]
    assert columns("cfar", fusion="sum") == [10, 70]
    assert columns("cfar", polarity="Dark") == columns("glrt", polarity="dark") == [40]
    assert columns("glrt") == columns("rx", window=15) == [10, 40, 70]


def test_the_valley_lies_between_noise_and_targets():
    assert valley(np.repeat([0, 0.7, 1.2, 1.7, 2.2, 2.7], [90, 30, 9, 2, 5, 3])) == 1.75
    assert valley(np.repeat([0, 0.7, 1.2], [90, 30, 9])) == np.inf
    frame, _ = noise((100, 100, 1))
    frame[20::30, 20::30] += 30
    assert len(dimspot.load("cfar", threshold="valley").detect(frame)) == 9


def test_threads_change_nothing():
    frame, _ = noise((300, 400, 2), 0.01)
    one, four = (dimspot.load("rx", window=9, threads=n).predict([frame]).confidence for n in (1, 4))
    np.testing.assert_array_equal(one, four)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cfar", {"pfa": 0}, "false-alarm rate"),
        ("cfar", {"window": 8}, "odd"),
        ("cfar", {"window": 5, "guard": 5}, "guard"),
        ("cfar", {"fusion": "summ"}, "Did you mean 'sum'"),
        ("cfar", {"fusion": "and"}, "up to 12 bands"),
        ("cfar", {"threshold": "valley", "pfa": 1e-3}, "Leave out pfa"),
        ("glrt", {"pattern": [[1, 1], [1, 1]]}, "odd"),
        ("glrt", {"pattern": "spot"}, "rows of numbers"),
        ("glrt", {"pattern": np.ones((3, 3)), "window": 3}, "larger window"),
        ("glrt", {"window": 5}, "singular"),
        ("rx", {"window": 5}, "singular"),
        ("rx", {}, "singular"),
        ("rx", {"guard": 3}, "Set window"),
    ],
)
def test_what_cannot_work_is_named(name, settings, message):
    with pytest.raises(DimspotError, match=message):
        dimspot.load(name, **settings).detect(noise((6, 6, 40))[0])


def test_detection_does_not_import_scipy_stats():
    code = (
        "import sys, numpy, dimspot\n"
        "for name in ('cfar', 'glrt', 'rx'): dimspot.load(name).detect(numpy.eye(30))\n"
        "sys.exit('scipy.stats' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", code]) == 0
