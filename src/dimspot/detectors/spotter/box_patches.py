"""Patches for a spotter that learns boxes. Footage holds few scenes and one camera, so patches add more.

They are made from grey levels, and normalised last, so that a change of scale or a camera's fault reaches the
network just as it would in detection.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.detectors.networks import detail
from dimspot.detectors.spotter.cutouts import Cutout, cut_out, paste
from dimspot.detectors.spotter.defects import add_wisp, any_direction, degrade, log_uniform, misalign
from dimspot.detectors.spotter.loss import IGNORED
from dimspot.detectors.spotter.patches import zero_padded
from dimspot.io.regions import covered
from dimspot.pixels import grey
from dimspot.pixels.stream import around, scene_frames
from dimspot.training.data import TrainingFrame, unlabelled
from dimspot.training.patches import Patch, Patches

ZOOMED, SCENE_ZOOM, TARGET_ZOOM = 0.65, (0.4, 3), (0.3, 3)
"""The share of scenes and of pasted targets that are resized, and the range of the factor for each."""
LARGEST_TARGET = 0.85
"""As a share of the patch's side. A larger one is shrunk, as the detector's second pass shrinks it."""
LEAST_EXTENT, SPECK_EXTENT = 1.5, 5
"""Pixels. A pasted target is shrunk no further than the first. It is enlarged by no more than its extent over
the second, since an enlarged speck is a blob like any cloud."""
PASTED = 1.8
"""Tries at pasting a target into a patch, on average."""
SWARMS, SWARM_SIZE = 0.01, (8, 40)
"""The share of patches into which one target is pasted many times, lest a crowd pass for clutter."""
HOVERING, OWN_SPEED, SPEED = 0.15, 0.55, (0.4, 12)
"""The shares of pasted targets that hover and that keep their speed, and the pixels a frame of the others."""
STILL = 0.06
"""The share of patches that are shown without neighbours, so that still images work too."""
INVERTED = 0.4
"""The share of patches with light and dark exchanged, as between white-hot and black-hot."""
GAIN = (0.5, 1.4)
"""How far a scene's other contents move the unit, and so every contrast."""
CUT_SHORT = 0.1
"""The share of patches that end early, as a frame does whose sides are no multiple of the stride."""
PLAIN, PLAIN_ZOOM = 0.35, (0.8, 1.25)
"""The share of patches that get no other camera's faults, and at most this factor of resizing."""
PLAIN_IN_REVIEW = 0.8
"""The same for a review's patches, which also keep their polarity. A minute of training cannot suit a model
both to that camera and to all others."""
FULL_MARGIN = 3
"""Boxes of up to this many margins keep their whole margin as they shrink. Larger ones keep less, or the
second pass would enlarge it."""
MARGIN_SAMPLE = 48
"""So many targets tell how loosely a data set's boxes were drawn."""
_LEVELS_PER_UNIT = 4
"""Frames of more than 8 bits are scaled to this, which is usual in 8-bit video."""


@dataclass(frozen=True, kw_only=True)
class _Levels(TrainingFrame):
    """Its `planes` are grey levels, and its `mask` marks what is neither target nor background."""

    unit: float


class BoxPatches(Patches):
    """The last channel of a patch is `IGNORED` where the labels do not say what is there, and otherwise 0.

    Args:
        subset: The frames to cut patches from.
        sources: The patches of each data set of the training, the main one first, with their shares. Targets
            are pasted from all of them. It may be filled later, but before the first patch is made.
        **keywords: Those of `Patches`.
    """

    def __init__(self, subset: Subset, *, sources: Mapping["BoxPatches", float], **keywords: Any) -> None:
        super().__init__(subset, upright=True, **keywords)
        self._sources, self._channels = sources, 2 * self._inputs.after + 1
        self._reviewed = any(frame.judgement for frame in subset.frames)
        self._cutouts: dict[tuple[int, int], Cutout | None] = {}
        self._targets: dict[int, list[tuple[int, int]]] = {}
        for index, frame in enumerate(subset.frames):
            for row, name in enumerate(frame.classes):
                self._targets.setdefault(self._class_indices[name], []).append((index, row))

    def _read(self, index: int) -> _Levels:
        sample = self._subset.sample(index, self._inputs.before, self._inputs.after)
        planes, unit, missing = _aligned_levels(sample.window)
        # A label on missing pixels would teach the network to see targets in the smooth fill.
        truth = sample.truth if missing is None else sample.truth[~covered(sample.truth, missing)]
        ignored = unlabelled(sample)
        return _Levels(planes, truth, ignored if ignored.any() else None, unit=unit)

    def _cut(self, frame: TrainingFrame, clutter: Array, rng: Generator) -> Patch:
        assert isinstance(frame, _Levels)
        plain = rng.random() < (PLAIN_IN_REVIEW if self._reviewed else PLAIN)
        levels, ignored, table = self._scene(frame, clutter, PLAIN_ZOOM if plain else SCENE_ZOOM, rng)
        still = self._channels == 1 or (not plain and rng.random() < STILL)
        if not plain:
            add_wisp(levels, rng)
            misalign(levels, rng)
        table = self._with_more_targets(levels, table, still, PLAIN_ZOOM if plain else TARGET_ZOOM, rng)
        if not plain:
            degrade(levels, rng)
        planes = [detail.high_pass(plane) for plane in levels[: 1 if still else None]]
        # Time may run backwards.
        changes = [planes[0] - plane for plane in planes[1:][:: rng.choice([-1, 1])]]
        inverted = not (plain and self._reviewed) and rng.random() < INVERTED
        gain = log_uniform(rng, GAIN) / frame.unit * (-1 if inverted else 1)
        shown = [gain * plane for plane in (planes[0], *changes)]
        shown += [np.zeros_like(ignored)] * (self._channels - len(shown)) + [ignored * IGNORED]
        if rng.random() < 0.5:
            shown, table[:, 0] = [cv2.flip(plane, 1) for plane in shown], ignored.shape[1] - table[:, 0]
        corners = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])
        corners = corners.clip(0, np.tile(ignored.shape[::-1], 2))
        table = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2], table[:, 4]])
        return zero_padded(cv2.merge(shown), self._shape), table.astype(np.float32)

    def _scene(
        self, frame: _Levels, clutter: Array, zooms: tuple[float, float], rng: Generator
    ) -> tuple[Array, Array, Array]:
        """A part of the frame, resized, and no larger than a patch.

        Returns:
            Its (C, H, W) levels, (H, W) ones where it is ignored, and (N, 5) centre x, y, w, h and class.
        """
        zoom = self._zoom(zooms, frame.truth.boxes[:, 2:].max(initial=1), rng)
        shape = np.array(self._shape) - rng.integers(32, size=2) * (rng.random() < CUT_SHORT)
        size = np.minimum(np.ceil(shape / zoom).astype(int), frame.planes.shape[:2])
        top, left = self._corner(frame, clutter, rng, size)
        region, shape = np.s_[top : top + size[0], left : left + size[1]], np.clip(size * zoom, 1, shape)
        method = cv2.INTER_AREA if zoom < 1 else rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        width, height = shape[::-1].round().astype(int)
        part = cv2.resize(frame.planes[region].astype(np.float32), (width, height), interpolation=method)
        levels = np.empty((self._channels, height, width), np.float32)
        levels[:] = np.atleast_3d(part).transpose(2, 0, 1)

        table = self._table(frame.truth)
        table[:, :2] = (table[:, :2] + table[:, 2:4] / 2 - (left, top)) * (width, height) / size[::-1]
        table[:, 2:4] = self._sides(table[:, 2:4], zoom)
        inside = ((table[:, :2] >= 0) & (table[:, :2] < (width, height))).all(axis=1)
        ignored = np.zeros((height, width), np.float32)
        if frame.mask is not None:
            ignored[:] = cv2.resize(frame.mask[region].astype(np.float32), (width, height)) > 0
        if len(cut_off := table[~inside]):
            boxes = np.hstack([cut_off[:, :2] - cut_off[:, 2:4] / 2, cut_off[:, 2:4]])
            ignored[Detections.from_boxes(boxes).to_mask(ignored.shape)] = 1
        return levels, ignored, table[inside]

    def _zoom(self, bounds: tuple[float, float], side: float, rng: Generator) -> float:
        """A factor under which a box of this side fits in a patch."""
        zoom = log_uniform(rng, bounds) if rng.random() < ZOOMED else 1
        most = LARGEST_TARGET * min(self._shape) / side
        return zoom if zoom <= most else most * rng.uniform(0.5, 1)

    def _sides(self, sides: Array, zoom: float) -> Array:
        """Of this data set's boxes after a zoom, as the main data set's labellers would draw them.

        People leave a margin that does not shrink with a small target, but an upscaled video enlarges it.
        """
        margin = next(iter(self._sources)).margin
        sides = np.maximum(sides - self.margin, 1) + margin
        return sides * zoom + max(1 - zoom, 0) * margin * np.minimum(FULL_MARGIN * margin / sides, 1)

    @cached_property
    def margin(self) -> Array:
        """(2,) how much wider and higher than their targets the boxes are, in pixels."""
        targets = [target for each in self._targets.values() for target in each]
        cutouts = filter(None, map(self._cutout, targets[:: len(targets) // MARGIN_SAMPLE + 1]))
        return np.median([each.sides - each.extent for each in cutouts] or [np.zeros(2)], axis=0)

    def _cutout(self, target: tuple[int, int]) -> Cutout | None:
        if target not in self._cutouts:
            box = self._subset.frames[target[0]].truth.boxes[target[1]]
            self._cutouts[target] = cut_out(self._load(target[0])[0].planes, box)
        return self._cutouts[target]

    def _with_more_targets(
        self, levels: Array, table: Array, still: bool, zooms: tuple[float, float], rng: Generator
    ) -> Array:
        """Paste targets of any source into `levels`, each class as often as another, and extend `table`."""
        kinds = [(source, *each) for source in self._sources for each in source._targets.items()]
        shares, swarm = np.array([self._sources[kind[0]] for kind in kinds]), rng.random() < SWARMS
        for _ in range(1 if swarm else rng.poisson(PASTED)):
            source, label, targets = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
            if not (cutout := source._cutout(targets[rng.integers(len(targets))])):
                continue
            zoom, extent = self._zoom(zooms, max(cutout.sides), rng), max(cutout.extent)
            zoom = float(np.clip(zoom, LEAST_EXTENT / extent, max(extent / SPECK_EXTENT, 1)))
            sides, draw = source._sides(cutout.sides, zoom), rng.random()
            velocity = cutout.velocity * zoom if draw < HOVERING + OWN_SPEED else any_direction(rng, SPEED)
            velocity = velocity * (draw >= HOVERING and not still)
            for _ in range(rng.integers(*SWARM_SIZE) if swarm else 1):
                centre = rng.uniform(0, levels.shape[:0:-1])
                free = (2 * np.abs(table[:, :2] - centre) > 0.8 * (table[:, 2:4] + sides)).any(axis=1).all()
                if free and paste(levels, cutout, centre - 0.5, zoom, velocity, rng):
                    table = np.vstack([table, [*centre, *sides, label]])
        return table


def _aligned_levels(window: Sequence[Array]) -> tuple[Array, float, Array | None]:
    """The middle frame and then its neighbours, with the camera's motion undone. A still has one channel.

    Returns:
        (H, W, C) grey levels on a scale of 255, the normaliser's unit in them, and the missing pixels.
    """
    if all(np.array_equal(each, window[0]) for each in window[1:]):
        window = window[:1]
    frames, middle = list(scene_frames(window, camera=len(window) > 1)), len(window) // 2
    unit, eight_bit = detail.prepare(frames[middle]).unit, frames[middle].pixels.dtype == np.uint8
    greys = {
        at: replace(frame, pixels=grey(frame.pixels).astype(np.result_type(frame.pixels.dtype, np.float32)))
        for at, frame in enumerate(frames)
        if frame.scene == frames[middle].scene
    }
    others = around(greys, middle, middle, middle)
    own = others.pop(middle)
    planes = np.dstack(
        [own.pixels, *(detail.aligned(each, own, np.empty_like(own.pixels)) for each in others)]
    )
    if eight_bit:
        return np.rint(planes).astype(np.uint8), unit, own.missing
    units = ((planes - np.median(own.pixels)) / unit).clip(-detail.LARGEST_INPUT, detail.LARGEST_INPUT)
    return (units * _LEVELS_PER_UNIT + 128).astype(np.float16), _LEVELS_PER_UNIT, own.missing
