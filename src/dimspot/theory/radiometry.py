"""The SNR of a warm target against its range."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from dimspot.arguments import number
from dimspot.errors import DimspotError

_SECOND_CONSTANT = 14_387.768_775_039_337
"""h c / k, of Planck's law, in micrometre kelvins."""
_NEAREST, _FARTHEST = 1e-6, 1e9
"""Kilometres."""


def band_radiance(temperature: float, band: tuple[float, float]) -> float:
    """The radiance in W / (m^2 sr) of a black body at `temperature` kelvins, in a `band` of micrometres."""
    short = number("the band's shorter wavelength", band[0], 1e-3, 1e6)
    long = number("the band's longer wavelength", band[1], short, 1e6)
    if not number("a temperature, in kelvins,", temperature, 0, 1e8):
        return 0.0
    low, high = (_SECOND_CONSTANT / (wavelength * temperature) for wavelength in (long, short))
    # In these units Planck's curve is the same for every temperature, and is spent 60 past any start.
    share, _ = scipy.integrate.quad(
        lambda x: x**3 * math.exp(-x) / -math.expm1(-x), low, min(high, low + 60), epsabs=0
    )
    return scipy.constants.sigma * temperature**4 / math.pi * share * 15 / math.pi**4


@dataclass(frozen=True)
class GreyBody:
    """A target that emits the same share of a black body's light at every wavelength."""

    temperature: float
    """Kelvins."""
    area: float
    """Square metres, as seen from the sensor."""
    emissivity: float = 1.0

    def __post_init__(self) -> None:
        number("area", self.area, 1e-12)
        number("emissivity", self.emissivity, 0, 1)


@dataclass(frozen=True)
class Sensor:
    """A camera's optics and noise."""

    band: tuple[float, float]
    """Micrometres."""
    aperture: float
    """Its diameter, in metres."""
    noise: float
    """The deviation of a pixel's output. With a responsivity of 1, the noise-equivalent power in watts."""
    responsivity: float = 1.0
    """Output per watt, such as V / W, in the unit of `noise`."""
    transmission: float = 1.0
    """The share of the light in the aperture that reaches the target's brightest pixel."""
    pixel: float | None = None
    """The angle that a pixel covers, in microradians. Without it, the target is a point at every range."""

    def __post_init__(self) -> None:
        for name in ("aperture", "noise", "responsivity", *(("pixel",) if self.pixel is not None else ())):
            number(name, getattr(self, name), 1e-30)
        number("transmission", self.transmission, 0, 1)


@dataclass(frozen=True)
class Link:
    """A sensor that looks at a target."""

    target: GreyBody
    sensor: Sensor
    background: float = 0.0
    """The temperature of the black body that the target hides, in kelvins."""
    extinction: float = 0.0
    """Per kilometre: the air lets exp(-extinction * range) through."""

    def __post_init__(self) -> None:
        number("extinction", self.extinction, 0, 1e3)

    def snr(self, kilometres: ArrayLike) -> Any:
        """The SNR of the target, be it brighter or darker than its background, at one range or several."""
        target, sensor, ranges = self.target, self.sensor, np.asarray(kilometres, np.float64)
        if not (ranges > 0).all():
            raise DimspotError("A range must be above 0 kilometres.")
        own, hidden = (band_radiance(each, sensor.band) for each in (target.temperature, self.background))
        solid_angle = target.area / (ranges * 1e3) ** 2
        if sensor.pixel:
            solid_angle = np.minimum(solid_angle, (sensor.pixel * 1e-6) ** 2)
        irradiance = abs(target.emissivity * own - hidden) * solid_angle * np.exp(-self.extinction * ranges)
        power = irradiance * math.pi * sensor.aperture**2 / 4 * sensor.transmission
        return (power * sensor.responsivity / sensor.noise)[()]

    def reach(self, snr: float) -> float:
        """The range in kilometres past which the SNR is under `snr`: 0 if it is so at every range."""
        if self.snr(_NEAREST) < number("snr", snr, 0):
            return 0.0
        if self.snr(_FARTHEST) >= snr:
            return math.inf
        ends = math.log(_NEAREST), math.log(_FARTHEST)
        return math.exp(scipy.optimize.brentq(lambda log: self.snr(math.exp(log)) - snr, *ends, xtol=1e-12))
