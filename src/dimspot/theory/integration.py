"""What `mover` gains by adding frames up, at best: on white noise, for a point on a straight path."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from dimspot.arguments import number, whole
from dimspot.theory.paths import FALSE_ALARMS, LEAST_FRAMES, MAX_SPEED, SPREAD, PathLaw

MOST_FRAMES = 256
"""The most that `mover` adds up."""
SNR_PER_PEAK = SPREAD * math.sqrt(math.pi)
"""The matched SNR of a spot of the filter's own width, whose peak equals the noise."""


@dataclass(frozen=True)
class IntegrationLaw:
    """Pd, SNR and the number of frames, at the threshold that `mover` uses with these settings.

    An SNR is that of the matched filter in one frame: the root of the sum of the target's squared pixels,
    over the noise. A sum of n frames has the root of n times that SNR.

    Attributes:
        pixels: Of a frame.
        max_speed: The fastest path tried, in pixels a frame.
        false_alarms: The false detections that each frame may have, on average.
    """

    pixels: float
    max_speed: float = MAX_SPEED
    false_alarms: float = FALSE_ALARMS

    def threshold(self, frames: int) -> float:
        """The deviations that a sum of so many `frames` must reach."""
        frames = whole("frames", frames, LEAST_FRAMES, MOST_FRAMES)
        rate = number("false_alarms", self.false_alarms, 1e-30, 10)
        return PathLaw(self.pixels, self.max_speed).detection_threshold(rate, frames)

    def pd(self, snr: float, frames: int) -> float:
        """The chance that the sum along a target's own path reaches the threshold."""
        return NormalDist().cdf(-self.threshold(frames) + number("snr", snr, 0) * math.sqrt(frames))

    def needed_snr(self, pd: float, frames: int) -> float:
        """The least SNR at which so many `frames` find a target with the chance `pd`."""
        margin = NormalDist().inv_cdf(number("pd", pd, 0.001, 0.999999))
        return (self.threshold(frames) + margin) / math.sqrt(frames)

    def needed_frames(self, snr: float, pd: float) -> int | None:
        """The fewest frames that find a target with the chance `pd`. None if `mover` cannot add so many."""
        counts, snr = range(LEAST_FRAMES, MOST_FRAMES + 1), number("snr", snr, 0)
        return next((frames for frames in counts if self.needed_snr(pd, frames) <= snr), None)
