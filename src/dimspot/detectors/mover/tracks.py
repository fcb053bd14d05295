"""A target that has been found, followed from frame to frame wherever it turns."""

import math
from dataclasses import dataclass, field

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import SURROUND
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.window import Window, square

STEP_SIGNIFICANCE = 5.0
"""A step is as many frames as give this, so a bright target may turn in each and a dim one only slowly."""
LONGEST_STEP = 8
TURN = 1.2
"""The usual distance, in pixels, between where a step ends and where a straight one would."""
STEP_PRICE = 2.5
"""The log-likelihood that a step must gain, since the best of many was chosen."""
MISSED_STEPS = 3
SURE_SNR = 7.0
"""A brighter target is only expected to be this bright, so that it may fade or beat its wings."""
RING = 0.2
"""The share of a target's SNR that the filter's ring around it, and its ghost in the scene, stay below."""
STUCK_SCATTER, STUCK_SHARE = 0.3, 0.04
"""In pixels, and as a share of its way through the scene: the scatter of a track that stays on one pixel."""
_ENDS, _PATCH = square(4.5, 0.75), square(7, 1)


@dataclass
class Track:
    sign: float
    snr: float
    score: float
    clutter: float
    size: float = 3
    alive: bool = True
    pixels: dict[int, Array] = field(default_factory=dict)
    """Its place on the sensor, by the frame's number. The numbers are consecutive."""

    def follow(self, window: Window, way: int) -> bool:
        """Go on to the window's newest frame if `way` is 1, or back to its oldest. Returns whether it is alive."""
        known = sorted(number - window.first for number in self.pixels if number >= window.first)
        if len(known) < 2:
            return False
        path = window.in_scene(np.array([[self.pixels[at + window.first] for at in known]]), known[0])[0]
        frames, places = known[::way], list(path[::way])
        kept, balance, missed = len(frames), 0.0, 0
        while missed <= MISSED_STEPS:
            count = min(math.ceil((STEP_SIGNIFICANCE / self.snr) ** 2), LONGEST_STEP)
            ahead = [
                at
                for at in range(frames[-1] + way, frames[-1] + way * (count + 1), way)
                if 0 <= at < len(window)
            ]
            if not ahead:
                break
            recent = max(3 * count, 3)
            step, values, bend = self._step(window, frames[-recent:], np.array(places[-recent:]), ahead)
            expected = min(self.snr, SURE_SNR)
            gains = expected * (np.clip(values, -2, expected + 2) - expected / 2)
            # Of a step that fades out, only the frames before that count.
            gain = gains.sum() / self.clutter**2 - (STEP_PRICE + bend) * len(ahead) / count
            frames += ahead
            places += list(step)
            balance, missed = balance + max(gain, -1.5 * STEP_PRICE), missed + 1
            if balance > 0:
                kept, balance, missed = len(frames), 0.0, 0
                self.snr = max(self.snr + (values.mean() - self.snr) * min(len(ahead) / 16, 0.25), 1)
        new = sorted(
            zip(frames[len(known) : kept], places[len(known) : kept], strict=True), key=lambda row: row[0]
        )
        if new:
            self.add(window, np.array([place for _, place in new]), new[0][0])
        return missed <= MISSED_STEPS

    def _step(
        self, window: Window, frames: list[int], places: Array, ahead: list[int]
    ) -> tuple[Array, Array, float]:
        """The best (T, 2) places in the frames `ahead`, and the (T,) values there."""
        since = window.times[frames] - window.times[frames[-1]]
        velocity, place = np.polyfit(since, places, 1)
        order = np.argsort(ahead)
        times = window.times[ahead] - window.times[frames[-1]]
        straight = place + np.outer(times, velocity)
        # It may be off its line already, and not only turn from there.
        shares = 0.3 + 0.7 * times / times[-1]
        values = self.sign * window.along(straight[None, order], min(ahead), _ENDS, shares[order])[order, 0]
        expected = min(self.snr, SURE_SNR)
        unlikely = 2.5 * np.log1p((_ENDS**2).sum(axis=1) / (3 * TURN**2)) * 2
        best = np.argmax(expected * np.clip(values, -2, 2 * self.snr + 3).sum(axis=0) - unlikely)
        return straight + np.outer(shares, _ENDS[best]), values[:, best], unlikely[best] / 2

    def add(self, window: Window, path: Array, start: int) -> None:
        """Take the (T, 2) places from frame `start` on, and take the target out of those frames' residues."""
        patches = self.sign * window.along(path[None], start, _PATCH)[:, 0]
        patch = patches.mean(axis=0)
        if (peak := patch[len(patch) // 2]) * math.sqrt(len(path)) > STEP_SIGNIFICANCE:
            area = np.count_nonzero(patch > peak / 2)
            self.size += (2 * math.sqrt(area / math.pi) - self.size) / 2
        # Where one frame shows the target plainly, its middle is the mean of what stands above half of the peak.
        near = patches * (np.hypot(*_PATCH.T) <= self.size)
        weights = np.maximum(near - near.max(axis=1, keepdims=True) / 2, 0) + 1e-12
        plain = (near.max(axis=1, keepdims=True) > SURE_SNR) & (self.snr > STEP_SIGNIFICANCE)
        path = path + plain * (weights @ _PATCH) / weights.sum(axis=1, keepdims=True)
        for at, pixel in enumerate(window.on_sensor(path[None], start)[0], start):
            self.pixels[at + window.first] = pixel
            self._erase(window.planes[at].values, pixel, float(patches[at - start].max()))

    def _erase(self, residue: Array, pixel: Array, snr: float) -> None:
        reach = self._reach
        left, top = (max(round(at) - reach, 0) for at in pixel)
        part = residue[top : max(round(pixel[1]) + reach + 1, 0), left : max(round(pixel[0]) + reach + 1, 0)]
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

    def forget(self, numbers: list[int]) -> bool:
        """Drop the frames that have been reported. Returns whether any are left."""
        self.pixels = {number: pixel for number, pixel in self.pixels.items() if number > numbers[-1]}
        return bool(self.pixels)

    def sighting(self, window: Window, number: int) -> Sighting | None:
        """In the window's frame of that number."""
        near = [each for each in range(max(number - 4, window.first), number + 9) if each in self.pixels]
        ends, frames = (
            np.array([self.pixels[near[0]], self.pixels[near[-1]]]),
            np.array([near[0], near[-1]]) - window.first,
        )
        planes = [window.planes[at] for at in frames]
        own = window.planes[number - window.first].pose
        places = [
            own @ np.linalg.solve(plane.pose, [*end, 1]) for plane, end in zip(planes, ends, strict=True)
        ]
        velocity = (places[1] - places[0])[:2] / (planes[1].time - planes[0].time or 1)
        # A faulty pixel that the scene passes over moves against the scene, but not on the sensor.
        pixels = np.array([self.pixels[each] for each in near])
        scatter = np.median(np.hypot(*(pixels - np.median(pixels, axis=0)).T))
        if scatter < min(STUCK_SCATTER, STUCK_SHARE * np.hypot(*(places[1] - places[0])[:2])):
            return None
        return Sighting(
            self.pixels[number], np.full(2, self.size), velocity, self.sign * self.snr, self.score
        )
