import os
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from lxml import etree

import dimspot
from dimspot.inference.ades import check

# The IAU publishes it at https://github.com/IAU-ADES/ADES-Master, as xsd/submit.xsd.
SCHEMA = Path(os.environ.get("ADES_SCHEMA", "submit.xsd")).absolute()
SCALE = 1 / 3600
HEADER = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10.0, "CRVAL2": 0.0, "CRPIX1": 1, "CRPIX2": 1}
HEADER |= {
    "CDELT1": SCALE,
    "CDELT2": SCALE,
    "EXPTIME": 20,
    "MAGZP": 25,
    "OBSERVER": "A. <B> & C",
    "APTDIA": 356,
}
HEADER |= {"JPOS2_1": -5734.1118, "JPOS2_2": 2267.6506, "JPOS2_3": -3650.7219}
OPTIONS = {"station": "500", "design": "reflector"}
PATH = np.array([20.3, 30.6]) + np.arange(5)[:, None] * np.array([7.1, 3.2])


def report(tmp_path, path=PATH, chips=(None,)):
    """The file that `detect` writes of a star, and of a mover of magnitude 15."""
    (night := tmp_path / "night").mkdir()
    rows, columns = np.ogrid[:96, :96]
    for number, place in enumerate(path):
        image = np.random.default_rng(number).normal(1000, 10, (96, 96))
        for x, y in (place, (70, 75)):
            image += (
                1e4 / (2 * np.pi * 1.2**2) * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 1.2**2))
            )
        header = fits.Header(HEADER | {"DATE-OBS": f"2026-03-01T22:0{number}:00"})
        units = [fits.ImageHDU(image.astype(np.float32), header, chip) for chip in chips]
        fits.HDUList([fits.PrimaryHDU(), *units]).writeto(night / f"{number}.fits")
    detector = dimspot.load("cfar", pfa=1e-9)
    dimspot.detect_files(night, detector, tmp_path / "out", sequence=True, save="ades", ades=OPTIONS)
    return tmp_path / "out/ades.xml"


@pytest.mark.parametrize("chips", [(None,), ("A", "B")])
def test_the_mover_is_reported_and_the_star_is_not(chips, tmp_path):
    root = etree.parse(report(tmp_path, chips=chips))

    def column(name):
        return root.xpath(f"//optical/{name}/text()")

    assert len(set(column("trkSub"))) == len(chips)
    assert column("obsTime") == [f"2026-03-01T22:0{number}:10.000Z" for number in range(5)] * len(chips)
    places = (np.array([column("ra"), column("dec")], float).T - [10, 0]) / SCALE
    np.testing.assert_allclose(places, np.vstack([PATH] * len(chips)), atol=0.05)
    np.testing.assert_allclose(np.array(column("mag"), float), 15, atol=0.05)
    assert (column("stn")[0], column("pos1")[0]) == ("500", "-5734.1118")
    assert root.xpath("//observers/name/text() | //aperture/text()") == ["A. <B> & C", "0.356"]


@pytest.mark.skipif(not SCHEMA.exists(), reason="set ADES_SCHEMA to the path of the IAU's submit.xsd")
def test_the_report_meets_the_published_schema(tmp_path):
    etree.XMLSchema(file=str(SCHEMA)).assertValid(etree.parse(report(tmp_path)))


def test_a_night_of_stars_gives_no_report(tmp_path):
    assert not report(tmp_path, PATH[[0] * 5]).exists()


def test_nothing_is_invented():
    header = fits.Header({key: value for key, value in HEADER.items() if key not in ("OBSERVER", "APTDIA")})
    with pytest.raises(dimspot.DimspotError, match=r"(?s)station=.*observer=.*design=.*aperture="):
        check(header, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"staton": "500"}, "Did you mean 'station'"),
        ({"station": "5"}, "valid station"),
        ({"aperture": "0"}, "metres"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(dimspot.DimspotError, match=message):
        check(fits.Header(HEADER), OPTIONS | options)


@pytest.mark.parametrize("header", [None, fits.Header()])
def test_frames_without_a_wcs_are_refused(header):
    with pytest.raises(dimspot.DimspotError, match="WCS"):
        check(header, OPTIONS)


def test_a_night_stays_in_the_report_when_its_frames_are_gone(tmp_path):
    before = report(tmp_path).read_text()
    (tmp_path / "night").rename(tmp_path / "next")
    detector, options = dimspot.load("cfar", pfa=1e-9), OPTIONS | {"station": "g96"}
    dimspot.detect_files(
        tmp_path / "next", detector, tmp_path / "out", sequence=True, save="ades", ades=options
    )
    root = etree.parse(tmp_path / "out/ades.xml")
    assert root.xpath("//optical/stn/text()") == ["G96"] * 2 * before.count("<optical>")


def test_a_card_without_its_quotes_is_read(tmp_path):
    fits.writeto(
        file := tmp_path / "a.fits", np.zeros((32, 32)), fits.Header(HEADER | {"OBSERVER": "A. Name"})
    )
    file.write_bytes(file.read_bytes().replace(b"'A. Name '", b" A. Name  "))
    summary = dimspot.detect_files(file, dimspot.load("cfar"), tmp_path / "out", save="ades", ades=OPTIONS)
    assert (summary.frames, summary.failed) == (1, [])
