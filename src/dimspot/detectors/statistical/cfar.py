"""The SNR detector: (pixel - mean) / deviation of the ring around it, at a constant false-alarm rate."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from dimspot.arguments import choice
from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background
from dimspot.detectors.statistical.base import DEFAULT_PFA, StatisticalDetector, direction
from dimspot.detectors.statistical.fusion import AndLaw, band_snr, summed_snr
from dimspot.detectors.statistical.scan import scan
from dimspot.detectors.statistical.spectra import useful_bands
from dimspot.detectors.statistical.tails import confidence
from dimspot.errors import DimspotError
from dimspot.pixels import as_frame, grey
from dimspot.pixels.ring import Ring

_BIN, _BINS = 0.5, 128
"""The width in SNR, and the number, of the histogram's bins. Narrower ones have dips by chance."""


class Cfar(StatisticalDetector):
    """Compares each pixel with the mean and deviation of the ring of pixels around it.

    Args:
        window: The odd outer side of the ring, in pixels.
        guard: The odd inner side, which should cover a target. By default it is just under half the window.
        polarity: "bright", "dark" or "both".
        fusion: How bands are joined. "grey" first makes one band of them, "and" wants each to pass, and
            "sum" adds their SNRs.
        threshold: "pfa", or "valley" for the first dip in each frame's histogram of SNRs.
        pfa: The false alarms per pixel on Gaussian noise, 1e-6 by default.
        min_score: -log10 of that rate, which takes its place.
        threads: How many tiles are worked on at once.
    """

    name = "cfar"

    def __init__(
        self,
        window: int = 21,
        guard: int | None = None,
        polarity: str = "bright",
        fusion: str = "grey",
        threshold: str = "pfa",
        pfa: float | None = None,
        min_score: float | None = None,
        threads: int = 1,
    ) -> None:
        self.valley = choice("threshold", threshold, ("pfa", "valley")) == "valley"
        if self.valley and pfa is not None:
            raise DimspotError("threshold='valley' takes its threshold from the frame. Leave out pfa.")
        super().__init__((0.5 if self.valley else DEFAULT_PFA) if pfa is None else pfa, min_score, threads)
        self.ring, self.direction = Ring.checked(window, guard), direction(polarity)
        self.fusion = choice("fusion", fusion, ("grey", "and", "sum"))

    def _test(self, cube: Array, missing: Array | None, count: int) -> list[Array]:
        cube = np.atleast_3d(grey(as_frame(cube))) if self.fusion == "grey" else useful_bands(cube, missing)
        law = None
        if self.fusion == "and" and cube.shape[2] > 1 and count > 1:
            self.ring.require(cube.shape[2])
            law = AndLaw.of(cube, missing, self.ring.count - 1)
        maps = scan(partial(self.maps, law=law), cube, missing, self.ring, count, self.threads)
        if self.valley and count > 1:
            maps[1] *= maps[0] >= valley(maps[0] if missing is None else maps[0][~missing])
        return maps

    def maps(self, around: Background, law: AndLaw | None = None) -> Iterator[Array]:
        if self.fusion == "sum":
            snrs = [summed_snr(around)]
        else:
            snrs = [band_snr(around, band) for band in range(len(around.values))]
        low, high = reduce(np.minimum, snrs), reduce(np.maximum, snrs)
        snr = low if self.direction > 0 else -high if self.direction else np.maximum(low, -high)
        count = around.count
        yield snr * (count > 1)
        # Student's law, widened by the error of the ring's mean.
        result = confidence(snr * snr * (count / np.maximum(count * count - 1, 1)), 1, count - 1, snr)
        result = result if law is None else law(result)
        yield result if self.direction else np.maximum(result - np.log10(2), 0)


def valley(snrs: Array) -> float:
    """The middle of the first dip above the background's peak in a histogram of SNRs; infinite if none."""
    counts = np.bincount(np.clip(snrs / _BIN, 0, _BINS).astype(np.intp).ravel())
    # All that is below 0 falls in the first bin, so the background's peak is there.
    rises = np.flatnonzero(np.diff(counts) > 0)
    if not len(rises):
        return np.inf
    start = int(np.argmax(counts == counts[rises[0]]))
    return (start + rises[0] + 1) / 2 * _BIN
