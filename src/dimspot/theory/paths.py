"""The law of a search along straight paths: the matched filter, carried into time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dimspot.arguments import number
from dimspot.detections import Array

SPREAD = 1.0
"""The deviation, in pixels, of the Gaussian spot that the filter is matched to."""
FRAMES, MAX_SPEED, FALSE_ALARMS = 32, 4.0, 0.01
"""The default settings of `mover`."""
LEAST_FRAMES = 3
"""Fewer cannot tell a target from two cosmic rays."""
_STEEPNESS = 1.2
"""`mover`'s false detections fall more slowly with the threshold than false paths do, since its search misses
more of the weak paths than of the strong. This is the ratio of the logarithms, measured on white noise."""
_SIGMAS = np.linspace(2.5, 40, 3751)


@dataclass(frozen=True)
class PathLaw:
    """Sums over straight paths through frames of white noise, for bright and dark targets alike.

    A path's significance is its sum in deviations: a target's matched SNR in one frame, times the root of
    the number of frames. Nearby paths share their noise, so false alarms are counted as the peaks of a smooth
    Gaussian field over place and velocity, by its expected Euler characteristic (Adler, 1981).

    Attributes:
        pixels: Of a frame.
        max_speed: The fastest path tried, in pixels a frame.
    """

    pixels: float
    max_speed: float

    def __post_init__(self) -> None:
        number("pixels", self.pixels, 1)
        number("max_speed", self.max_speed, 0)

    def score(self, significance: ArrayLike, frames: ArrayLike) -> Array:
        """-log10 of how many paths over so many `frames` reach this significance in noise."""
        u, count = np.maximum(significance, _SIGMAS[0]), np.asarray(frames, np.float64)
        roughness = 1 / (4 * math.pi * SPREAD**2)  # Of the field, for each square pixel.
        radius = self.max_speed * np.sqrt((count**2 - 1) / 12 * roughness)
        # The disc of velocities counts by its area, by its rim, and as a point.
        peaks = math.pi * radius**2 * (u**3 - 3 * u) + math.pi * radius * (u**2 - 1) + u
        both_signs = 2 * self.pixels * roughness * peaks / math.sqrt(2 * math.pi)
        return (u**2 / 2 - np.log(both_signs)) / math.log(10)

    def threshold(self, false_alarms: float, frames: int) -> float:
        """The significance that `false_alarms` paths over so many `frames` reach in noise."""
        wanted = -math.log10(number("false_alarms", false_alarms, 1e-200, 1e3))
        return float(np.interp(wanted, self.score(_SIGMAS, frames), _SIGMAS))

    def detection_score(self, significance: float, frames: int) -> float:
        """-log10 of `mover`'s false detections a frame, at a threshold of this significance."""
        return (
            float(self.score(significance, frames)) - math.log10(_detections_per_path(frames))
        ) / _STEEPNESS

    def detection_threshold(self, false_alarms: float, frames: int) -> float:
        """The significance that `mover` asks of so many `frames`, for `false_alarms` detections a frame."""
        return self.threshold(false_alarms**_STEEPNESS / _detections_per_path(frames), frames)


def _detections_per_path(frames: int) -> float:
    """`mover`'s false detections a frame, for each false path that the law expects in one window.

    It tries overlapping windows of several lengths, and reports a path in each of its frames. The factor was
    measured on white noise.
    """
    return 1.55 * math.sqrt(frames)
