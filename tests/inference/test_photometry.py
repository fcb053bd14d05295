from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage

import dimspot
from dimspot import Detections
from dimspot.inference.astrometry import sky_columns
from dimspot.inference.photometry import Photometry, measure
from dimspot.pixels.stream import SceneFrame

NEOSSAT = Path(__file__).parents[3] / "shared/data/space/neossat"
GRID = np.mgrid[30:300:40, 30:300:40].reshape(2, -1).T
needs_neossat = pytest.mark.skipif(not NEOSSAT.exists(), reason="needs the NEOSSat frames")


def planted(centres, peak, width=1.2, shape=(320, 320)):
    rows, columns = (
        np.exp(-((np.arange(n) - centres[:, a, None]) ** 2) / (2 * width**2))
        for n, a in zip(shape, (1, 0), strict=True)
    )
    return peak * rows.T @ columns


def roughly(centres, size=3):
    """As a detector that knows only the nearest pixel would give them."""
    return Detections.from_boxes(np.hstack([np.rint(centres) + 0.5 - size / 2, np.full(centres.shape, size)]))


def error(found, centres):
    """The root mean square in each axis."""
    return np.sqrt(np.mean((found.centres - centres) ** 2))


@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize("width", [0.8, 1.2])
def test_centre_flux_and_snr_at_a_matched_snr_of_10(width, polarity):
    rng = np.random.default_rng(0)
    centres, peak = GRID + rng.uniform(-0.5, 0.5, GRID.shape), polarity * 10 / (width * np.sqrt(np.pi))
    glare = 1000 + 0.8 * np.arange(320)
    frame = glare + planted(centres, peak, width) + rng.normal(0, 1, (320, 320))
    found = measure(roughly(centres), SceneFrame(frame, None))
    assert error(found, centres) < 0.2
    assert found.snr.mean() == pytest.approx(10, rel=0.06)
    assert found.flux.mean() == pytest.approx(2 * np.pi * width**2 * peak, rel=0.08)


def test_a_streak_is_measured_at_its_middle():
    steps = np.linspace(-8, 8, 33)[:, None] * [0.8, 0.6]
    frame = planted(steps + np.array([100.3, 90.6]), 10) + np.random.default_rng(0).normal(0, 1, (320, 320))
    found = measure(roughly(np.array([[101, 90]]), 16), SceneFrame(frame, None))
    assert found.centres[0] == pytest.approx([100.3, 90.6], abs=0.1)
    assert found.flux[0] == pytest.approx(33 * 10 * 2 * np.pi * 1.2**2, rel=0.03)


def test_a_target_too_dim_for_one_frame_keeps_the_detectors_centre():
    frame = planted(GRID, 0.5) + np.random.default_rng(0).normal(0, 1, (320, 320))
    np.testing.assert_array_equal(measure(roughly(GRID), SceneFrame(frame, None)).centres, GRID)


def test_corners_and_flat_frames_can_be_measured():
    corners = np.array([[0.0, 0], [8, 5]])
    found = measure(roughly(corners, 1), SceneFrame(np.zeros((6, 9), np.uint16), None))
    assert (found.centres.tolist(), found.flux.tolist()) == (corners.tolist(), [0, 0])
    assert np.isnan(found.snr).all()


class Oracle(dimspot.Detector):
    name, min_score = "oracle", 0.5

    def __init__(self, paths):
        self._paths = iter(paths)

    def _predict(self, window, missing):
        return dimspot.detector.Prediction(roughly(next(self._paths)))


@pytest.mark.parametrize(("pattern", "speed"), [(10, 3), (0, 3), (0, 0.3), (0, 0)])
def test_a_fixed_pattern_is_taken_away_and_a_slow_target_is_not(pattern, speed):
    rng = np.random.default_rng(1)
    paths = GRID[::3] + rng.random((17, 2)) + speed * np.arange(-4, 5)[:, None, None] * np.array([0.8, 0.6])
    sensor = rng.normal(500, pattern, (320, 320))
    frames = [sensor + planted(centres, 10) + rng.normal(0, 1, sensor.shape) for centres in paths]
    found = Detections.join(list(Photometry(Oracle(paths)).detect_sequence(frames)))
    assert error(found, np.vstack(paths)) < 0.13
    assert found.flux.mean() == pytest.approx(2 * np.pi * 1.2**2 * 10, rel=0.08)


@pytest.mark.parametrize("name", ["cfar", "mpcm", "top-hat"])
def test_centres_are_good_whatever_the_detector(name):
    rng = np.random.default_rng(2)
    centres = GRID + rng.uniform(-0.5, 0.5, GRID.shape)
    found = Photometry(dimspot.load(name)).detect(planted(centres, 10) + rng.normal(100, 1, (320, 320)))
    misses = np.linalg.norm(centres[:, None] - found.centres, axis=2).min(axis=1)
    assert (misses < 2).mean() > 0.8
    assert np.sqrt(np.mean(misses[misses < 2] ** 2)) < 0.2


@needs_neossat
def test_movers_planted_in_real_frames():
    frames = [fits.getdata(file)[200:520, 100:420] for file in sorted(NEOSSAT.glob("*.fits"))[3:]]
    noise = (
        1.4826 * np.median(np.abs((change := frames[5] - 1.0 * frames[4]) - np.median(change))) / np.sqrt(2)
    )
    rng = np.random.default_rng(3)
    paths = GRID + rng.random(GRID.shape) + np.arange(-4, 5)[:, None, None] * np.array([2.4, 1.8])
    frames = [frame + planted(centres, 10 * noise) for frame, centres in zip(frames, paths, strict=True)]
    found = Detections.join(list(Photometry(Oracle(paths)).detect_sequence(frames)))
    misses = np.linalg.norm(found.centres - np.vstack(paths), axis=1)
    assert np.median(misses) < 0.2


def tangent_plane(header, x, y):
    """The gnomonic projection in closed form, from pixel indices to degrees."""
    matrix = [[header["CD1_1"], header["CD1_2"]], [header["CD2_1"], header["CD2_2"]]]
    east, north = np.radians(matrix @ np.array([x + 1 - header["CRPIX1"], y + 1 - header["CRPIX2"]]))
    ra, dec = np.radians([header["CRVAL1"], header["CRVAL2"]])
    below = np.cos(dec) - north * np.sin(dec)
    place = ra + np.arctan2(east, below), np.arctan2(np.sin(dec) + north * np.cos(dec), np.hypot(east, below))
    return np.degrees(place) % [360, 360] - [0, 360 * (place[1] < 0)]


@needs_neossat
def test_the_comet_lies_where_its_header_says():
    pixels, header = fits.getdata(sorted(NEOSSAT.glob("*.fits"))[5], header=True)
    found = measure(roughly(np.array([[550.0, 522]]), 21), SceneFrame(pixels, None))
    columns = sky_columns(found, header)
    place = [columns["ra"][0], columns["dec"][0]]
    assert place == pytest.approx(tangent_plane(header, *found.centres[0]), abs=0.1 / 3600)
    # The telescope was aimed at the comet. Its tail draws the centre of light a little from its head.
    head = ndimage.gaussian_filter(ndimage.median_filter(pixels[500:545, 530:580], 3).astype(float), 2)
    assert found.centres[0] == pytest.approx(np.argwhere(head == head.max())[0, ::-1] + (530, 500), abs=2.5)
    assert place == pytest.approx([header["CRVAL1"], header["CRVAL2"]], abs=1 / 60)
    assert columns["snr"][0] > 20


WCS = {
    "CTYPE1": "RA---TAN",
    "CTYPE2": "DEC--TAN",
    "CRVAL1": 0.01,
    "CRVAL2": -70.0,
    "CRPIX1": 50,
    "CRPIX2": 40,
}
WCS |= {"CD1_1": -8e-4, "CD1_2": 1e-4, "CD2_1": 1e-4, "CD2_2": 8e-4}


def columns_of(cards, flux=100.0):
    found = Detections(
        np.ones((1, 4)), np.array([[99.0, 3]]), np.ones(1), np.array(["a"]), flux=np.array([flux])
    )
    return {name: column[0] for name, column in sky_columns(found, fits.Header(cards)).items()}


@pytest.mark.parametrize("more", [{}, {"NAXIS": 3, "CTYPE3": "TIME", "CD3_3": 1.0}, {"CUNIT1": "degrees"}])
def test_sky_places_follow_the_closed_form(more):
    columns = columns_of(WCS | more)
    assert [columns["ra"], columns["dec"]] == pytest.approx(tangent_plane(WCS, 99, 3), abs=1e-7)


def test_a_galactic_wcs_gives_right_ascension_and_declination():
    centre = {
        "CTYPE1": "GLON-TAN",
        "CTYPE2": "GLAT-TAN",
        "CRVAL1": 0,
        "CRVAL2": 0,
        "CRPIX1": 100,
        "CRPIX2": 4,
    }
    columns = columns_of(WCS | centre)
    assert [columns["ra"], columns["dec"]] == pytest.approx([266.405, -28.936], abs=1e-3)


@pytest.mark.parametrize(
    "cards",
    [{}, WCS | {"CTYPE2": "DEC--XYZ"}, {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}, {"CTYPE1": "WAVE"}],
)
def test_without_a_whole_wcs_there_is_no_place(cards):
    assert list(columns_of(cards)) == ["flux"]


@pytest.mark.parametrize(
    ("cards", "magnitude"),
    [
        ({"MAGZP": 25}, 20),
        ({"MAGZERO": "25.0", "EXPTIME": 100}, 20),
        ({"MAGZPT": 25, "EXPTIME": 100}, 25),
        ({"MAGZPT": 25, "EXPTIME": 100, "BUNIT": "ADU/s"}, 20),
    ],
)
def test_a_zero_point_gives_a_magnitude(cards, magnitude):
    assert columns_of(cards)["mag"] == pytest.approx(magnitude)
    assert np.isnan(columns_of(cards, flux=-5.0)["mag"])


def test_a_faint_target_does_not_take_the_place_or_the_flux_of_a_bright_neighbour():
    frame = planted(np.array([[50, 50], [57, 50]]), np.array([3, 3000])) + np.random.default_rng(0).normal(
        0, 1, (320, 320)
    )
    found = measure(roughly(np.array([[50.0, 50]])), SceneFrame(frame, None))
    assert found.centres[0] == pytest.approx([50, 50], abs=0.5)
    assert found.flux[0] < 0.01 * 3000 * 2 * np.pi * 1.2**2
