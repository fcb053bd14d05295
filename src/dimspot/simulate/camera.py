"""Where a simulated camera points in each frame.

Places in the scene are given in the pixels of a camera at rest. A scene is drawn larger than that view by a
margin on each side, so that a moving camera never sees past it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.simulate.settings import MOST_SHAKE, SceneSettings
from dimspot.simulate.textures import Shape

MARGIN = 16
"""The least margin, in pixels."""


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera that shakes, pans, rolls and zooms. It passes its place of rest half way through a clip."""

    shape: Shape
    """The height and width of its frames."""
    poses: Array
    """(frames, 2, 3) each takes x, y, 1 in the scene to x, y in that frame."""

    @cached_property
    def margin(self) -> int:
        """How many pixels of scene it needs on each side of the view at rest."""
        size = np.array(self.shape[::-1])[:, None]
        corners = size * np.array([[0, 1, 0, 1], [0, 0, 1, 1]])
        seen = np.linalg.solve(self.poses[..., :2], corners - self.poses[..., 2:])
        return MARGIN + math.ceil(max(-seen.min(), (seen - size).max(), 0))

    def project(self, places: Array, time: int) -> Array:
        """Where (..., 2) x, y of the scene lie in frame number `time`."""
        return places @ self.poses[time, :, :2].T + self.poses[time, :, 2]

    def view(self, scene: Array, time: int) -> Array:
        """Frame number `time` of a `scene` that has the margin on each side."""
        pose = np.column_stack([self.poses[time, :, :2], self.project(np.full(2, -self.margin), time)])
        return cv2.warpAffine(scene, pose, self.shape[::-1], flags=cv2.INTER_CUBIC)


def make_camera(rng: Generator, settings: SceneSettings) -> Camera | None:
    """The camera of one clip, or None where the settings give none of its motions."""
    motions = settings.shake, settings.pan, settings.roll, settings.zoom
    if not any(motions):
        return None
    shake, pan, roll, zoom = (rng.uniform(*limits or (0, 0)) for limits in motions)
    heading, (roll, zoom) = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1], 2) * (roll, zoom)
    times = np.arange(settings.frames) - (settings.frames - 1) / 2
    # A point is x + iy, so that one factor both turns and scales it.
    factors = np.exp(times * (np.log1p(zoom) + 1j * np.radians(roll)))
    jolts = rng.standard_normal((settings.frames, 2)).clip(-MOST_SHAKE, MOST_SHAKE) @ (1, 1j)
    middle = complex(settings.width - 1, settings.height - 1) / 2
    shifts = middle - factors * (middle + pan * np.exp(1j * heading) * times + shake * jolts)
    columns = np.column_stack([factors, 1j * factors, shifts])
    return Camera((settings.height, settings.width), np.stack([columns.real, columns.imag], axis=1))


class Drift:
    """A scene's default camera, which sways slowly with a little jitter.

    Args:
        rng: Draws the sway now, and the jitter of each frame when that is asked for.
        speed: The most that it sways, in pixels a frame.
        jitter: A deviation in pixels.
    """

    _MOST_JITTER = 2
    _SWAY = MARGIN - _MOST_JITTER - 1

    def __init__(self, rng: Generator, speed: float, jitter: float) -> None:
        self._rng, self._jitter = rng, jitter
        self._phases, self._rates = rng.uniform(0, 2 * np.pi, 2), rng.uniform(-speed, speed, 2) / self._SWAY

    def project(self, places: Array, time: int) -> Array:
        """As `Camera.project`."""
        return places - self._offset(time)

    def view(self, scene: Array, time: int) -> Array:
        """As `Camera.view`."""
        height, width = scene.shape[:2]
        centre = np.array([width - 1, height - 1]) / 2 + self._offset(time)
        return cv2.getRectSubPix(scene, (width - 2 * MARGIN, height - 2 * MARGIN), centre.tolist())

    def _offset(self, time: int) -> Array:
        jitter = np.clip(self._rng.normal(0, self._jitter, 2), -self._MOST_JITTER, self._MOST_JITTER)
        return self._SWAY * np.sin(self._phases + self._rates * time) + jitter


def canvas(shape: Shape, camera: Camera | None) -> tuple[Shape, int]:
    """The size at which to draw a scene for frames of `shape`, and its margin. None stands for a `Drift`."""
    margin = camera.margin if camera else MARGIN
    return (shape[0] + 2 * margin, shape[1] + 2 * margin), margin
