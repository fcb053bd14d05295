"""A target at every position, one position at a time, for the cost of one pass over the frame."""

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background, correlate
from dimspot.pixels.ring import Ring


class Planted(Background):
    """What each pixel would see if the only target were centred on it.

    A window's sums are linear or quadratic in the target's height, so those of the clean frame and its
    correlation with the target give them all. This holds for pixels half a window or more from the edge.
    """

    def __init__(self, block: Array, ring: Ring, target: Array, heights: Array) -> None:
        """`target` is a square pattern with an odd side; `heights` (J, H, W) multiply it at each position."""
        self._clean = clean = Background(block, None, ring)
        vars(self).update(vars(clean))
        self._target, self._heights = _centred(target, ring.window), heights
        in_ring = self._target.copy()
        guard = slice((ring.window - ring.guard) // 2, (ring.window + ring.guard) // 2)
        in_ring[guard, guard] = 0
        total = in_ring.sum()
        self._energy = (in_ring**2).sum() - total**2 * self.share
        self._overlaps = [
            correlate(plane, in_ring) - mean * total
            for plane, mean in zip(clean.values, clean.means, strict=True)
        ]
        self.values = clean.values + heights * self._target[ring.window // 2, ring.window // 2]
        self.means = list(clean.means + heights * total * self.share)

    def scatter(self, first: int, second: int) -> Array:
        one, other = self._heights[first], self._heights[second]
        added = one * self._overlaps[second] + other * self._overlaps[first] + one * other * self._energy
        return self._clean.scatter(first, second) + added

    def correlate(self, band: int, pattern: Array) -> Array:
        overlap = (_centred(pattern, self.ring.window) * self._target).sum()
        return self._clean.correlate(band, pattern) + self._heights[band] * overlap


def _centred(pattern: Array, side: int) -> Array:
    return np.pad(pattern, [((side - length) // 2,) * 2 for length in pattern.shape])
