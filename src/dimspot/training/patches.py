"""Seeded, augmented patches of the training frames."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from dimspot.datasets.augment import Mirror, Photometric
from dimspot.datasets.store import Frame
from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.evaluation.classes import pair_classes
from dimspot.pixels import fit
from dimspot.training.data import Normaliser, TrainingFrame, training_frame

Patch = tuple[Array, Array]
"""An (H, W, channels) input, and its (H, W) mask or its (N, 5) boxes: x, y, w, h and the class's index."""

ON_TARGET, ON_CLUTTER = 0.6, 0.25
"""The shares of patches cut around a target and around target-like clutter. The rest fall anywhere."""
PLACE = (0.15, 0.85)
"""Where in the patch that point lies, as shares of its sides, so that a target is seldom cut off."""
GAIN, OFFSET = (0.6, 1.5), 0.5
"""How far a scene's other contents move a target's contrast, and its background in the input's units."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Patches(Dataset[Patch]):
    """An endless stream of patches. Patch n depends on the seed and on n alone.

    Workers, ranks and a resumed run therefore all see the same data as one unbroken process would.

    Args:
        subset: The frames to cut patches from.
        classes: The network's. With only one, it takes every target for that.
        inputs: How frames are normalised.
        shape: The patches' height and width.
        seed: The training's.
        room: How many bytes of frames may be kept in memory.
        upright: Whether targets have a right way up, and so are only mirrored from left to right.
    """

    def __init__(
        self,
        subset: Subset,
        *,
        classes: Sequence[str],
        inputs: Normaliser,
        shape: Sequence[int],
        seed: int,
        room: int,
        upright: bool,
    ) -> None:
        self._subset, self._inputs, self._seed = subset, inputs, seed
        self._shape, self._room = shape, room
        self._class_indices = _class_indices(subset, classes)
        self._mirror = Mirror(upright=upright, square=shape[0] == shape[1])
        self._photometric = Photometric(GAIN, offset=OFFSET)
        self._cache: dict[int, tuple[TrainingFrame, Array]] = {}
        self._order = (-1, np.empty(0, int))

    def __getitem__(self, number: int) -> Patch:
        rng = np.random.default_rng([self._seed, 1, number])
        return self._cut(*self._load(self._frame_for(number)), rng)

    def _read(self, index: int) -> TrainingFrame:
        return training_frame(
            self._subset.sample(index, self._inputs.before, self._inputs.after), self._inputs
        )

    def _cut(self, frame: TrainingFrame, clutter: Array, rng: Generator) -> Patch:
        top, left = self._corner(frame, clutter, rng, np.array(self._shape))
        region = np.s_[top : top + self._shape[0], left : left + self._shape[1]]
        image = fit(self._inputs.finish(self._photometric(frame.planes[region], rng)), self._shape)
        if frame.mask is not None:
            return self._mirror.with_mask(image, fit(frame.mask[region], self._shape), rng)
        moved = frame.truth.shifted(-left, -top)
        mostly_inside = ((moved.centres >= 0) & (moved.centres < self._shape[::-1])).all(axis=1)
        return self._mirror.with_boxes(image, self._table(moved[mostly_inside].clipped(self._shape)), rng)

    def _table(self, truth: Detections) -> Array:
        indices = [self._class_indices[name] for name in truth.classes]
        return np.column_stack([truth.boxes, indices]).astype(np.float32)

    def _frame_for(self, number: int) -> int:
        """Every frame once, shuffled, before any comes again."""
        turn, place = divmod(number, len(self._subset))
        if self._order[0] != turn:
            self._order = turn, np.random.default_rng([self._seed, 0, turn]).permutation(len(self._subset))
        return int(self._order[1][place])

    def _load(self, index: int) -> tuple[TrainingFrame, Array]:
        if index in self._cache:
            return self._cache[index]
        frame = self._read(index)
        places = _judged_places(self._subset.frames[index], frame.planes.shape)
        result = frame, places if len(places) else clutter_places(frame.planes[..., 0])
        size = frame.planes.nbytes + (0 if frame.mask is None else frame.mask.nbytes)
        # Filled once and never evicted: with shuffled passes, no other policy hits more often.
        if size <= self._room:
            self._cache[index], self._room = result, self._room - size
        return result

    def _corner(self, frame: TrainingFrame, clutter: Array, rng: Generator, size: Array) -> tuple[int, int]:
        sides = np.array(frame.planes.shape[:2])
        draw = rng.random()
        if draw < ON_TARGET and len(frame.truth):
            centre = frame.truth.centres[rng.integers(len(frame.truth)), ::-1]
        elif draw < ON_TARGET + ON_CLUTTER:
            centre = clutter[rng.integers(len(clutter))]
        else:
            centre = rng.uniform(0, sides)
        top, left = np.clip(centre - size * rng.uniform(*PLACE, 2), 0, np.maximum(sides - size, 0))
        return int(top), int(left)


def _class_indices(subset: Subset, classes: Sequence[str]) -> dict[str, int]:
    """The network's output for each class of `subset`, which may spell them in another case."""
    if len(classes) == 1:
        return dict.fromkeys(subset.dataset.classes, 0)
    try:
        paired = pair_classes(subset.dataset.classes, classes).names or {}
    except DimspotError:
        paired = {}
    if strange := [name for name in subset.dataset.classes if paired.get(name) not in classes]:
        raise DimspotError(
            f"{subset.dataset.folder.name} has the class '{strange[0]}', and the network has only "
            f"{', '.join(classes)}. Take that data set out of `train_with`."
        )
    return {name: classes.index(paired[name]) for name in subset.dataset.classes}


def _judged_places(frame: Frame, shape: Sequence[int]) -> Array:
    """(N, 2) rows and columns to show in place of clutter, in planes of `shape`.

    Rejected events are known to raise false alarms, where other clutter is only likely to. Without any, a
    frame that was judged in part has no known background but that around its targets.
    """
    in_part = frame.judgement is not None and frame.judgement.regions is not None
    judged = frame.truth if in_part and not len(frame.negatives) else frame.negatives
    return np.rint(judged.centres[:, ::-1] * np.divide(shape[:2], frame.shape[:2])).astype(int)


def clutter_places(plane: Array, count: int = 16, cell: int = 16) -> Array:
    """(count, 2) rows and columns of the cells with the strongest small spots, where false alarms arise."""
    plane = plane.astype(np.float32)
    spots = np.abs(cv2.blur(plane, (3, 3)) - cv2.blur(plane, (11, 11)))
    peaks = cv2.dilate(spots, np.ones((cell, cell), np.uint8), anchor=(0, 0))[::cell, ::cell]
    strongest = np.argsort(-peaks, axis=None, kind="stable")[:count]
    return np.column_stack(np.unravel_index(strongest, peaks.shape)) * cell + cell // 2


class Mixture(Dataset[Patch]):
    """Patches of several data sets, each in its share."""

    def __init__(self, streams: Sequence[Patches], shares: Sequence[float]) -> None:
        self._streams, self._ends = streams, list(accumulate(shares))[:-1]

    def __getitem__(self, number: int) -> Patch:
        # Multiples of the golden ratio spread evenly, so every batch has about the same shares.
        return self._streams[bisect(self._ends, number * _GOLDEN_RATIO % 1)][number]
