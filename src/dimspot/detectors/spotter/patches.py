"""Spotter's training patches. It soon knows a few hundred scenes by heart, so each patch mixes several."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.detectors.spotter.decoys import decoy, specks
from dimspot.detectors.spotter.detail import detail
from dimspot.detectors.spotter.pieces import Piece, coded, cutout, part, zoom_for
from dimspot.pixels import fit
from dimspot.training.data import Loaded, Patches

PASTED_BOXES, PASTED_OUTLINES = 1.0, 1.2
"""Tries at pasting a target into a patch, on average."""
SWARMS = 0.015
"""The share of patches into which one target is pasted many times, lest a crowd pass for clutter."""
LEAST_CONTRAST = 5
"""Of a pasted target's peak, in deviations of the clutter that it lands on."""
CALM = 12
"""The same over a wider place, where single frames are outlined."""
DECOYS, MIXED = 0.2, 0.55
"""There, too, the shares of patches that show only altered clutter, and that have some laid over them."""
GRAINY = 0.4
"""The share of those decoys that are strewn with specks."""
STILL = 0.15
"""The share of patches with boxes that are shown without motion, so that still images work too."""


class SpotPatches(Patches):
    """The last channel of a patch is its mask."""

    def __init__(self, *arguments: Any, neighbours: int, outlines: bool, **keywords: Any) -> None:
        super().__init__(*arguments, upright=not outlines, **keywords)
        self._neighbours, self._lone = neighbours, outlines and not neighbours
        # A borrowed data set with no outlines to teach lends its clutter.
        self._only_clutter = outlines and not any(frame.mask for frame in self._subset.frames)
        self._with_targets = [at for at, frame in enumerate(self._subset.frames) if frame.boxes]

    def _read(self, index: int) -> Loaded:
        sample = self._subset.sample(index, self._neighbours, self._neighbours)
        planes = np.moveaxis(detail([fit(frame, sample.frame.shape) for frame in sample.window]), 0, 2)
        if sample.frame.mask:
            return Loaded([planes.astype(np.float16, order="C")], [], sample.truth, sample.mask)
        return Loaded([coded(planes)], [], sample.truth, None)

    def _cut(self, item: Loaded, clutter: Array, rng: Generator) -> tuple[Array, Array]:
        if self._only_clutter or (self._lone and rng.random() < DECOYS):
            planes = decoy(item, clutter, self._shape, rng)
            if rng.random() < GRAINY:
                planes[..., 0] += specks(self._shape, rng)
            mask, truth = np.zeros(self._shape, np.float32), Detections.empty()
        else:
            planes, mask, truth = self._scene(item, clutter, rng)
        image = cv2.merge([_disturbed(planes, rng), mask])
        return self._augment.with_boxes(image, self._table(truth), int(rng.integers(2**31)))

    def _scene(self, item: Loaded, clutter: Array, rng: Generator) -> Piece:
        size = np.round(np.divide(self._shape, zoom_for(item, rng))).astype(int)
        scene = part(item, self._corner(item, clutter, rng, size), size, self._shape)
        # A target's trail in the differences fits in a box that people drew, but not in a tight one.
        if self._neighbours and item.mask is not None:
            return scene
        if self._with_targets:
            mean = PASTED_BOXES if item.mask is None else PASTED_OUTLINES
            scene = self._with_more_targets(scene, mean, rng)
        planes = scene.planes
        if self._lone and rng.random() < MIXED:
            other = decoy(*self._load(int(rng.integers(len(self._subset)))), self._shape, rng)
            planes += other * (
                rng.uniform(0.2, 0.6) * min(_deviation(planes) / (_deviation(other) + 1e-3), 1)
            )
        if self._neighbours and rng.random() < STILL:
            planes[..., 1:] = 0
        return scene

    def _with_more_targets(self, scene: Piece, mean: float, rng: Generator) -> Piece:
        ground, swarm = scene.planes[..., 0].copy(), rng.random() < SWARMS
        for _ in range(1 if swarm else rng.poisson(mean)):
            item, _ = self._load(self._with_targets[rng.integers(len(self._with_targets))])
            piece = cutout(item, rng)
            if piece and (np.array(piece.mask.shape) <= 0.7 * np.array(self._shape)).all():
                for _ in range(rng.integers(8, 80) if swarm else 1):
                    scene = self._paste(scene, ground, piece, rng)
        return scene

    def _paste(self, scene: Piece, ground: Array, piece: Piece, rng: Generator) -> Piece:
        """Add `piece` at a random place, if it is free and the target shows against the `ground` there."""
        height, width = piece.mask.shape
        top, left = (int(rng.integers(side)) for side in (self._shape[0] - height, self._shape[1] - width))
        place, peak = np.s_[top : top + height, left : left + width], np.abs(piece.planes[..., 0]).max()
        gain = max(np.exp(rng.uniform(-0.5, 0.3)), LEAST_CONTRAST * _deviation(ground[place]) / peak)
        # A lone frame tells a spot from a lamp or a window only by the calm around it.
        around = ground[max(top - 16, 0) : top + height + 16, max(left - 16, 0) : left + width + 16]
        if gain > 3 or (self._lone and gain * peak < CALM * _deviation(around)) or scene.mask[place].any():
            return scene
        own, truth = piece.truth.shifted(left, top), scene.truth
        if (2 * np.abs(truth.centres - own.centres) < truth.boxes[:, 2:] + (width, height)).all(axis=1).any():
            return scene
        scene.planes[place] += gain * piece.planes
        scene.mask[place] = piece.mask
        return scene._replace(truth=Detections.join([truth, own.clipped(self._shape)]))


def _deviation(plane: Array) -> float:
    return cv2.meanStdDev(plane)[1].item()


def _disturbed(planes: Array, rng: Generator) -> Array:
    """As another camera, or a scene with more or less clutter elsewhere, would show it."""
    planes *= float(np.exp(rng.uniform(-0.35, 0.35)))
    draw = rng.random()
    if planes.shape[2] > 1:  # Time may run backwards.
        return planes.take([0, *range(planes.shape[2] - 1, 0, -1)], axis=2) if draw < 0.5 else planes
    if draw < 0.15:
        return planes + rng.uniform(0.1, 0.6) * rng.standard_normal(planes.shape, np.float32)
    if draw < 0.3:  # Blurred or sharpened.
        return planes + rng.uniform(-0.6, 0.6) * (planes - cv2.GaussianBlur(planes, (3, 3), 0)[..., None])
    return planes
