"""The filters as detectors.

Every filter takes `polarity`, which is "bright" or "dark"; `min_score`, which is the least contrast that is
reported, in deviations of the nearby clutter; and `threads`, which share the tiles of a large frame.
"""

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
    """A detector whose score map is a filter's output, and whose confidence is contrast over clutter."""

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
    """Each pixel less the frame's morphological opening.

    Args:
        size: The odd side of the opening's square, in pixels. It must be wider than a target.
    """
    return FilterDetector("top-hat", top_hat_filter(window("size", size)), polarity, min_score, threads)


def max_median(
    size: int = 5, polarity: str = "bright", min_score: float = 6, threads: int = 1
) -> FilterDetector:
    """Each pixel less the largest of the medians along its row, its column and both diagonals.

    Args:
        size: The odd length of each median, in pixels.
    """
    method = max_median_filter(window("size", size, 3, 31))
    return FilterDetector("max-median", method, polarity, min_score, threads)


def butterworth(
    cutoff: float = 0.06, order: int = 2, polarity: str = "bright", min_score: float = 6, threads: int = 1
) -> FilterDetector:
    """A Butterworth high-pass filter.

    Args:
        cutoff: The frequency at which the gain is one half, in cycles a pixel.
        order: How steeply the gain falls below the cutoff.
    """
    method = butterworth_filter(number("cutoff", cutoff, 0.01, 0.25), whole("order", order, 1, 6))
    return FilterDetector("butterworth", method, polarity, min_score, threads)


def local_mean(
    size: int = 15, polarity: str = "bright", min_score: float = 7, threads: int = 1
) -> FilterDetector:
    """Each pixel less the mean of the square around it.

    Args:
        size: The odd side of the square, in pixels.
    """
    return FilterDetector("local-mean", local_mean_filter(window("size", size)), polarity, min_score, threads)


def log(
    sigmas: Sequence[float] = (1, 1.5, 2.25),
    polarity: str = "bright",
    min_score: float = 5.5,
    threads: int = 1,
) -> FilterDetector:
    """The scale-normalised Laplacian of Gaussian, at the scale that answers most.

    Args:
        sigmas: The deviations of the Gaussians, in pixels.
    """
    method = log_filter(several("sigmas", sigmas, number, 0.3, 32))
    return FilterDetector("log", method, polarity, min_score, threads)


def aagd(
    sizes: Sequence[int] = (3, 5, 7, 9),
    outer: int = 19,
    polarity: str = "bright",
    min_score: float = 7,
    threads: int = 1,
) -> FilterDetector:
    """The multiscale average absolute grey difference between a cell and the ring around it.

    Args:
        sizes: The odd sides of the cells, in pixels.
        outer: The odd outer side of the ring, in pixels.
    """
    sizes = several("sizes", sizes, window, 1, 253)
    method = aagd_filter(sizes, window("outer", outer, max(sizes) + 2))
    return FilterDetector("aagd", method, polarity, min_score, threads)


def lcm(
    sizes: Sequence[int] = (3, 5, 7, 9), polarity: str = "bright", min_score: float = 7, threads: int = 1
) -> FilterDetector:
    """The multiscale local contrast measure.

    Args:
        sizes: The odd sides of the cells, in pixels.
    """
    return FilterDetector("lcm", lcm_filter(several("sizes", sizes, window, 1)), polarity, min_score, threads)


def mpcm(
    sizes: Sequence[int] = (3, 5, 7), polarity: str = "bright", min_score: float = 5.5, threads: int = 1
) -> FilterDetector:
    """The multiscale patch-based contrast measure.

    Args:
        sizes: The odd sides of the cells, in pixels.
    """
    return FilterDetector(
        "mpcm", mpcm_filter(several("sizes", sizes, window, 1)), polarity, min_score, threads
    )
