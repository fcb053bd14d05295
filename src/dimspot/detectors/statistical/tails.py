"""From a test statistic to a confidence: -log10 of the chance that Gaussian noise scores as high.

Every test here explains a share r of a sample's scatter, and r is Beta(bands / 2, freedom / 2) on noise.
The functions take the odds r / (1 - r), which keep their precision where r nears 1.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from dimspot.detections import Array

_STEPS = 64
_REACH = 64
"""The table runs to about this many deviations, with `_STEPS` entries in each."""


def confidence(odds: Array, bands: int, freedom: Array | float, sign: Array | None = None) -> Array:
    """Float32, and 0 where there is no freedom. With `sign`, only pixels where it is positive can alarm."""
    decay = np.log1p(odds, dtype=np.float32)
    usual = max(float(np.max(freedom)), 1)
    at = np.sqrt(decay * np.float32(usual * _STEPS**2))
    values, slopes = _table(bands, usual)
    index = at.astype(np.intp)
    result = values.take(index, mode="clip") + slopes.take(index, mode="clip") * (at - np.floor(at))
    if (rare := (index >= len(values)) | (freedom != usual)).any():
        own = np.broadcast_to(freedom, odds.shape)[rare]
        result[rare] = _exact(decay[rare].astype(np.float64), bands, np.maximum(own, 1))
    if sign is not None:
        # Noise is as likely to have either sign, whatever its odds.
        result += np.float32(np.log10(2))
        result *= sign > 0
    result *= np.asarray(freedom) >= 1
    return result


@lru_cache(maxsize=64)
def _table(bands: int, freedom: float) -> tuple[Array, Array]:
    """The incomplete beta function costs ten times all the rest of a detector, so it is interpolated."""
    values = _exact((np.arange(_REACH * _STEPS + 1) / _STEPS) ** 2 / freedom, bands, freedom)
    return values[:-1].astype(np.float32), np.diff(values).astype(np.float32)


def _exact(decay: Array, bands: int, freedom: Array | float) -> Array:
    """`decay` is -ln(1 - r)."""
    a, b, rest = bands / 2, freedom / 2, np.exp(-decay)
    chance = special.betainc(b, a, rest)
    with np.errstate(all="ignore"):
        # Where the chance underflows, its series is geometric. Strong targets so keep their order.
        far = (
            a * np.log1p(-rest) - b * decay - special.betaln(a, b) - np.log(b - b * rest * (a + b) / (b + 1))
        )
        return np.abs(np.where(chance > 1e-290, np.log(chance), far)) / np.log(10)
