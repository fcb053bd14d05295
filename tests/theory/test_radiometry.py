from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.modeling.models import BlackBody

from dimspot.theory import GreyBody, Link, Sensor, band_radiance

LINK = Link(GreyBody(300, 2, 0.9), Sensor((8, 12), 0.1, 2e-6, responsivity=1e6, transmission=0.5))


@pytest.mark.parametrize(
    ("kelvins", "band"), [(300, (3, 5)), (300, (8, 12)), (5800, (0.4, 0.7)), (80, (3, 5))]
)
def test_radiance_is_plancks_law(kelvins, band):
    wavelengths = np.linspace(*band, 20_001) * units.um
    spectrum = BlackBody(kelvins * units.K)(wavelengths).to(
        "W / (m2 um sr)", units.spectral_density(wavelengths)
    )
    assert band_radiance(kelvins, band) == pytest.approx(np.trapezoid(spectrum, wavelengths).value, rel=1e-6)


def test_all_wavelengths_give_stefan_and_boltzmanns_law():
    assert np.pi * band_radiance(1000, (1e-3, 1e6)) == pytest.approx(56_703.74, rel=1e-6)


def test_snr_falls_with_the_square_of_the_range_and_with_the_air():
    watts = 0.9 * 38.5004 * 2 / 40e3**2 * np.pi * 0.05**2 * 0.5
    assert LINK.snr([40, 80]) == pytest.approx([watts / 2e-12, watts / 8e-12], rel=1e-4)
    assert replace(LINK, extinction=0.1).snr(40) == pytest.approx(LINK.snr(40) * np.exp(-4))


def test_reach_is_where_the_snr_is_lost():
    hazy = replace(LINK, extinction=0.2, background=250)
    assert hazy.snr(hazy.reach(6)) == pytest.approx(6)
    assert Link(GreyBody(300, 1), LINK.sensor, background=300).reach(6) == 0


def test_a_target_that_fills_its_pixel_gains_nothing_by_coming_nearer():
    link = replace(LINK, sensor=replace(LINK.sensor, pixel=1000))
    assert link.snr(0.1) == link.snr(1) < LINK.snr(1)
    assert link.snr(10) == LINK.snr(10)
