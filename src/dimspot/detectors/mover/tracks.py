"""A target that has been found, followed from frame to frame wherever it turns."""

import math
from dataclasses import dataclass, field

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import SURROUND
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.window import Window, square

STEP_SIGNIFICANCE, LONGEST_STEP = 5.0, 8
"""A step is as many frames as give this, so a bright target may turn in each and a dim one only slowly."""
TURN = 2.0
"""The usual distance, in pixels, between where a step ends and where a straight one would."""
STEP_PRICE = 2.5
"""The log-likelihood that a step must gain, since the best of many was chosen."""
MISSED_STEPS = 3
"""A track that shows again after so many steps is bridged. Otherwise it ends where it was last seen."""
SURE_SNR = 7.0
"""A brighter target is only expected to be this bright, so that it may fade or beat its wings."""
RING = 0.2
"""The share of a target's SNR that the filter's ring around it, and its ghost in the scene, stay below."""
STUCK_SCATTER, STUCK_SHARE = 0.3, 0.04
"""In pixels, and as a share of its way through the scene: the scatter of a track that keeps to one pixel."""
_ENDS, _PATCH = square(4.5, 0.75), square(7, 1)
_BENDS = 2.5 * np.log1p((_ENDS**2).sum(axis=1) / TURN**2)
"""How unlikely each end is, as a log-likelihood with the long tails of Student's law."""


@dataclass(eq=False)
class Track:
    sign: float
    snr: float
    score: float
    clutter: float
    """By how much the paths beside it added up faster than noise."""
    size: float = 3
    """Its width at half of its peak, in pixels."""
    alive: bool = True
    pixels: dict[int, Array] = field(default_factory=dict)
    """Its place on the sensor, by the frame's number. The numbers are consecutive."""
    _velocity: Array = field(default_factory=lambda: np.zeros(2))
    _stuck: bool = False

    def follow(self, window: Window, way: int) -> bool:
        """Go on to the newest frame if `way` is 1, or else back to the oldest. False if it is lost."""
        known = sorted(number - window.first for number in self.pixels)
        if len(known) < 2:
            return False
        path = window.in_scene(np.array([[self.pixels[at + window.first] for at in known]]), known[0])[0]
        frames, places = known[::way], list(path[::way])
        kept, balance, missed = len(known), 0.0, 0
        while missed <= MISSED_STEPS and 0 <= frames[-1] + way < len(window):
            count = min(math.ceil((STEP_SIGNIFICANCE / self.snr) ** 2), LONGEST_STEP)
            ahead = frames[-1] + way * np.arange(1, count + 1)
            ahead = ahead[(ahead >= 0) & (ahead < len(window))]
            step, values, bend = self._step(window, frames[-3 * count :], places[-3 * count :], ahead)
            expected = min(self.snr, SURE_SNR)
            gain = expected * (np.clip(values, -2, expected + 2) - expected / 2).sum() / self.clutter**2
            balance += max(gain - (STEP_PRICE + bend) * len(ahead) / count, -1.5 * STEP_PRICE)
            frames, places, missed = [*frames, *ahead], [*places, *step], missed + 1
            if balance > 0:
                kept, balance, missed = len(frames), 0.0, 0
                self.snr = max(self.snr + (values.mean() - self.snr) * min(len(ahead) / 16, 0.25), 1)
        if new := frames[len(known) : kept]:
            self.add(window, np.array(places[len(known) : kept][::way]), min(new))
        return missed <= MISSED_STEPS

    def _step(
        self, window: Window, frames: list[int], places: list[Array], ahead: Array
    ) -> tuple[Array, Array, float]:
        """The best (T, 2) places in the frames `ahead`, their (T,) values, and how unlikely the bend is."""
        now, order = window.times[frames[-1]], np.argsort(ahead)
        velocity, place = np.polyfit(window.times[frames] - now, places, 1)
        times = window.times[ahead] - now
        straight = place + np.outer(times, velocity)
        shares = (
            0.3 + 0.7 * times / times[-1]
        )  # It may be off its line already, and not only turn from there.
        values = self.sign * window.along(straight[None, order], ahead.min(), _ENDS, shares[order])[order, 0]
        # Bends count twice in the choice, or a dim track would zigzag after the noise.
        best = np.argmax(min(self.snr, SURE_SNR) * values.clip(-2, 2 * self.snr + 3).sum(axis=0) - 2 * _BENDS)
        return straight + np.outer(shares, _ENDS[best]), values[:, best], _BENDS[best]

    def add(self, window: Window, path: Array, start: int) -> None:
        """Take the (T, 2) places from frame `start` on, and take the target out of those frames' residues."""
        patches = self.sign * window.along(path[None], start, _PATCH)[:, 0]
        patch = patches.mean(axis=0)
        if (peak := patch[len(patch) // 2]) * math.sqrt(len(path)) > STEP_SIGNIFICANCE:
            self.size += (2 * math.sqrt(np.count_nonzero(patch > peak / 2) / math.pi) - self.size) / 2
        # Where one frame shows the target plainly, its place is the mean of what is above half of its peak.
        near = patches * (np.hypot(*_PATCH.T) <= self.size)
        peaks = near.max(axis=1, keepdims=True)
        weights = np.maximum(near - peaks / 2, 0) + 1e-12
        plain = (peaks > SURE_SNR) & (self.snr > STEP_SIGNIFICANCE)
        path = path + plain * (weights @ _PATCH) / weights.sum(axis=1, keepdims=True)
        for at, pixel in enumerate(window.on_sensor(path[None], start)[0], start):
            self.pixels[at + window.first] = pixel
            self._erase(window.planes[at].values, pixel, float(patches[at - start].max()))

    def _erase(self, residue: Array, pixel: Array, snr: float) -> None:
        left, top = (max(round(at) - self._reach, 0) for at in pixel)
        right, bottom = (max(round(at) + self._reach + 1, 0) for at in pixel)
        part = residue[top:bottom, left:right]
        rows, columns = np.ogrid[top : top + part.shape[0], left : left + part.shape[1]]
        inside = np.hypot(columns - pixel[0], rows - pixel[1]) <= 0.5 + self.size
        part[(inside & (self.sign * part > 0)) | (np.abs(part) < RING * snr)] = 0

    @property
    def _reach(self) -> int:
        """How far from its middle a target changes the residue."""
        return round(SURROUND / 2 + 1.5 * self.size)

    def touches(self, window: Window, paths: Array, start: int) -> Array:
        """(K,) whether each of the (K, T, 2) `paths`, from frame `start` on, comes near this track."""
        own = [self.pixels.get(window.first + start + at, (np.inf, np.inf)) for at in range(paths.shape[1])]
        return (np.abs(window.on_sensor(paths, start) - own).max(axis=2) <= self._reach).any(axis=1)

    def sightings(self, window: Window, count: int) -> dict[int, Sighting]:
        """The target in the window's first `count` frames, by their numbers. It then forgets those frames."""
        numbers = np.array(sorted(self.pixels))
        pixels = np.array([self.pixels[number] for number in numbers])
        places = window.in_scene(pixels[None], numbers[0] - window.first)[0]
        times, found = window.times[numbers - window.first], {}
        for at in np.flatnonzero(numbers < window.first + count):
            near = slice(max(min(at - 4, len(numbers) - 8), 0), at + 9)
            way = places[near][-1] - places[near][0]
            if np.ptp(times[near]):
                self._velocity = way / np.ptp(times[near])
            # What is left of the sensor's pattern moves against a scene that passes, but not on the sensor.
            scatter = np.median(np.hypot(*(pixels[near] - np.median(pixels[near], axis=0)).T))
            limit = STUCK_SCATTER * (1 if self.snr > SURE_SNR else 2)
            if len(pixels[near]) > 2:
                self._stuck = scatter < min(limit, STUCK_SHARE * np.hypot(*way))
            if not self._stuck:
                size = np.full(2, self.size)
                found[numbers[at]] = Sighting(
                    pixels[at], size, self._velocity, self.sign * self.snr, self.score
                )
            del self.pixels[numbers[at]]
        return found
