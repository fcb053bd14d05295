"""From frames to a network's input. Every network's training and detection come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, with_config

from dimspot.detections import Array
from dimspot.detectors.filters.contrast import lcm
from dimspot.detectors.networks import changes, detail
from dimspot.errors import DimspotError
from dimspot.io.model_info import STRICT
from dimspot.pixels import fit, grey
from dimspot.pixels.stream import SceneFrame, around, scene_frames

Neighbours = Annotated[int, Field(ge=0, le=4)]

LIMIT = 6.0
"""Compressed inputs lie between -LIMIT and LIMIT."""
CONTRAST_REACH = 13
"""How far the contrast channel looks, in pixels."""
_FAR_OUT = 10
"""Deviations. A frame this far above a mean that suits 8 bits has another bit depth."""
_MEDIAN_PIXELS = 20_000
"""A sample of this many pixels gives the median to a hundredth of the noise."""
STACKERS = {"local": detail.stacked, "temporal": changes.stacked}
"""The normalisers that start from `detail.prepare`, each with what makes (C, H, W) planes of a window."""


@with_config(STRICT)
@dataclass(frozen=True)
class Inputs:
    """What a network sees. A model file stores this, so detection repeats what training did.

    Each normaliser takes a background from the frame, and divides what is left by a unit:

    - "global": the frame's median, and the mean distance from it. The result is compressed by asinh, so
      that neither a saturated star nor a hot pixel drowns a dim target.
    - "local": the local mean, and the mean distance from that. The grey frame comes first, and then its
      difference from each neighbour, after the camera's motion is undone.
    - "temporal": as "local", but the differences are free of the sensor's fixed pattern, and their unit is
      the noise from frame to frame.
    - "fixed": `mean` and `std`, for a model that was trained elsewhere.

    Under the first three, bit depth, offset and gain make no difference.
    """

    colour: bool = False
    """Whether each frame gives three channels, as RGB, and not one."""
    after: Neighbours = 0
    contrast: bool = False
    """Whether the last channel is the frame's local contrast map."""
    size: Annotated[int, Field(ge=16, le=8192)] | None = None
    """The side of the square that frames are resized to."""
    before: Neighbours = 0
    """With `after`, how many earlier and later frames it sees."""
    bands: Annotated[int, Field(ge=2)] | None = None
    """For a multiband network, how many bands frames must have. Each is normalised by itself."""
    normaliser: Literal["global", "local", "temporal", "fixed"] = "global"
    mean: Annotated[tuple[float, ...], Field(min_length=1)] = (0.0,)
    std: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (1.0,)

    def __post_init__(self) -> None:
        if self.normaliser == "temporal" and not self.after:
            raise ValueError("the temporal normaliser needs `neighbours`")
        if self.normaliser in STACKERS and (self._depth > 1 or self.size or self.before != self.after):
            raise ValueError(f"the {self.normaliser} normaliser takes grey frames at their own size")
        if not {len(self.mean), len(self.std)} <= {1, self._depth}:
            raise ValueError("mean and std have one value, or one for each channel")

    @property
    def _depth(self) -> int:
        return self.bands or (3 if self.colour else 1)

    @property
    def channels(self) -> int:
        """How many the network's input has."""
        return self._depth * (self.before + 1 + self.after) + self.contrast

    def prepare(self, frame: SceneFrame) -> SceneFrame:
        """The work that a frame needs once, however many windows it stands in."""
        if self.normaliser in STACKERS:
            return detail.prepare(frame)
        pixels = self._resized(self._bands_of(frame.pixels))
        scene = None if frame.missing is None else self._resized(frame.missing.view(np.uint8)) == 0
        if self.normaliser == "fixed":
            pixels = self._fixed(pixels)
        elif self.bands:
            pixels = np.dstack([_standardised(band, scene) for band in np.moveaxis(pixels, 2, 0)])
        else:
            pixels = _standardised(pixels, scene)
        return replace(
            frame,
            pixels=pixels.clip(-detail.LARGEST_INPUT, detail.LARGEST_INPUT).astype(np.float32, copy=False),
        )

    def planes(self, window: Sequence[Any]) -> Array:
        """(H, W, C) float32 from `before + 1 + after` prepared frames of one scene."""
        if self.normaliser in STACKERS:
            return np.moveaxis(STACKERS[self.normaliser](window), 0, 2)
        frames = [np.atleast_3d(fit(frame.pixels, window[self.before].pixels.shape)) for frame in window]
        return np.dstack(np.broadcast_arrays(*frames)) if frames[1:] else frames[0]

    def of_frames(self, window: Sequence[Array]) -> Array:
        """The same from stored frames, with their missing pixels, camera motion and cuts as in a stream."""
        frames = list(scene_frames(window, camera=len(window) > 1))
        scene = frames[self.before].scene
        prepared = {at: self.prepare(frame) for at, frame in enumerate(frames) if frame.scene == scene}
        return self.planes(around(prepared, self.before, self.before, self.after))

    def finish(self, planes: Array) -> Array:
        """(H, W, channels) float32: the network's input, from any part of `planes`."""
        if self.normaliser == "global":
            planes = np.arcsinh(planes).clip(-LIMIT, LIMIT)
        given = planes.shape[2] // (self.before + 1 + self.after)
        image = np.repeat(planes, self._depth, axis=2) if given < self._depth else planes
        if not self.contrast:
            return image
        own = planes[..., self.before * given : (self.before + 1) * given]
        # LCM is a ratio of brightnesses, so it takes the frame with its median at 1.
        brightness = 1 + grey(np.ascontiguousarray(own)) / (LIMIT + 1)
        return np.dstack([image, 4 * np.log(lcm(brightness))])

    def _fixed(self, frame: Array) -> Array:
        level = float(frame.mean())
        if max(self.mean) <= 255 < level and level > max(self.mean) + _FAR_OUT * max(self.std):
            raise DimspotError(
                f"This frame's levels lie around {level:.0f}, and the model's mean is {max(self.mean):g}. "
                "Give it the `scale` that brings such frames to the levels that it was trained on."
            )
        return (np.atleast_3d(frame) - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)

    def _bands_of(self, frame: Array) -> Array:
        if self.bands and frame.shape[2:] != (self.bands,):
            raise DimspotError(
                f"This network takes frames of {self.bands} bands, and was given one of {frame.shape}."
            )
        return frame if self.bands or (self.colour and frame.shape[2:] == (3,)) else grey(frame)

    def _resized(self, frame: Array) -> Array:
        if self.size is None:
            return frame
        if frame.dtype not in (np.uint8, np.float32):
            frame = frame.astype(np.float64 if frame.itemsize > 2 else np.float32)
        method = cv2.INTER_AREA if min(frame.shape[:2]) > self.size else cv2.INTER_LINEAR
        return cv2.resize(frame, (self.size, self.size), interpolation=method)


def _standardised(frame: Array, scene: Array | None) -> Array:
    """The frame less its median, in units of the mean distance from that. Only the (H, W) `scene` counts."""
    known = frame if scene is None or not scene.any() else frame[scene][None]
    step = max(1, int(np.sqrt(frame.size / _MEDIAN_PIXELS)))
    median, floats = float(np.median(known[::step, ::step])), np.result_type(frame.dtype, np.float32)
    # Over every pixel, so that the only target on a flat frame counts.
    spread = np.abs(np.subtract(known, median, dtype=floats)).mean(dtype=np.float64)
    return np.subtract(frame, median, dtype=floats) / (float(spread) or 1.0)
