import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimspot
from dimspot.pixels.missing import fill_missing

Y, X = np.mgrid[:128, :160]
TARGET = (70, 50)
PLACES = {
    "pixel": (Y == 30) & (X == 30),
    "corner pixel": (Y == 0) & (X == 0),
    "scattered": (Y * 160 + X) % 211 == 5,
    "top row": Y == 0,
    "left column": X == 0,
    "middle row": Y == 90,
    "last rows": Y > 124,
    "border": (np.minimum(X, Y) < 6) | (X > 153) | (Y > 121),
    "bars": (Y < 24) | (Y > 103),
    "field stop": np.hypot(X - 79.5, Y - 63.5) > 70,
    "wedge": X + Y < 40,
    "window": (abs(X - 79.5) > 62) | (abs(Y - 63.5) > 40),
    "hole": (abs(X - 115) < 20) & (abs(Y - 80) < 20),
}
SHAPED = [
    "window",
    "top row",
    "left column",
    "middle row",
    "last rows",
    "border",
    "bars",
    "field stop",
    "wedge",
]


def spot(x, y, sigma=1.2):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sigma**2))


def scene(unit, seed=0):
    levels = 90 + 10 * np.sin(X / 30) + np.random.default_rng(seed).normal(0, 2, X.shape) + 60 * spot(*TARGET)
    return {
        "grey": levels.astype(np.uint8),
        "colour": np.dstack([levels, levels * 0.9, levels * 1.1]).astype(np.uint8),
        "centikelvin": (29315 + 4 * levels).astype(np.uint16),
        "signed": (4 * levels).astype(np.int16),
        "celsius": (20 + levels / 25).astype(np.float32),
        "about zero": (levels - 100) / 25,
    }[unit]


def spoilt(unit, place, value):
    frame = scene(unit)
    frame[PLACES[place]] = value
    return frame


@pytest.mark.parametrize(
    ("unit", "place", "value"),
    [
        *(("centikelvin", place, 0) for place in PLACES),
        *(("centikelvin", place, 65535) for place in PLACES if place != "pixel"),
        *(("celsius", place, value) for place in PLACES for value in (-9999, -3.4e38, 9.96921e36, np.nan)),
        *((unit, place, 0) for unit in ("grey", "colour", "about zero") for place in SHAPED),
        ("signed", "hole", -32768),
        ("signed", "pixel", -9999),
        ("celsius", "pixel", -12345),
        ("grey", "bars", 16),
        ("grey", "border", 255),
    ],
)
def test_just_the_spoilt_pixels_are_missing_and_are_filled_from_the_scene(unit, place, value):
    frame, clean = spoilt(unit, place, value), scene(unit)
    given = frame.copy()
    filled, missing = fill_missing(frame)
    assert_array_equal(missing, PLACES[place])
    assert_array_equal(filled[~missing], clean[~missing], strict=True)
    assert clean.min() <= filled.min() <= filled.max() <= clean.max()
    assert_array_equal(frame, given)


def test_several_kinds_of_gap_in_one_frame_are_all_found():
    frame = scene("celsius")
    values = {"top row": 0, "pixel": -3.4e38, "hole": -9999, "wedge": np.nan}
    for place, value in values.items():
        frame[PLACES[place]] = value
    assert_array_equal(fill_missing(frame)[1], np.any([PLACES[place] for place in values], axis=0))


@pytest.mark.parametrize(
    ("unit", "where", "lines"),
    [
        ("grey", np.s_[-2:], Y > 125),
        ("centikelvin", np.s_[:2], Y < 2),
        ("centikelvin", np.s_[:, -1], X == 159),
        ("centikelvin", np.s_[0, :16], Y == 0),
    ],
)
def test_telemetry_lines_are_missing(unit, where, lines):
    frame = scene(unit)
    frame[where] = np.random.default_rng(1).integers(0, np.iinfo(frame.dtype).max, frame[where].shape)
    assert_array_equal(fill_missing(frame)[1], lines)


def test_overscan_is_missing_though_it_has_a_hot_pixel():
    frame = scene("centikelvin")
    frame[:, :12] = np.random.default_rng(1).normal(1000, 5, (128, 12))
    frame[40, 5] = 3000
    assert_array_equal(fill_missing(frame)[1], X < 12)


@pytest.mark.parametrize("place", ["bars", "field stop"])
def test_black_that_a_codec_has_rippled_is_missing(place):
    frame = cv2.imdecode(cv2.imencode(".jpg", spoilt("grey", place, 0), [cv2.IMWRITE_JPEG_QUALITY, 90])[1], 0)
    missing = fill_missing(frame)[1]
    assert missing[PLACES[place]].mean() > 0.99
    assert not missing[~PLACES[place]].any()


def test_a_band_that_is_missing_altogether_leaves_the_others():
    cube = np.dstack([scene("celsius", seed) for seed in range(4)])
    cube[..., 1], cube[..., 2] = np.nan, -9999
    assert fill_missing(cube)[1] is None
    assert np.abs(dimspot.load("rx").detect(cube).centres - TARGET).max() < 1


def skies():
    noise = np.random.default_rng(2).normal(0, 1, X.shape)
    stars = sum(200 * spot(x, y) for x, y in np.random.default_rng(3).uniform(0, 128, (30, 2)))
    for dtype, ground in ((np.uint8, 120), (np.uint16, 9000), (np.float32, 0.5)):
        land = ground * (1 + noise / 50)
        dot = (abs(X - 70) < 2) & (abs(Y - 8) < 2)
        yield np.zeros(X.shape, dtype)
        yield (ground * dot).astype(dtype)
        yield (ground * (1 + dot)).astype(dtype)
        yield (ground * (1.0 - dot)).astype(dtype)
        yield (ground * (1 + spot(70, 0))).astype(dtype)
        yield (ground * (1 + Y / 128)).astype(dtype)
        yield stars.clip(0, 255).astype(dtype)
        yield (3 * noise).clip(0).astype(dtype)
        yield (land * (1.2 - np.hypot(X - 80, Y - 64) / 70).clip(0, 1)).astype(dtype)
        for horizon in (14, 70):  # A target in a truly black sky, over a sharp horizon.
            yield np.where(horizon < Y, land, ground * dot).astype(dtype)
            yield np.where(horizon < Y, land, ground / 40 * dot).astype(dtype)
    for x, y in ((70, 50), (70, 0), (0, 0), (70, 2)):
        yield (1000 + 5 * noise + 3e5 * spot(x, y)).clip(0, 65535).astype(np.uint16)
        yield (40 + 2 * noise + 900 * spot(x, y, 3)).clip(0, 255).astype(np.uint8)
    yield np.where(Y > 14, 9000 + 50 * noise, 1000 + 5 * noise + 40 * spot(70, 7)).astype(np.uint16)
    yield from map(scene, ("grey", "colour", "centikelvin", "signed", "celsius", "about zero"))


@pytest.mark.parametrize("frame", list(skies()))
def test_a_frame_that_is_all_scene_is_left_as_it_is(frame):
    filled, missing = fill_missing(frame)
    assert missing is None
    assert filled is frame


@pytest.mark.parametrize("side", [1, 3, 9])
def test_a_saturated_target_with_hard_edges_stays_the_brightest_thing(side):
    frame, target = scene("centikelvin"), (abs(X - 30) <= side // 2) & (abs(Y - 90) <= side // 2)
    frame[target] = 65535
    filled, missing = fill_missing(frame)
    assert missing is None
    assert filled[target].min() > filled[~target].max() + 3 * np.ptp(filled[~target])


@pytest.mark.parametrize("name", ["spotter-infrared", "top-hat", "mpcm", "lcm", "log", "cfar", "rx"])
@pytest.mark.parametrize(
    "case",
    [
        ("centikelvin", "top row", 0),
        ("centikelvin", "field stop", 0),
        ("celsius", "pixel", -9999),
        ("celsius", "scattered", -3.4e38),
        ("grey", "border", 0),
    ],
)
def test_detectors_find_the_target_as_on_the_clean_frame(name, case):
    detector, frame = dimspot.load(name), spoilt(*case)
    clean, found = detector.detect(scene(case[0])), detector.detect(frame)
    assert len(found) == len(clean)
    assert np.abs(found.centres[0] - TARGET).max() < 1
    assert found.scores[0] == pytest.approx(clean.scores[0], rel=0.15)
    scores = detector.score_map(frame)
    assert not scores[PLACES[case[1]]].any()
    np.testing.assert_allclose(scores, detector.predict([frame]).score_map, rtol=1e-4, atol=1e-3)
