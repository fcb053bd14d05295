"""The filters as detectors. Sizes are in pixels; `min_score` is in deviations of the nearby clutter."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from dimspot.arguments import choice, number, several, whole, window
from dimspot.detections import Array
from dimspot.detector import MapDetector
from dimspot.detectors.filters.confidence import score_and_confidence
from dimspot.detectors.filters.contrast import aagd_filter, lcm_filter, mpcm_filter
from dimspot.detectors.filters.linear import butterworth_filter, local_mean_filter, log_filter
from dimspot.detectors.filters.rank import max_median_filter, top_hat_filter
from dimspot.detectors.filters.tiled import Filter
from dimspot.pixels import as_frame, grey
from dimspot.pixels.missing import fill_missing


class FilterDetector(MapDetector):
    def __init__(self, name: str, method: Filter, polarity: str, min_score: float, threads: int) -> None:
        self.name, self._method = name, method
        self._dark = choice("polarity", polarity, ("bright", "dark")) == "dark"
        # The confidence between targets is 0, so a threshold of 0 would join the whole frame into one.
        self.min_score = max(number("min_score", min_score, 0, 1e30), 1e-6)
        self._threads = whole("threads", threads, 1, 4096)

    def score_map(self, image: ArrayLike) -> Array:
        # The confidence costs as much again, and is not wanted here.
        frame, missing = fill_missing(as_frame(image))
        scores = self._method.run(grey(frame), 1, self._dark, self._threads)[0]
        if missing is not None:
            scores[missing] = 0
        return scores

    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        return score_and_confidence(self._method, grey(window[0]), missing, self._dark, self._threads)


def top_hat(
    size: int = 5, polarity: str = "bright", min_score: float = 7, threads: int = 1
) -> FilterDetector:
    return FilterDetector("top-hat", top_hat_filter(window("size", size)), polarity, min_score, threads)


def max_median(
    size: int = 5, polarity: str = "bright", min_score: float = 6, threads: int = 1
) -> FilterDetector:
    method = max_median_filter(window("size", size, 3, 31))
    return FilterDetector("max-median", method, polarity, min_score, threads)


def butterworth(
    cutoff: float = 0.06, order: int = 2, polarity: str = "bright", min_score: float = 6, threads: int = 1
) -> FilterDetector:
    method = butterworth_filter(number("cutoff", cutoff, 0.01, 0.25), whole("order", order, 1, 6))
    return FilterDetector("butterworth", method, polarity, min_score, threads)


def local_mean(
    size: int = 15, polarity: str = "bright", min_score: float = 7, threads: int = 1
) -> FilterDetector:
    return FilterDetector("local-mean", local_mean_filter(window("size", size)), polarity, min_score, threads)


def log(
    sigmas: Sequence[float] = (1, 1.5, 2.25),
    polarity: str = "bright",
    min_score: float = 5.5,
    threads: int = 1,
) -> FilterDetector:
    method = log_filter(several("sigmas", sigmas, number, 0.3, 32))
    return FilterDetector("log", method, polarity, min_score, threads)


def aagd(
    sizes: Sequence[int] = (3, 5, 7, 9),
    outer: int = 19,
    polarity: str = "bright",
    min_score: float = 7,
    threads: int = 1,
) -> FilterDetector:
    sizes = several("sizes", sizes, window, 1, 253)
    method = aagd_filter(sizes, window("outer", outer, max(sizes) + 2))
    return FilterDetector("aagd", method, polarity, min_score, threads)


def lcm(
    sizes: Sequence[int] = (3, 5, 7, 9), polarity: str = "bright", min_score: float = 7, threads: int = 1
) -> FilterDetector:
    return FilterDetector("lcm", lcm_filter(several("sizes", sizes, window, 1)), polarity, min_score, threads)


def mpcm(
    sizes: Sequence[int] = (3, 5, 7), polarity: str = "bright", min_score: float = 5.5, threads: int = 1
) -> FilterDetector:
    return FilterDetector(
        "mpcm", mpcm_filter(several("sizes", sizes, window, 1)), polarity, min_score, threads
    )
