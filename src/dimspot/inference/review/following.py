"""From a click on a target that the detector missed to its box in each frame.

No detection can help here, so the target is followed in the pixels: by a template of it, near where the
camera's motion and its own velocity put it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.inference.review.frames import Frames, square
from dimspot.inference.tracks import moved
from dimspot.pixels import grey
from dimspot.pixels.motion import Camera

Box = tuple[float, float, float, float]

MOST_FRAMES = 150
"""In each direction. A person has to check the result, and can click again further on."""
_LEAST_FRAMES, _MOST_PIXELS = 10, 320_000_000
"""Frames larger than full HD are followed for less long, so that the wait stays the same."""
_LARGEST_SIDE = 256
"""Pixels. A larger box is no small target, and is kept in its own frame only."""
_SCALES = (0.7, 1.1, 1.8, 2.8, 4.5, 7.0)
"""The Gaussian widths, in pixels, at which a click's target is sought: from a point to about 30 pixels."""
_OUTLINE_SNR, _OUTLINE_LEVELS = 4.0, (0.15, 0.5)
"""A box holds the pixels that stand this far out of the clutter, within these shares of the target's peak."""
_OUTLINE_REACHES = (12, 24, 48)
"""Pixels on each side of a click in which its target's outline is sought."""
_SEARCH = 12
"""Pixels round the predicted place, a little more than the tracker of `detect` lets a new target move."""
_LEAST_MATCH = 0.5
"""A place that is less like the template, on a scale up to 1, is not the target."""
_LEAST_SNR = 3.5
"""Noise alone reaches about this many standard deviations somewhere in a search window."""
_MOST_MISSES = 6
"""Frames in a row for which the target may be unseen."""
_CLUTTER_LAG = 6
"""What looked like the target at the same place of the scene this many frames ago is clutter."""
_TEMPLATE_GAIN, _VELOCITY_GAIN = 0.15, 0.4
"""The shares by which the template and the velocity follow each new sighting."""


def follow(frames: Frames, number: int, place: Sequence[float], slack: float = 3.0) -> dict[int, Box]:
    """Follow a target forwards and backwards, until it is lost, leaves the frame or meets a cut.

    Args:
        frames: The clip.
        number: The frame in which the target was pointed out.
        place: Its x, y in pixel indices, or its box as x, y, w, h.
        slack: How many pixels a point may lie beside the target.

    Returns:
        Its box as x, y, w, h, by the number of each frame in which it was seen.
    """
    if (frame := frames.get(number)) is None:
        raise DimspotError(f"Frame {number} cannot be read.")
    (height, width), place = frame.shape[:2], tuple(map(float, place))
    middle = np.add(place[:2], np.divide(place[2:], 2) - 0.5) if place[2:] else np.array(place, float)
    if not (-1 < middle[0] < width and -1 < middle[1] < height) or max(place[2:], default=0) > max(
        width, height
    ):
        raise DimspotError("That place lies outside the frame.")
    if min(place[2:], default=1) < 1:
        raise DimspotError("A box must be at least a pixel wide and high.")
    x, y, w, h = place if place[2:] else _outlined(grey(frame), middle, slack).tolist()
    boxes: dict[int, Box] = {number: (x, y, w, h)}
    size = np.array([w, h], float)
    count = min(MOST_FRAMES, max(_MOST_PIXELS // (width * height), _LEAST_FRAMES))
    count = count if max(w, h) <= _LARGEST_SIDE else -1
    for numbers in (range(number, number + count + 1), range(number, max(number - count - 1, -1), -1)):
        for at, centre in _sightings(frames, numbers, np.add((x, y), size / 2 - 0.5), max(w, h)):
            low, high = np.clip([centre + 0.5 - size / 2, centre + 0.5 + size / 2], 0, (width, height)).round(
                2
            )
            boxes[at] = (*low.tolist(), *(high - low).round(2).tolist())
    return dict(sorted(boxes.items()))


def _band(pixels: Array, fine: float, coarse: float) -> Array:
    """The detail between two Gaussian widths."""
    pixels = (pixels - np.median(pixels)).astype(np.float32)
    return cv2.GaussianBlur(pixels, (0, 0), fine) - cv2.GaussianBlur(pixels, (0, 0), coarse)


def _outlined(frame: Array, click: Array, slack: float) -> Array:
    """The box of the bright or dark blob at a click, or the clicked pixel where there is none."""
    reach, limit = round(6 * _SCALES[-1] + slack), np.array(frame.shape[::-1])
    patch, distances = (
        square(frame, click, reach),
        np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]),
    )
    bands = np.array([_band(patch, scale, 2 * scale) for scale in _SCALES])
    # Dividing by each scale's own clutter keeps a cloud's edge from outweighing the point before it.
    clutter = np.abs(bands).mean(axis=(1, 2), keepdims=True) + 1e-9
    nearness = np.exp(-((distances / (slack + np.reshape(_SCALES, (-1, 1, 1)))) ** 2) / 2)
    level, row, column = np.unravel_index(
        ((np.abs(bands) + 1e-9) / np.sqrt(clutter) * nearness).argmax(), bands.shape
    )
    scale, sign = _SCALES[level], np.sign(bands[level, row, column])
    if not sign:
        return np.append(np.clip(click.round(), 0, limit - 1), [1, 1])
    peak, box = click.round() + np.array([column, row]) - reach, None
    # The blob may be one part of a drone, so the window grows for as long as the outline stays inside it.
    for radius in (round(4 * scale + 2), *(each for each in _OUTLINE_REACHES if each > 4 * scale + 2)):
        corners = _outline(sign * square(frame, peak, radius).astype(np.float64), round(scale))
        if box is None or np.abs(corners - 0.5).max() < radius:
            box = corners + peak
    assert box is not None
    low, high = np.clip(box[0], 0, limit - 1), np.clip(box[1], 1, limit)
    return np.append(low, high - low)


def _outline(patch: Array, core: int) -> Array:
    """(2, 2) the corners of the bright shape within `core` pixels of a square's middle, from there."""
    radius, contrast = len(patch) // 2, patch - np.median(patch)
    middle = square(contrast, np.array([radius, radius]), core)
    peak = tuple(np.add(np.unravel_index(middle.argmax(), middle.shape), radius - core))
    clutter = _OUTLINE_SNR * 1.48 * np.median(np.abs(contrast))
    inside = contrast > np.clip(clutter, _OUTLINE_LEVELS[0] * middle.max(), _OUTLINE_LEVELS[1] * middle.max())
    inside[peak] = True
    _, labels, stats, _ = cv2.connectedComponentsWithStats(inside.astype(np.uint8))
    left, top, width, height = stats[labels[peak], :4]
    return np.array([[left, top], [left + width, top + height]]) - radius


@dataclass
class _Template:
    """The target's detail, with its surroundings faded out."""

    side: float
    pixels: Array | None = None

    @property
    def reach(self) -> int:
        return round(0.7 * self.side + 2)

    def detail(self, frame: Array, centre: Array, search: int) -> Array:
        coarse = 0.4 * self.side + 1
        margin = round(2 * coarse)
        patch = square(frame, centre, self.reach + search + margin)
        return _band(patch, max(0.08 * self.side, 0.6), coarse)[margin:-margin, margin:-margin]

    def learn(self, frame: Array, centre: Array) -> None:
        seen = cv2.getRectSubPix(
            self.detail(frame, centre, 1),
            (2 * self.reach + 1,) * 2,
            (centre - centre.round() + self.reach + 1).tolist(),
        )
        self.pixels = seen if self.pixels is None else self.pixels + _TEMPLATE_GAIN * (seen - self.pixels)

    def match(self, frame: Array, centre: Array, search: int) -> tuple[Array, Array]:
        """At each place within `search` of `centre`: the likeness up to 1, and the matched filter's output.

        Unlike a correlation, this likeness falls where the contrast differs, which is most of what tells
        one point from another.
        """
        assert self.pixels is not None
        bell = cv2.getGaussianKernel(2 * self.reach + 1, self.reach / 2, cv2.CV_32F)
        weights, detail = bell @ bell.T, self.detail(frame, centre, search)
        output = cv2.matchTemplate(detail, weights * self.pixels, cv2.TM_CCORR)
        energy = cv2.matchTemplate(detail**2, weights, cv2.TM_CCORR) + (weights * self.pixels**2).sum()
        return 2 * output / np.maximum(energy, np.finfo(np.float32).tiny), output


def _sightings(frames: Frames, numbers: range, centre: Array, side: float) -> Iterator[tuple[int, Array]]:
    """The target's centre in each frame that shows it, from its `centre` in the first of `numbers`."""
    camera, template = Camera(), _Template(side)
    earlier: deque[tuple[Array, Array]] = deque(maxlen=_CLUTTER_LAG)  # Frames, with the camera's poses.
    pose, velocity, seen, misses = np.eye(3), np.zeros(2), 0, 0
    for number in numbers:
        if (pixels := frames.get(number)) is None:
            return
        frame, motion = grey(pixels), camera.follow(pixels)
        if number == numbers[0]:
            template.learn(frame, centre)
        elif motion is None:
            return
        else:
            pose, centre = motion @ pose, moved(motion, centre) + velocity
            search = round(_SEARCH + side / 2 + 2 * misses)
            likeness, output = template.match(frame, centre, search)
            if np.hypot(*velocity) * len(earlier) > side + 2:
                old, old_pose = earlier[0]
                clutter, _ = template.match(old, moved(old_pose @ np.linalg.inv(pose), centre), search)
                likeness = likeness - cv2.dilate(clutter, None).clip(0) ** 2 / 2
            spread = search if not seen else 3 + side / 4 + np.hypot(*velocity) + 2 * misses
            if (offset := _best(likeness, output, centre - centre.round(), spread)) is None:
                misses += 1
            else:
                seen += 1
                velocity = velocity + max(_VELOCITY_GAIN, 1 / seen) * offset / (misses + 1)
                centre, misses = centre + offset, 0
            if (
                misses > _MOST_MISSES
                or not ((centre > -0.5) & (centre < np.subtract(frame.shape[::-1], 0.5))).all()
            ):
                return
            if not misses:
                template.learn(frame, centre)
                yield number, centre
        earlier.append((frame, pose))


def _best(likeness: Array, output: Array, expected: Array, spread: float) -> Array | None:
    """The target's offset from its `expected` place, which counts from the window's middle, if it is seen."""
    search = len(likeness) // 2
    steps = np.arange(-search, search + 1)
    distances = np.hypot(steps - expected[0], steps[:, None] - expected[1])
    peaks = likeness >= cv2.dilate(likeness, None)
    weighted = np.where(peaks, likeness, 0) / np.sqrt(1 + (distances / spread) ** 2 / 2)
    row, column = np.unravel_index(weighted.argmax(), weighted.shape)
    noise = 1.48 * np.median(np.abs(output - np.median(output)))
    if weighted[row, column] < _LEAST_MATCH or output[row, column] < _LEAST_SNR * noise:
        return None
    around = square(likeness, np.array([column, row]), 1)
    fractions = [
        (after - before) / (2 * (2 * at - before - after) + 1e-9)
        for before, at, after in (around[1], around[:, 1])
    ]
    return steps[[column, row]] + np.clip(fractions, -0.5, 0.5) - expected
