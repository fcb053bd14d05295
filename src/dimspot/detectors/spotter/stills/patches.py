"""Training patches for one-stage networks, cut on the device that trains.

The host only draws where each patch lies, and never reads a value back, so a GPU does not wait for it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.detectors.spotter.detector import STRIDE
from dimspot.training.data import training_frame, unlabelled
from dimspot.training.patches import Patches, clutter_places

ON_TARGET = 0.75
"""The share of a frame's patches that hold one of its targets, if it has any."""
ON_CLUTTER = 0.5
"""The share of the others that hold target-like clutter. The rest fall anywhere."""
ON_NEGATIVE = 0.5
"""In a frame that has rejected detections, the share of patches that hold one."""
WARPED, ZOOMS, TURN = 0.55, (0.7, 1.8), 0.5
"""The share of patches that do not keep the frame's own pixels, their zoom, and their most radians."""
ENLARGED, LARGE_ZOOMS = 0.08, (1.8, 5)
"""The share of patches around a target that show it much nearer. Labelled sets hold few large targets."""
QUARTER_TURNED = 0.3
AT_EDGE, EDGE_DISTANCE = 0.12, 4
"""The share of patches around a target whose frame is cut off within so many pixels of its centre."""
SWARMS, SWARM_SPACING, SWARM_WEIGHT = 0.03, (14, 64), 6
"""The share of patches around a target that mirror it many times over, lest a flock pass for clutter; the
pixels between its copies; and for how many targets they count together."""
GLOW = 3
"""Pixels around a borrowed box that may still show its target."""


class Truth(NamedTuple):
    """The planes of a batch after its grey levels. Each is (B, 1, H, W), and fractional where resampled."""

    inside: Tensor
    """1 within the frame."""
    labelled: Tensor
    """1 where `mask` is known to be right."""
    mask: Tensor
    cover: Tensor
    """Each pixel's share of its target, so that a large target counts no more than a small one."""
    classes: Tensor
    """(B, classes, H, W) `cover` for each class. It has no planes where there is one class."""

    @classmethod
    def of(cls, planes: Tensor) -> "Truth":
        """From a batch of (B, planes, H, W) patches, less their first plane."""
        return cls(*planes.split([1, 1, 1, 1, planes.shape[1] - 4], dim=1))


class _Stored(NamedTuple):
    """A frame on the device, in about two bytes a pixel, and on the host the places worth showing."""

    levels: Tensor
    """(H, W)."""
    rows: Tensor
    """(H, W) each pixel's row in `table`."""
    table: Tensor
    """(rows, planes) the planes of `Truth` for background, for unlabelled pixels and for each target."""
    targets: Array
    """(N, 2) x, y, as are the next two."""
    negatives: Array
    clutter: Array


class StillPatches(Patches):
    """Patch n is a (planes, H, W) tensor: the grey levels, and then the planes of `Truth`.

    Args:
        subset: The frames to cut patches from.
        device: Where frames are kept and patches are cut.
        outlines: Whether the network learns from masks. If not, its outlines are filled boxes.
        warps: Whether patches may be resized, and turned by other than right angles.
        **keywords: See `Patches`.
    """

    def __init__(
        self, subset: Subset, *, device: torch.device, outlines: bool, warps: bool, **keywords: Any
    ) -> None:
        super().__init__(subset, upright=False, **keywords)
        self._device, self._outlines, self._class_count = device, outlines, len(keywords["classes"])
        self._warps = warps
        # A borrowed data set with no outlines to teach lends its clutter.
        self._only_clutter = outlines and not any(frame.mask for frame in subset.frames)
        self._stored: dict[int, _Stored] = {}

    def __getitem__(self, number: int) -> Tensor:  # type: ignore[override]
        rng, frame = np.random.default_rng([self._seed, 1, number]), self._frame(self._frame_for(number))
        size = np.array(frame.levels.shape[::-1])
        place, on_target = _place(frame, size, rng)
        axes, low, high = _axes(self._warps, on_target, rng), np.zeros(2, int), size.copy()
        offsets = [np.arange(side) + 0.5 - side / 2 for side in self._shape[::-1]]
        if on_target and rng.random() < SWARMS:
            spacings = rng.integers(*SWARM_SPACING, 2)
            folded = [_folded(*each, rng) for each in zip(offsets, spacings, strict=True)]
            weight = min(SWARM_WEIGHT * spacings.prod() / math.prod(self._shape), 1)
            return self._resampled(frame, np.round(place), axes, folded, (low, high), weight)
        if on_target and rng.random() < AT_EDGE:
            axis, distance = rng.integers(2), rng.integers(EDGE_DISTANCE)
            if rng.random() < 0.5:
                low[axis] = max(int(place[axis]) - distance, 0)
            else:
                high[axis] = min(int(place[axis]) + 1 + distance, size[axis])
        middle = _middle(place, axes, self._shape, low, high, rng)
        return self._resampled(frame, middle, axes, offsets, (low, high), 1)

    def _resampled(
        self,
        frame: _Stored,
        middle: Array,
        axes: Array,
        offsets: Sequence[Array],
        bounds: tuple[Array, Array],
        weight: float,
    ) -> Tensor:
        """One patch.

        Args:
            frame: What to cut it from.
            middle: The x, y in the frame from which `offsets` count.
            axes: See `_axes`.
            offsets: The (W,) places of the patch's columns and the (H,) places of its rows, along `axes`.
            bounds: The least and greatest x, y of what is taken for the frame.
            weight: Of each of its targets.
        """
        reach = np.abs(axes) @ [np.abs(each).max() for each in offsets] + 1
        low = np.clip(np.floor(middle - reach).astype(int), bounds[0], bounds[1] - 1)
        high = np.clip(np.ceil(middle + reach).astype(int), low + 1, bounds[1])
        region, half = np.s_[low[1] : high[1], low[0] : high[0]], (high - low) / 2
        across, down = (
            np.outer(offsets[0], axes[:, 0]),
            np.outer(offsets[1], axes[:, 1]) + middle - low - half,
        )
        steps = self._sent((np.vstack([across, down]) / half).astype(np.float32))
        grid = (steps[: len(across)] + steps[len(across) :, None])[None]
        truth = functional.embedding(frame.rows[region].int(), frame.table).permute(2, 0, 1)
        truth = functional.grid_sample(truth[None], grid, align_corners=False)[0]
        truth[3:] *= float(weight * abs(np.linalg.det(axes)))
        levels = frame.levels[region].float()[None, None]
        return torch.cat([functional.grid_sample(levels, grid, "bilinear", "border", False)[0], truth])

    def _frame(self, index: int) -> _Stored:
        if index in self._stored:
            return self._stored[index]
        frame = self._store(index)
        if (size := frame.levels.nbytes + frame.rows.nbytes) <= self._room:
            self._stored[index], self._room = frame, self._room - size
        return frame

    def _store(self, index: int) -> _Stored:
        sample = self._subset.sample(index)
        # Unlabelled pixels are not blanked, since the loss leaves them out.
        frame = training_frame(replace(sample, crowds=Detections.empty(), ignored=None), self._inputs)
        assert frame.mask is not None
        levels, mask, truth, unknown = frame.planes[..., 0], frame.mask, frame.truth, unlabelled(sample)
        if self._only_clutter:
            grown = Detections.from_boxes(truth.boxes + np.multiply(GLOW, (-1, -1, 2, 2)))
            unknown, mask, truth = unknown | grown.to_mask(mask.shape), np.zeros_like(mask), truth[:0]
        count, labels, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        # Among frames with masks, a box says that a target is there, and not which pixels are its own.
        outlined = float(sample.frame.mask is not None or not self._outlines)
        covers = 1 / stats[1:, cv2.CC_STAT_AREA]
        table = np.zeros((count + 1, 4 + self._class_count * (self._class_count > 1)), np.float32)
        table[:, 0], table[0, 1], table[2:, 1:3], table[2:, 3] = 1, 1, outlined, covers
        if self._class_count > 1 and len(truth):
            nearest = np.linalg.norm(centres[1:, None] - truth.centres, axis=2).argmin(axis=1)
            classes = [self._class_indices[name] for name in truth.classes[nearest]]
            table[np.arange(2, count + 1), np.add(4, classes, dtype=int)] = covers
        rows = np.where(mask, labels + 1, unknown).astype(np.uint8 if count < 256 else np.int32)
        clutter = clutter_places(np.where(unknown | mask, np.median(levels[::8, ::8]), levels))[:, ::-1]
        whole = levels.clip(0, 255).astype(np.uint8)
        stored = self._sent(whole if np.array_equal(whole, levels) else levels)
        return _Stored(
            stored, self._sent(rows), self._sent(table), centres[1:], frame.negatives.centres, clutter
        )

    def _sent(self, values: Array) -> Tensor:
        # CUDA copies the array before it returns. Apple's GPU would read it later, when it has been freed.
        return torch.from_numpy(values).to(self._device, non_blocking=self._device.type == "cuda")


def _place(frame: _Stored, size: Array, rng: Generator) -> tuple[Array, bool]:
    """The x, y of something for the patch to show, and whether that is a target."""
    for places, share in (
        (frame.negatives, ON_NEGATIVE),
        (frame.targets, ON_TARGET),
        (frame.clutter, ON_CLUTTER),
    ):
        if len(places) and rng.random() < share:
            return np.minimum(places[rng.integers(len(places))] + 0.5, size - 0.5), places is frame.targets
    return rng.uniform(0, size), False


def _axes(warps: bool, on_target: bool, rng: Generator) -> Array:
    """(2, 2) whose columns are the steps in the frame from a patch's pixel to the next across and down."""
    axes = np.diag(rng.choice([-1.0, 1.0], 2))
    if rng.random() < QUARTER_TURNED:
        axes = axes[::-1]
    enlarged = on_target and rng.random() < ENLARGED
    if warps and (enlarged or rng.random() < WARPED):
        zoom, angle = (
            math.exp(rng.uniform(*np.log(LARGE_ZOOMS if enlarged else ZOOMS))),
            rng.uniform(-TURN, TURN),
        )
        axes = (
            np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) @ axes / zoom
        )
    return axes


def _middle(
    place: Array, axes: Array, shape: Sequence[int], low: Array, high: Array, rng: Generator
) -> Array:
    """The x, y in the frame of the middle of a patch that shows `place` anywhere.

    Half of the patches may reach past the frame by as much as detection pads it, and the others stay inside.
    """
    sides = np.array(shape[::-1])
    middle = place + axes @ (sides * rng.uniform(-0.48, 0.48, 2))
    reach = np.abs(axes).max(axis=1) * sides[np.abs(axes).argmax(axis=1)] / 2
    reach -= rng.integers(STRIDE, size=2) * (rng.random() < 0.5)
    # On a pixel's corner, so that a patch which is not warped keeps the frame's own pixels.
    return np.round(np.clip(middle, *np.sort([low + reach, high - reach], axis=0)))


def _folded(offsets: Array, spacing: int, rng: Generator) -> Array:
    """Offsets that run to and fro, and pass 0 about every `spacing` pixels."""
    start = rng.integers(spacing // 3, spacing - spacing // 3)
    return np.abs((offsets + rng.integers(spacing)) % (2 * spacing) - spacing) - start
