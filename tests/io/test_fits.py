from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

from dimspot.io.clips import Clip, find_clips
from dimspot.io.images import read_image

SKY = np.arange(48, dtype=np.uint16).reshape(6, 8) + 7000
MIDDLE = datetime(1998, 3, 4, 12, 0, 5, tzinfo=UTC)


def write(path, data=SKY, cards=()):
    fits.writeto(path, data, fits.Header(dict(cards)))
    return path


def frames(path):
    (clip,) = find_clips(path)
    return list(clip.frames())


@pytest.mark.parametrize(
    "cards",
    [
        {"DATE-OBS": "1998-03-04T12:00:00", "EXPTIME": 10},
        {"DATE-OBS": "1998-03-04 12:00:00.000Z", "EXPOSURE": "10.0"},
        {"DATE-OBS": "1998-03-04T13:00:05+01:00"},
        {"DATE-OBS": "1998-03-04", "TIME-OBS": "12:00:00", "EXPTIME": 10},
        {"DATE-OBS": "04/03/98", "UT": "12:00:00.0", "EXPTIME": 10},
        {"DATE-OBS": "1998-03-04", "MJD-OBS": 50876.5, "EXPTIME": 10},
        {"DATE-OBS": "1998-03-04", "UT": "9:00:00", "EXPTIME": 6 * 3600 + 10},
        {"JD": 2450877.0, "EXPTIME": 10},
        {"DATE-OBS": "1998-03-04T11:00:00", "DATE-AVG": "1998-03-04T12:00:05", "EXPTIME": 10},
        {"DATE-OBS": "1998-03-04T12:00:31", "TIMESYS": "TAI", "EXPTIME": 10},
    ],
)
def test_the_clock_is_the_middle_of_the_exposure(tmp_path, cards):
    (frame,) = frames(write(tmp_path / "a.fits", cards=cards))
    assert abs(frame.clock - MIDDLE) < timedelta(milliseconds=1)
    assert frame.header["NAXIS1"] == 8


@pytest.mark.parametrize("date", ["1998-03-04", "unknown", 5, None])
def test_a_date_with_no_time_of_day_gives_no_clock(tmp_path, date):
    assert frames(write(tmp_path / "a.fits", cards={"DATE-OBS": date}))[0].clock is None


@pytest.mark.parametrize(("seconds", "times"), [((0, 10, 40), [10, 40]), ((0, 10, 10), [None, None])])
def test_times_count_from_the_first_file_whichever_are_wanted(tmp_path, seconds, times):
    files = [
        write(tmp_path / f"{at}.fits", cards={"DATE-OBS": f"1998-03-04T12:00:{second:02}"})
        for at, second in enumerate(seconds)
    ]
    assert [frame.time for frame in Clip("night", tuple(files), "sequence").frames(bool)] == times


@pytest.mark.parametrize(
    "cards",
    [
        {"DATE-OBS": "1998-03-04T12:00:00", "EXPTIME": 10, "CTYPE3": "TIME", "CDELT3": 1, "CUNIT3": "min"},
        {"DATE-AVG": "1998-03-04T12:01:05", "EXPTIME": 10, "KCT": 60},
    ],
)
def test_the_planes_of_a_cube_follow_its_cadence(tmp_path, cards):
    read = frames(write(tmp_path / "a.fits", np.stack([SKY] * 3), cards))
    assert [frame.time for frame in read] == [0, 60, 120]
    assert read[2].clock == MIDDLE + timedelta(minutes=2)


@pytest.mark.parametrize(("planes", "cards"), [(3, {"EXPTIME": 10}), (5, {"CTYPE3": "WAVE"})])
def test_three_planes_are_colours_and_a_spectral_axis_is_bands(tmp_path, planes, cards):
    cube = np.stack([SKY + at for at in range(planes)])
    assert_array_equal(read_image(write(tmp_path / "a.fits", cube, cards)), np.moveaxis(cube, 0, 2))


@pytest.mark.parametrize(
    ("names", "chips"),
    [
        (["CCD 1", "CCD/2"], ["CCD_1", "CCD_2"]),
        (["SCI", "SCI"], ["SCI1", "SCI2"]),
        ([None, None], ["1", "3"]),
    ],
)
def test_each_image_is_a_chip_and_its_errors_are_not(tmp_path, names, chips):
    units = [fits.PrimaryHDU(header=fits.Header({"DATE-OBS": "1998-03-04T12:00:05"}))]
    for at, name in enumerate(names):
        units += [fits.ImageHDU(SKY + at, name=name, ver=at + 1), fits.ImageHDU(SKY, name="ERR", ver=at + 1)]
    fits.HDUList(units).writeto(tmp_path / "a.fits")
    clips = find_clips(tmp_path)
    assert [(clip.name, clip.kind) for clip in clips] == [(f"a.fits[{chip}]", "still") for chip in chips]
    for at, clip in enumerate(clips):
        (frame,) = clip.frames()
        assert_array_equal(frame.pixels, SKY + at)
        assert frame.clock == MIDDLE


@pytest.mark.parametrize(("dtype", "value"), [(np.int16, -32768), (np.uint16, 0)])
@pytest.mark.parametrize("planes", [1, 2])
def test_blank_pixels_are_nan(tmp_path, dtype, value, planes):
    stored = np.stack([np.where(SKY == 7010, value, SKY).astype(dtype)] * planes)
    for frame in frames(write(tmp_path / "a.fits", stored, {"BLANK": -32768})):
        assert_array_equal(frame.pixels, np.where(SKY == 7010, np.nan, SKY))
