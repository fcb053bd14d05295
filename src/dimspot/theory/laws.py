"""What a test's statistic does on white Gaussian noise, with and without a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy  # It loads a submodule on first use, so `mover` does not wait for scipy.stats.
from numpy.typing import ArrayLike

from dimspot.arguments import choice, whole
from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.pixels.ring import Ring

LEAST_PFA = 1e-15
MOST_SNR = 1e9
_MOST_PIXELS = 10**9
_STRONGEST = 1e3
"""The SNR beyond which SciPy's series for the noncentral t gives up."""


class Law(ABC):
    """Methods take numbers or arrays, which broadcast. Rates are per pixel."""

    @abstractmethod
    def _threshold(self, pfa: Array) -> Any: ...

    @abstractmethod
    def _passing(self, threshold: Array, snr: Array) -> Any:
        """The chance that the statistic passes, where an SNR of 0 is no target."""

    def threshold(self, pfa: ArrayLike) -> Any:
        """The threshold that noise passes at the rate `pfa`."""
        return self._threshold(_within("pfa", pfa, LEAST_PFA, 1 - LEAST_PFA))[()]

    def pfa(self, threshold: ArrayLike) -> Any:
        """The rate at which noise passes `threshold`."""
        return self.pd_at(0, threshold)

    def pd_at(self, snr: ArrayLike, threshold: ArrayLike) -> Any:
        """The chance that a target passes a given threshold."""
        given = np.broadcast_arrays(
            _within("threshold", threshold, -1e30, 1e30), _within("snr", snr, 0, MOST_SNR)
        )
        return np.asarray(self._passing(*given))[()]

    def pd(self, snr: ArrayLike, pfa: ArrayLike) -> Any:
        """The chance that a target is found, at the threshold for `pfa`."""
        return self.pd_at(snr, self.threshold(pfa))

    def needed_snr(self, pd: float, pfa: float) -> float:
        """The least SNR at which a target is found with the chance `pd`."""
        threshold, high = self.threshold(pfa), 1.0
        if _within("pd", pd, 0, 1 - 1e-9) <= self.pfa(threshold):
            return 0.0
        while self.pd_at(high, threshold) < pd:
            if (high := 4 * high) > MOST_SNR:
                raise DimspotError(
                    f"No SNR up to {MOST_SNR:g} gives that Pd. Take more pixels or a higher pfa."
                )
        return float(scipy.optimize.brentq(lambda snr: self.pd_at(snr, threshold) - pd, 0, high, rtol=1e-12))

    def roc(self, snr: float) -> tuple[Array, Array]:
        """(N,) Pfa and (N,) Pd, from (0, 0) to (1, 1)."""
        # Even steps in Gaussian deviations resolve both ends of a curve.
        rates = scipy.special.ndtr(np.linspace(-7, 7, 1401))
        return np.r_[0, rates, 1], np.r_[0, self.pd(snr, rates), 1]

    def area(self, snr: float) -> float:
        """The area under the ROC curve, by the trapezoid rule."""
        pfa, pd = self.roc(snr)
        return float(np.trapezoid(pd, pfa))


@dataclass(frozen=True)
class SnrLaw(Law):
    """(pixel - mean) / deviation, for a bright target whose SNR is its height in deviations, in each band.

    Mean and deviation are those of `pixels` neighbours, or are known if that is None. Independent `bands`
    are joined by "and", in which each must pass, or by "sum".
    """

    pixels: int | None = None
    bands: int = 1
    fusion: str = "sum"

    def __post_init__(self) -> None:
        whole("bands", self.bands, 1, 10_000)
        if self.pixels is not None:
            whole("pixels", self.pixels, 2, _MOST_PIXELS)
        object.__setattr__(self, "fusion", choice("fusion", self.fusion, ("sum", "and")))

    @classmethod
    def of_window(cls, window: int, guard: int | None = None, bands: int = 1, fusion: str = "sum") -> Self:
        """The law of the detector `cfar` with these settings."""
        return cls(Ring.checked(window, guard).count, bands, fusion)

    @property
    def _tests(self) -> int:
        return self.bands if self.fusion == "and" else 1

    def _threshold(self, pfa: Array) -> Any:
        each = pfa ** (1 / self._tests)
        if self.pixels is None:
            return scipy.stats.norm.isf(each)
        return scipy.stats.t.isf(each, self.pixels - 1) * np.sqrt(1 + 1 / self.pixels)

    def _passing(self, threshold: Array, snr: Array) -> Any:
        height = snr * np.sqrt(self.bands / self._tests)
        if self.pixels is None:
            return scipy.stats.norm.sf(threshold - height) ** self._tests
        freedom, widening = self.pixels - 1, np.sqrt(1 + 1 / self.pixels)
        at, shift = threshold / widening, height / widening
        chance = np.where(
            shift > 0,
            scipy.stats.nct.sf(at, freedom, np.minimum(shift, _STRONGEST)),
            scipy.stats.t.sf(at, freedom),
        )
        # Beside a strong target, the pixel's own noise no longer counts.
        strong = scipy.stats.chi2.cdf(freedom * (shift / np.maximum(at, 1e-9)) ** 2, freedom)
        return np.where(np.isnan(chance) | (shift > _STRONGEST), strong, chance) ** self._tests


@dataclass(frozen=True)
class GlrtLaw(Law):
    """The share r of the scatter of `pixels` pixels that a known pattern S explains, in `bands` bands.

    Its SNR is the generalised one, a = b' M^-1 b |S|^2, for strengths b and noise covariance M. A flat target
    of `area` pixels that is `s` deviations high in each of J independent bands has a = J * area * s^2.
    """

    pixels: int
    bands: int = 1

    def __post_init__(self) -> None:
        whole("pixels", self.pixels, whole("bands", self.bands, 1, 10_000) + 1, _MOST_PIXELS)

    @classmethod
    def of_window(cls, window: int, bands: int = 1) -> Self:
        """The law of the detector `glrt`, which spends one pixel of its window on the mean."""
        return cls(Ring.checked(window, None).window ** 2 - 1, bands)

    def _threshold(self, pfa: Array) -> Any:
        return scipy.stats.beta.isf(pfa, self.bands / 2, (self.pixels - self.bands) / 2)

    def _passing(self, threshold: Array, snr: Array) -> Any:
        freedom, share = self.pixels - self.bands, np.clip(threshold, 0, 1)
        with np.errstate(divide="ignore"):
            ratio = share / (1 - share) * freedom / self.bands
        found = scipy.stats.ncf.sf(ratio, self.bands, freedom, np.maximum(snr, 1e-9))
        return np.where(snr > 0, found, scipy.stats.beta.sf(share, self.bands / 2, freedom / 2))


def _within(name: str, given: ArrayLike, low: float, high: float) -> Array:
    values = np.asarray(given, np.float64)
    if (wrong := values[~((values >= low) & (values <= high))]).size:
        top = "under 1" if 0.999 < high < 1 else f"{high:g}"
        raise DimspotError(f"{name} must be from {low:g} to {top}, not {wrong[0]:g}.")
    return values
