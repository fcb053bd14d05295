"""Local Mahalanobis distances in hyperspectral frames, where a pixel's covariance fills the cache."""

import numpy as np
from scipy.linalg.blas import dsyrk, dtrsv
from scipy.linalg.lapack import dpotrf

from dimspot.detections import Array


def distance(
    values: Array, known: Array | None, vectors: Array, floors: Array, window: int, guard: int
) -> Array:
    """(H, W) v' S^-1 v, from (J, H, W) `values` and (H, W, J) `vectors` and `floors`. See `Background`."""
    bands, height, width = values.shape
    # With a band of ones in front, the factorisation takes out the mean by itself.
    pixels = np.dstack([np.ones((height, width)) if known is None else known, *values])
    vectors, floors = (np.pad(part, ((0, 0), (0, 0), (1, 0))) for part in (vectors, floors))
    result, work = np.zeros((height, width)), np.empty((bands + 1,) * 2, order="F")
    for y in range(height):
        sums, before = np.zeros_like(work), (slice(0, 0),) * 2
        outer, inner = (pixels[_span(y, side, height)].transpose(1, 0, 2).copy() for side in (window, guard))
        for x in range(width):
            now = _span(x, window, width), _span(x, guard, width)
            if now != before:
                (gained, lost), (hidden, freed) = (
                    (strip[old.stop : new.stop], strip[old.start : new.start])
                    for strip, old, new in zip((outer, inner), before, now, strict=True)
                )
                for sign, parts in ((1, (gained, freed)), (-1, (lost, hidden))):
                    change = np.concatenate([part.reshape(-1, bands + 1) for part in parts])
                    if len(change):
                        dsyrk(sign, change.T, 1, sums, lower=True, overwrite_c=True)
                before, usable = now, _factor(sums, floors[y, x], work)
            if usable:
                white = dtrsv(work, vectors[y, x], lower=True)
                result[y, x] = white @ white
    return result


def _span(at: int, side: int, length: int) -> slice:
    start = max(min(at - side // 2, length - side), 0)
    return slice(start, min(start + side, length))


def _factor(sums: Array, floor: Array, work: Array) -> bool:
    """Leave the Cholesky factor of `sums` in `work`, with a ridge if it is singular. False if that fails."""
    work[:] = sums
    failed = dpotrf(work, lower=True, clean=False, overwrite_a=True)[1]
    if failed or (work.diagonal() ** 2 < floor).any():
        work[:] = sums + np.diag(floor + 1e-12 * np.abs(sums.diagonal()) * (floor > 0))
        failed = dpotrf(work, lower=True, clean=False, overwrite_a=True)[1]
    return not failed
