"""Spotter's training patches. It soon knows a few hundred scenes by heart, so each patch mixes several."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.datasets.augment import Photometric
from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.detectors.spotter.decoys import decoy, specks
from dimspot.detectors.spotter.pieces import Piece, cutout, part, quantised, zoom_for
from dimspot.training.data import TrainingFrame
from dimspot.training.patches import Patch, Patches

PASTED_BOXES, PASTED_OUTLINES = 1.0, 1.2
"""Tries at pasting a target into a patch, on average."""
SWARMS, SWARM_SIZE = 0.015, (8, 80)
"""The share of patches into which one target is pasted many times, lest a crowd pass for clutter."""
LEAST_SCR = 5
"""Of a pasted target's peak, in deviations of the clutter that it lands on."""
LEAST_WIDE_SCR, WIDE_MARGIN = 12, 16
"""The same against the clutter within this many pixels, for a model that outlines single frames."""
LARGEST_PASTE = 0.7
"""As a share of the patch's sides, so that there is a choice of where to put it."""
LOG_PASTE_GAIN = (-0.5, 0.3)
"""The range of the logarithm of a pasted target's gain. Most are dimmed, as dim ones are the scarce ones."""
MOST_BOOST = 3
"""The most by which a pasted target is brightened to reach LEAST_SCR. Its noise grows with it."""
DECOYS, MIXED = 0.2, 0.55
"""For such a model, the shares of patches that show only altered clutter, and that have some added."""
SPECKLED = 0.4
"""The share of those decoys that are strewn with specks."""
STILL = 0.15
"""The share of patches with boxes that are shown without motion, so that still images work too."""
MIXED_STRENGTH = (0.2, 0.6)
"""Of overlaid clutter, as a share of the patch's own, so that the labelled targets stay visible."""
GAIN, TEXTURE = (0.7, 1.4), 0.3
"""See `Photometric`."""


class SpotterPatches(Patches):
    """The last channel of a patch is its mask."""

    def __init__(self, subset: Subset, *, outlines: bool, **keywords: Any) -> None:
        super().__init__(subset, upright=not outlines, **keywords)
        self._neighbours = self._inputs.after
        self._single_frame_outlines = outlines and not self._neighbours
        # Noise or blur would have to agree between a frame and its differences, so only lone frames get any.
        self._photometric = Photometric(GAIN, texture=0 if self._neighbours else TEXTURE)
        # A borrowed data set with no outlines to teach lends its clutter.
        self._only_clutter = outlines and not any(frame.mask for frame in subset.frames)
        self._with_targets = [at for at, frame in enumerate(subset.frames) if frame.boxes]

    def _read(self, index: int) -> TrainingFrame:
        frame = super()._read(index)
        if self._subset.frames[index].mask:
            return frame
        return TrainingFrame(quantised(frame.planes.astype(np.float32)), frame.truth, None)

    def _cut(self, frame: TrainingFrame, clutter: Array, rng: Generator) -> Patch:
        if self._only_clutter or (self._single_frame_outlines and rng.random() < DECOYS):
            planes = decoy(frame, clutter, self._shape, rng)
            if rng.random() < SPECKLED:
                planes[..., 0] += specks(self._shape, rng)
            mask, truth = np.zeros(self._shape, np.float32), Detections.empty()
        else:
            planes, mask, truth = self._scene(frame, clutter, rng)
        if self._neighbours and rng.random() < 0.5:  # Time may run backwards.
            planes = planes.take([0, *range(planes.shape[2] - 1, 0, -1)], axis=2)
        image = cv2.merge([self._photometric(planes, rng), mask])
        return self._mirror.with_boxes(image, self._table(truth), rng)

    def _scene(self, frame: TrainingFrame, clutter: Array, rng: Generator) -> Piece:
        size = np.round(np.divide(self._shape, zoom_for(frame, rng))).astype(int)
        scene = part(frame, self._corner(frame, clutter, rng, size), size, self._shape)
        # A target's trail in the differences fits in a box that people drew, but not in a tight one.
        if self._neighbours and frame.mask is not None:
            return scene
        if self._with_targets:
            mean = PASTED_BOXES if frame.mask is None else PASTED_OUTLINES
            scene = self._with_more_targets(scene, mean, rng)
        planes = scene.planes
        if self._single_frame_outlines and rng.random() < MIXED:
            other = decoy(*self._load(int(rng.integers(len(self._subset)))), self._shape, rng)
            planes += other * (
                rng.uniform(*MIXED_STRENGTH) * min(_deviation(planes) / (_deviation(other) + 1e-3), 1)
            )
        if self._neighbours and rng.random() < STILL:
            planes[..., 1:] = 0
        return scene

    def _with_more_targets(self, scene: Piece, mean: float, rng: Generator) -> Piece:
        background, swarm = scene.planes[..., 0].copy(), rng.random() < SWARMS
        for _ in range(1 if swarm else rng.poisson(mean)):
            frame, _ = self._load(self._with_targets[rng.integers(len(self._with_targets))])
            piece = cutout(frame, rng)
            if piece and (np.array(piece.mask.shape) <= LARGEST_PASTE * np.array(self._shape)).all():
                for _ in range(rng.integers(*SWARM_SIZE) if swarm else 1):
                    scene = self._paste(scene, background, piece, rng)
        return scene

    def _paste(self, scene: Piece, background: Array, piece: Piece, rng: Generator) -> Piece:
        """Add `piece` at a random place, if it is free and the target shows against `background` there."""
        height, width = piece.mask.shape
        top, left = (int(rng.integers(side)) for side in (self._shape[0] - height, self._shape[1] - width))
        place, peak = np.s_[top : top + height, left : left + width], np.abs(piece.planes[..., 0]).max()
        gain = max(np.exp(rng.uniform(*LOG_PASTE_GAIN)), LEAST_SCR * _deviation(background[place]) / peak)
        # A lone frame tells a spot from a lamp only by the lack of clutter around it.
        around = background[
            max(top - WIDE_MARGIN, 0) : top + height + WIDE_MARGIN,
            max(left - WIDE_MARGIN, 0) : left + width + WIDE_MARGIN,
        ]
        if (
            gain > MOST_BOOST
            or (self._single_frame_outlines and gain * peak < LEAST_WIDE_SCR * _deviation(around))
            or scene.mask[place].any()
        ):
            return scene
        own, truth = piece.truth.shifted(left, top), scene.truth
        if (2 * np.abs(truth.centres - own.centres) < truth.boxes[:, 2:] + (width, height)).all(axis=1).any():
            return scene
        scene.planes[place] += gain * piece.planes
        scene.mask[place] = piece.mask
        return scene._replace(truth=Detections.join([truth, own.clipped(self._shape)]))


def _deviation(plane: Array) -> float:
    return cv2.meanStdDev(plane)[1].item()
