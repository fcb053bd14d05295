"""The camera's motion from frame to frame: shift, rotation and zoom, to a fraction of a pixel.

Corners are tracked from a key frame, so that errors do not add up from one frame to the next.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels.order import median
from dimspot.pixels.sentry import Sentry
from dimspot.pixels.views import View

CELLS = 8
"""A key frame gives the best corner in each of CELLS by CELLS cells, so that one target gets few votes."""
LEAST_CORNERS = 5
"""Fewer that move alike may be a few targets on an empty sky, which would vanish if they were followed."""
LEAST_SPAN = 0.3
"""For the same reason, they must span this share of the frame's width or height."""
PATCH = 15
"""The side of the square around a corner that is tracked."""
CORNER_OVER_GRAIN = 3.0
"""How many times stronger a corner must be than those which noise and the sensor's pattern make."""
AGREEMENT = 0.7
"""How far from the common motion a corner may end, in pixels of the view, and still vote for it."""
KEY_SHIFT, KEY_WARP = 0.12, 0.02
"""A key frame is replaced once the view has shifted by this share of its side, or turned or zoomed so far."""
MAJORITY = 0.5
"""If this share of the corners agrees on a motion, the scene is the same, whatever else has changed."""
BLIND_FRAMES = 8
"""In a view with nothing to follow, new corners are looked for only once in so many frames. After so many,
the old ones are not tried in between either."""
LEAST_MOTION = 0.04
"""In pixels of the view. Less is taken for none, so that a still camera's frames are not resampled."""


class Camera:
    """Follows the camera along one stream of frames."""

    def __init__(self) -> None:
        self._last: View | None = None
        self._key: _Key | None = None
        self._pose = np.eye(3)  # From the key frame to the last, in pixels of the views.
        self._sentry: Sentry | None = None
        self._blind_frames = 0  # How many in a row have shown nothing to follow, and no change.

    def follow(self, frame: Array, missing: Array | None = None) -> Array | None:
        """How the scene has moved since the frame before.

        Args:
            frame: (H, W) or (H, W, bands) finite pixels.
            missing: (H, W) booleans that mark the pixels which show no scene.

        Returns:
            The (3, 3) matrix that takes x, y, 1 in the frame before to the same place in `frame`. It is the
            identity for a still camera and a featureless view, and None for a first frame or after a cut.
        """
        if self._sentry and self._sentry.sees_no_motion(frame):
            return np.eye(3)
        last, key, self._sentry = self._last, self._key, None
        view = self._last = View(frame, missing, last)
        if last is None or key is None or last.shape != view.shape:
            self._set_key(view)
            return None
        resting = self._blind_frames > BLIND_FRAMES and self._blind_frames % BLIND_FRAMES
        match = None if resting else key.match(view, self._pose)
        if match is None or match.share < MAJORITY:
            return self._recover(last, view)
        motion = self._accept(match, view)
        if self._key is key and np.array_equal(motion, np.eye(3)):
            corners = key.corners[:, :2] @ self._pose[:2, :2].T + self._pose[:2, 2]
            self._sentry = Sentry(frame, corners * view.scale)
        return motion

    @property
    def blind(self) -> bool:
        """Whether the last frame had nothing to follow, so that the camera was only assumed to be still."""
        return self._blind_frames > 0

    def _set_key(self, view: View) -> "_Key":
        self._key, self._pose = _Key(view), np.eye(3)
        return self._key

    def _accept(self, match: "_Match", view: View) -> Array:
        motion, self._blind_frames = match.pose @ np.linalg.inv(self._pose), 0
        if np.abs((motion - np.eye(3)) @ view.outline).max() < LEAST_MOTION:
            return np.eye(3)
        self._pose = match.pose
        shift = np.abs(match.pose[:2, 2] / view.picture.shape[::-1]).max()
        if shift > KEY_SHIFT or np.abs(match.pose[:2, :2] - np.eye(2)).max() > KEY_WARP:
            self._set_key(view)
        return view.to_frame(motion)

    def _recover(self, last: View, view: View) -> Array | None:
        """The key frame is lost: to a jump, to a cut, or to a view that has nothing to follow."""
        unchanged = view.resembles(last, np.eye(3))
        if unchanged and self._blind_frames % BLIND_FRAMES:
            self._blind_frames += 1
            return np.eye(3)
        key, jump = self._set_key(last), np.eye(3)
        if len(key.corners) >= LEAST_CORNERS:
            jump[:2, 2] = view.jump_from(last)
        matches = key.match(view, np.eye(3), levels=2), key.match(view, jump)
        match = max(filter(None, matches), key=lambda match: match.share, default=None)
        # A few of a codec's ripples agree by chance, so there a minority must explain a change of the view.
        doubtful = unchanged and view.may_be_compressed
        if match and (match.share >= MAJORITY or (not doubtful and view.resembles(last, match.pose))):
            return self._accept(match, view)
        self._set_key(view)
        self._blind_frames = self._blind_frames + 1 if unchanged else 0
        return np.eye(3) if unchanged else None


@dataclass(frozen=True)
class _Match:
    pose: Array
    share: float
    """Of the key frame's corners in view, those that agree on it."""


@dataclass(frozen=True)
class _Key:
    view: View

    @cached_property
    def corners(self) -> Array:
        """(N, 3) x, y and strength."""
        strength = cv2.cornerMinEigenVal(self.view.picture, 7)
        strength[self.view.near_gaps(PATCH // 2)] = 0
        height, width = (side // CELLS for side in strength.shape)
        if min(height, width) < 2:
            return np.empty((0, 3), np.float32)
        peaks = np.where(strength >= cv2.dilate(strength, np.ones((9, 9), np.uint8)), strength, 0)
        cells = peaks[: CELLS * height, : CELLS * width].reshape(CELLS, height, CELLS, width).swapaxes(1, 2)
        rows, columns = np.divmod(cells.reshape(CELLS, CELLS, -1).argmax(axis=2), width)
        rows, columns = rows + height * np.arange(CELLS)[:, None], columns + width * np.arange(CELLS)
        found = np.column_stack([columns.ravel(), rows.ravel(), peaks[rows, columns].ravel()])
        return found[found[:, 2] > CORNER_OVER_GRAIN * self.view.grain_strength()].astype(np.float32)

    def match(self, view: View, guess: Array, levels: int = 1) -> _Match | None:
        """The motion from this frame to `view`, or None where too few corners agree on one."""
        size = np.array(view.picture.shape[::-1])
        expected = (self.corners[:, :2] @ guess[:2, :2].T + guess[:2, 2]).astype(np.float32)
        inside = ((expected > PATCH / 2) & (expected < size - PATCH / 2)).all(axis=1)
        if np.count_nonzero(inside) < LEAST_CORNERS:
            return None
        start, strength = np.ascontiguousarray(self.corners[inside, :2]), self.corners[inside, 2]
        end, tracked, error = cv2.calcOpticalFlowPyrLK(
            self.view.picture,
            view.picture,
            start,
            expected[inside],
            winSize=(PATCH, PATCH),
            maxLevel=levels,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        alike = (tracked[:, 0] == 1) & (self.view.likeness(start, view, end, PATCH) > 0.4)
        if np.count_nonzero(alike) < LEAST_CORNERS:
            return None
        start, end = start[alike], end[alike]
        _, votes = cv2.estimateAffinePartial2D(
            start, end, ransacReprojThreshold=AGREEMENT, maxIters=100, refineIters=0
        )
        agree = votes[:, 0] == 1
        if np.count_nonzero(agree) < LEAST_CORNERS or (_span(start[agree]) < LEAST_SPAN * size).all():
            return None
        weights = np.sqrt(strength[alike]) / (error[alike, 0] + 0.5)
        return _Match(_fit(start[agree], end[agree], weights[agree]), agree.sum() / len(strength))


def _span(points: Array) -> Array:
    """The width and height of (N, 2) points, less the outermost, which may agree with a target by chance."""
    ordered = np.sort(points, axis=0)
    return np.minimum(ordered[-1] - ordered[1], ordered[-2] - ordered[0])


def _fit(start: Array, end: Array, weights: Array) -> Array:
    """The (3, 3) motion of (N, 2) points: none, a shift, that with rotation and zoom, or an affine map.

    The simplest that the points allow is taken, since each further term adds error at the frame's edges.
    """
    middle = start.mean(axis=0, dtype=np.float64)
    (x, y), flow = (start - middle).T, (end - start).astype(np.float64).T.ravel()
    one, none = np.ones_like(x), np.zeros_like(x)
    terms = np.array([[one, none], [none, one], [x, y], [-y, x], [x, -y], [y, x]]).reshape(6, -1)
    weights = np.tile(np.minimum(weights / median(weights), 3), 2)
    for _ in range(2):  # A corner on a slow target, or on a swaying tree, loses its weight.
        basis, parts = _least_squares(terms, flow, weights)
        misses = (flow - parts @ basis @ terms) * weights
        scale = max(1.48 * median(np.abs(misses)), 1e-3)
        weights = weights / np.hypot(1, misses / (3 * scale))
    basis, parts = _least_squares(terms, flow, weights)
    gains = (parts**2).reshape(3, 2).sum(axis=1) / scale**2 - _PRICES
    count = 2 * int(np.argmax(np.append(0, gains.cumsum())))
    right, down, zoom, turn, stretch, shear = parts[:count] @ basis[:count]
    warp = np.array([[zoom + stretch, shear - turn], [shear + turn, zoom - stretch]])
    motion = np.eye(3)
    motion[:2] += np.column_stack([warp, (right, down) - warp @ middle])
    return motion


def _least_squares(terms: Array, flow: Array, weights: Array) -> tuple[Array, Array]:
    """Orthonormal mixtures of (K, N) `terms`, and the part of the (N,) `flow` that each explains by itself.

    Row k of the (K, K) basis mixes only the terms up to k, so `parts[:k] @ basis[:k]` is the fit of k terms.
    """
    weighted = terms * weights
    products = weighted @ weighted.T
    # Corners along one line, such as a horizon, leave some terms open, and these then explain nothing.
    basis = np.linalg.inv(np.linalg.cholesky(products + 1e-9 * np.diag(products.diagonal() + 1)))
    return basis, basis @ weighted @ (flow * weights)


_PRICES = np.array([14, 20, 30])
"""The chi-squared that each pair of terms must explain. Noise alone explains 2 on average."""
