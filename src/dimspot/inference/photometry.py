"""Measuring each target's centre, flux and signal-to-noise ratio from the pixels, whatever found it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, Prediction
from dimspot.pixels import grey
from dimspot.pixels.stream import SceneFrame, scenes, windows

NEIGHBOURS = 4
"""The background of a frame comes from this many on each side of it."""
_LEAST_REACH = 12
"""A measurement looks at least this many pixels to each side of a target."""
_LARGEST = 48
"""Pixels. A longer target, such as a satellite's trail, is nothing like a Gaussian, and is not measured."""
_FIRST_WIDTH, _LEAST_WIDTH = 1.3, 0.7
"""Standard deviations of the Gaussian window, in pixels. A narrower one would snap to whole pixels."""
_APERTURE = 3
"""Flux is summed within this many of the window's standard deviations, which hold 99% of a Gaussian."""
_LEAST_SNR = 5
"""Below this, one frame cannot place a target better than a detector that has added up several."""
_MOST_LEFT_BEHIND = 0.2
"""A background that holds more than this share of a target would bias it: the target is too slow."""
_ITERATIONS, _SETTLED = 25, 0.003
"""The window stops adapting after so many steps, or once a step is under so many pixels."""
_MAD_TO_SIGMA = 1.4826


class Photometry(Detector):
    """Another detector, whose targets gain `flux` and `snr`, and centres to a fraction of a pixel."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.name, self.min_score = detector.name, detector.min_score
        self.classes, self.probabilities = detector.classes, detector.probabilities
        self.before, self.after = max(detector.before, NEIGHBOURS), max(detector.after, NEIGHBOURS)

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        waiting: deque[list[SceneFrame]] = deque()

        def noted() -> Iterator[SceneFrame]:
            for scene in scenes(frames):
                for window in windows(scene, NEIGHBOURS, NEIGHBOURS):
                    if not window[NEIGHBOURS].context:
                        waiting.append(window)
                    yield window[NEIGHBOURS]

        for prediction in self._detector._stream(noted(), threads):
            window = waiting.popleft()
            own = window[NEIGHBOURS]
            others = [frame for frame in dict.fromkeys(window) if frame is not own]
            yield replace(prediction, detections=measure(prediction.detections, own, others))


def measure(found: Detections, frame: SceneFrame, neighbours: Sequence[SceneFrame] = ()) -> Detections:
    """`found` with refined centres, `flux` and `snr`. An `snr` that the detector gave is kept.

    What cannot be measured is NaN: both for a very long target, and `snr` in a frame without noise.

    Args:
        found: The targets in `frame`.
        frame: Its pixels should be linear in the light received, as those of a FITS image are.
        neighbours: Other frames of the scene. Stars and the sensor's pattern are taken from them.
    """
    centres, (flux, snr) = found.centres.astype(np.float64), np.full((2, len(found)), np.nan)
    sizes = found.boxes[:, 2:].max(axis=1)
    for at in np.flatnonzero(sizes <= _LARGEST):
        middle, reach = np.rint(centres[at]).astype(int), max(int(1.5 * sizes[at]), _LEAST_REACH)
        offset, covariance = centres[at] - middle, max(sizes[at] / 6, _FIRST_WIDTH) ** 2 * np.eye(2)
        signal = _signal(frame, neighbours, middle, reach, _window(reach, offset, covariance))
        if found.snr is None or found.snr[at] >= _LEAST_SNR:
            fitted = _fit(signal, offset, covariance)
            # A window that has wandered far has settled on a neighbour.
            if np.hypot(*(fitted[0] - offset)) <= max(sizes[at] / 2, 2):
                offset, covariance = fitted
        window = _window(reach, offset, covariance)
        centres[at], flux[at] = middle + offset, signal[window >= np.exp(-(_APERTURE**2) / 2)].sum()
        snr[at] = abs(np.vdot(signal, window)) / np.linalg.norm(window) / (_noise(signal) or np.nan)
    return replace(found, centres=centres, flux=flux, snr=snr if found.snr is None else found.snr)


def _signal(
    frame: SceneFrame, neighbours: Sequence[SceneFrame], middle: Array, reach: int, window: Array
) -> Array:
    """The square round `middle` less its background, by whichever way leaves the calmest surroundings."""
    plain, around = _levelled(_square(frame, np.eye(3), middle, reach)), _surroundings(reach)
    if len(neighbours) < 2:
        return plain
    choices = [plain]
    # The sensor's pattern stays on its pixels, and the stars move with the camera.
    for moves in ([np.eye(3)] * len(neighbours), [frame.to(other) for other in neighbours]):
        squares = np.array([_square(*pair, middle, reach) for pair in zip(neighbours, moves, strict=True)])
        # The sky's level changes from frame to frame, and would decide the median by itself.
        background = _levelled(np.median(squares - squares[:, around].mean(axis=1)[:, None, None], axis=0))
        left_behind, whole = (abs(np.vdot(each, window)) for each in (background, plain))
        chance = 3 * background[around].std() * np.linalg.norm(window)
        if left_behind <= _MOST_LEFT_BEHIND * whole + chance:
            choices.append(_levelled(plain - background))
    return min(choices, key=lambda each: each[around].std())


def _square(frame: SceneFrame, move: Array, middle: Array, reach: int) -> Array:
    """What `frame` shows of the square round `middle`, whose pixels `move` takes into that frame."""
    move = (move @ [[1, 0, middle[0] - reach], [0, 1, middle[1] - reach], [0, 0, 1]])[:2]
    centre = np.rint(move @ [reach, reach, 1]).astype(int)
    # Only the part that is needed is converted, as a frame may hold thousands of targets.
    left, top = np.clip(centre - 2 * reach, 0, np.array(frame.pixels.shape[1::-1]) - 1)
    part = grey(frame.pixels[top : top + 4 * reach + 1, left : left + 4 * reach + 1]).astype(np.float64)
    move[:, 2] -= left, top
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, move, (2 * reach + 1,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _levelled(square: Array) -> Array:
    """`square` less the plane through its surroundings, as glare slopes. Medians pass over stars."""
    reach = len(square) // 2
    band, offsets = reach // 2, _offsets(reach)
    sides = [np.median(each[-band:]) - np.median(each[:band]) for each in (square.T, square)]
    flat = square - offsets @ sides / (len(square) - band)
    return flat - np.median(flat[_surroundings(reach)])


def _fit(signal: Array, offset: Array, covariance: Array) -> tuple[Array, Array]:
    """The target's (2,) offset from the square's middle and its (2, 2) covariance, from first guesses.

    These are adaptive moments (Bernstein and Jarvis 2002): a Gaussian window takes the target's own place,
    size and elongation, and so serves for points, comets and short streaks alike.
    """
    reach = len(signal) // 2
    offsets, noise = _offsets(reach), _noise(signal)
    window = _window(reach, offset, covariance)
    polarity = np.sign(np.vdot(signal, window))
    for _ in range(_ITERATIONS):
        weights = (polarity * signal * window).ravel()
        # The window must not go hunting in noise, which would raise the flux of every faint target.
        if weights.sum() <= _LEAST_SNR * noise * np.linalg.norm(window):
            break
        weights, arms = weights / weights.sum(), (offsets - offset).reshape(-1, 2)
        shift = weights @ arms
        # The product of two like Gaussians has half their covariance, and lies halfway between them.
        variances, axes = np.linalg.eigh(2 * ((arms.T * weights) @ arms - np.outer(shift, shift)))
        earlier, covariance = covariance, axes * variances.clip(_LEAST_WIDTH**2, (reach / 3) ** 2) @ axes.T
        offset = np.clip(offset + 1.5 * shift, -reach / 2, reach / 2)
        window = _window(reach, offset, covariance)
        if max(np.abs(shift).max(), np.abs(covariance - earlier).max() / 10) < _SETTLED:
            break
    return offset, covariance


def _offsets(reach: int) -> Array:
    """(side, side, 2) each pixel's x and y from the middle of a square."""
    return np.indices((2 * reach + 1,) * 2).T - reach


def _window(reach: int, offset: Array, covariance: Array) -> Array:
    arms = _offsets(reach) - offset
    return np.exp(-(arms @ np.linalg.inv(covariance) * arms).sum(axis=2) / 2)


def _surroundings(reach: int) -> Array:
    """The pixels of a square that lie too far from its middle to hold the target."""
    return np.abs(_offsets(reach)).max(axis=2) > reach // 2


def _noise(levelled: Array) -> float:
    around = levelled[_surroundings(len(levelled) // 2)]
    # Where noise is under one level, most pixels are equal and their median deviation is 0.
    return float(_MAD_TO_SIGMA * np.median(np.abs(around)) or around.std())
