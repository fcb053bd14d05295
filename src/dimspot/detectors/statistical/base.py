"""What the statistical detectors share: a threshold that is a false-alarm rate."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dimspot.arguments import choice, number, whole
from dimspot.detections import Array
from dimspot.detector import MapDetector
from dimspot.pixels import as_frame
from dimspot.pixels.missing import fill_missing

DEFAULT_PFA = 1e-6
POLARITIES = {"bright": 1, "dark": -1, "both": 0}


class StatisticalDetector(MapDetector):
    """Confidence is -log10 of the chance that Gaussian noise scores as high, as `min_score` is of `pfa`."""

    rate_setting = "pfa"

    def __init__(self, pfa: float, min_score: float | None, threads: int) -> None:
        rate = number("pfa, the false-alarm rate per pixel,", pfa, 1e-300, 0.5)
        self.min_score = -math.log10(rate) if min_score is None else number("min_score", min_score)
        self.threads = whole("threads", threads, 1, 4096)

    @abstractmethod
    def _test(self, cube: Array, missing: Array | None, count: int) -> list[Array]:
        """The first `count` of score and confidence, for an (H, W, J) frame with some known pixel."""

    def score_map(self, image: ArrayLike) -> Array:
        # The confidence costs as much again, and is not wanted here.
        frame, missing = fill_missing(as_frame(image))
        scores = self._run(np.atleast_3d(frame), missing, 1)[0]
        if missing is not None:
            scores[missing] = 0
        return scores

    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        score, confidence = self._run(np.atleast_3d(window[0]), missing, 2)
        return score, confidence

    def _run(self, cube: Array, missing: Array | None, count: int) -> list[Array]:
        if missing is not None and missing.all():
            return [np.zeros(cube.shape[:2], np.float32) for _ in range(count)]
        if cube.dtype.kind == "f" and cube.dtype.itemsize > 4:
            # No statistic depends on the gain, and squares must stay within range.
            peak = max(cube.max(), -cube.min())
            cube = cube if peak == 0 or 1e-60 < peak < 1e60 else cube / peak
        return self._test(cube, missing, count)


def direction(polarity: Any) -> int:
    """1 for bright targets, -1 for dark ones, 0 for both."""
    return POLARITIES[choice("polarity", polarity, list(POLARITIES))]
