import gzip

import cv2
import numpy as np
import pytest
from astropy.wcs import WCS

from dimspot.errors import DimspotError
from dimspot.simulate import stars
from dimspot.simulate.planting import seeded

SHAPE = (480, 640)


@pytest.mark.parametrize(("ra", "dec"), [(0.1, 5), (200, -60), (80, 88)])
def test_projection_is_astropys_tangent_plane(ra, dec):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [ra, dec]
    wcs.wcs.crpix, wcs.wcs.cdelt = [320.5, 240.5], [-12 / 3600] * 2
    inside, outside = seeded(0).uniform(0, [639, 479], (20, 2)), [[-3, 100], [300, 485]]
    sky = np.radians(wcs.wcs_pix2world(np.vstack([inside, outside]), 0))
    catalogue = stars.Catalogue(stars.direction(*sky.T), np.zeros(len(sky)))
    seen = stars.project(catalogue, stars.direction(*np.radians([ra, dec])), 0, SHAPE)
    assert seen[:, :2] == pytest.approx(inside, abs=1e-6)


def test_rendering_keeps_flux_and_position():
    light = cv2.moments(stars.render(np.array([[20.3, 30.8], [-40, 5]]), np.array([7, 100]), (60, 50), 1))
    assert light["m00"] == pytest.approx(7, rel=1e-4)
    assert [light["m10"] / 7, light["m01"] / 7] == pytest.approx([20.3, 30.8], abs=0.01)


def test_random_fields_are_like_tycho_2(shared):
    catalogue = stars.read_catalogue(shared / "space" / "tycho2.csv.gz")
    fields = [stars.star_field(seeded(field), SHAPE, None)[:, 2] for field in range(400)]
    share_of_sky = SHAPE[0] * SHAPE[1] * stars.PIXEL**2 / (4 * np.pi)
    for limit in (7, 8, 10, 11):
        expected = (catalogue.magnitudes <= limit).sum() * share_of_sky
        assert np.mean([(field <= limit).sum() for field in fields]) == pytest.approx(expected, rel=0.12)
    real = stars.star_field(seeded(0), SHAPE, catalogue)[:, 2]
    assert np.isin(real[real <= 10.9], catalogue.magnitudes).all()
    assert 10 < (real <= 11).sum() < (real > 11).sum()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", b"ra_deg,dec_deg,vt_mag\n90,0,5.5\n"),
        ("a.csv", "\ufeffName;VT_MAG; RA_deg;Dec_deg\r\n\r\nx;5.5;90;0\r\n;;;\r\n".encode()),
        ("a.csv.gz", gzip.compress(b"ra_deg\tdec_deg\tvt_mag\n90\t0\t5.5\n")),
    ],
    ids=["plain", "spreadsheet", "gzip"],
)
def test_catalogues_as_users_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    catalogue = stars.read_catalogue(tmp_path / name)
    assert catalogue.directions == pytest.approx(np.array([[0, 1, 0]]))
    assert catalogue.magnitudes.tolist() == [5.5]


@pytest.mark.parametrize(
    "data",
    [None, b"", b"\xff\xfe\x00", b"ra,dec\n1,2\n"]
    + [b"ra_deg,dec_deg,vt_mag\n" + row for row in (b"", b"1,200,3", b"1,x,3")],
)
def test_a_bad_catalogue_is_named(tmp_path, data):
    if data is not None:
        (tmp_path / "stars.csv").write_bytes(data)
    with pytest.raises(DimspotError, match=r"stars\.csv"):
        stars.read_catalogue(tmp_path / "stars.csv")
