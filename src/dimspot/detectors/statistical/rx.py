"""Reed and Yu's anomaly detector: a pixel's squared Mahalanobis distance from its background's spectra."""

from collections.abc import Iterator

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background
from dimspot.detectors.statistical.base import DEFAULT_PFA, StatisticalDetector
from dimspot.detectors.statistical.scan import scan
from dimspot.detectors.statistical.spectra import Spectra, known_pixels, useful_bands
from dimspot.detectors.statistical.tails import confidence
from dimspot.errors import DimspotError
from dimspot.pixels.ring import Ring

_LEAST_PIXELS = 9
"""A frame with fewer known pixels has no background to speak of, which is not its bands' fault."""


class Rx(StatisticalDetector):
    """Finds pixels whose spectrum is unlike their background's.

    Args:
        window: The odd side of the square that is a pixel's background. By default it is the whole frame.
        guard: The odd side of the square in its middle that is left out, which should cover a target.
        pfa: The false alarms per pixel on Gaussian noise.
        min_score: -log10 of that rate, which takes its place.
        threads: How many tiles are worked on at once.
    """

    name = "rx"

    def __init__(
        self,
        window: int | None = None,
        guard: int | None = None,
        pfa: float = DEFAULT_PFA,
        min_score: float | None = None,
        threads: int = 1,
    ) -> None:
        super().__init__(pfa, min_score, threads)
        if window is None and guard is not None:
            raise DimspotError("rx has a guard only inside a window. Set window too, such as window=21.")
        self.ring = None if window is None else Ring.checked(window, guard)

    def _test(self, cube: Array, missing: Array | None, count: int) -> list[Array]:
        if self.ring is None:
            return _whole_frame(cube, missing, count)
        cube = useful_bands(cube, missing)
        self.ring.require(cube.shape[2])
        return scan(_local, cube, missing, self.ring, count, self.threads)


def _local(around: Background) -> Iterator[Array]:
    bands, count = len(around.values), around.count
    distance = around.distance(around.excess()) * (count > bands)
    yield distance * (count - 1)
    # Hotelling's law: the pixel is no part of the sample that it is measured against.
    yield confidence(distance * (count / (count + 1)), bands, count - bands)


def _whole_frame(cube: Array, missing: Array | None, count: int) -> list[Array]:
    pixels = known_pixels(cube, missing)
    distance, bands = Spectra.of(pixels).distances(pixels)
    freedom = len(pixels) - 1 - bands
    if freedom < 1 and len(pixels) >= _LEAST_PIXELS:
        raise DimspotError(
            f"A frame of {len(pixels)} known pixels is too small for {cube.shape[2]} bands: their covariance "
            "is singular. Use a larger frame or fewer bands."
        )
    maps = [distance]
    if count > 1 and bands:
        # Wilks's law: the pixel is part of its own background, which bounds its distance.
        share = np.minimum(distance * np.float32(len(pixels) / (len(pixels) - 1) ** 2), 1 - 1e-7)
        maps.append(confidence(share / (1 - share), bands, freedom))
    elif count > 1:
        maps.append(np.zeros_like(distance))
    if missing is None:
        return [values.reshape(cube.shape[:2]) for values in maps]
    whole = np.zeros((count, *missing.shape), np.float32)
    whole[:, ~missing] = maps
    return list(whole)
