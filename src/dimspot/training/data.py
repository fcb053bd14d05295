"""What training reads: seeded, augmented patches."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from dimspot.datasets.augment import Augment
from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.network_detectors import round_up
from dimspot.network_inputs import Inputs, Levels, levels
from dimspot.pixels import fit, grey

CACHE_BYTES = 2**30
ON_TARGET, ON_CLUTTER = 0.6, 0.25
"""The shares of patches cut around a target and around target-like clutter. The rest fall anywhere."""


@dataclass(frozen=True)
class Loaded:
    """One labelled frame, converted for the network."""

    frames: list[Array]
    levels: list[Levels]
    truth: Detections
    mask: Array | None
    """For a mask network."""


def load(subset: Subset, index: int, inputs: Inputs) -> Loaded:
    sample = subset.sample(index, after=inputs.after)
    frames = [inputs.convert(fit(frame, sample.frame.shape)) for frame in sample.window]
    scale = np.tile(np.divide(frames[0].shape[1::-1], sample.frame.shape[1::-1]), 2)
    truth = Detections.from_boxes(sample.truth.boxes * scale, sample.truth.classes)
    return Loaded(frames, [levels(frame) for frame in frames], truth, None if inputs.size else sample.mask)


def _tensor(image: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1)


def _table(truth: Detections, classes: tuple[str, ...]) -> Array:
    return np.column_stack([truth.boxes, [classes.index(name) for name in truth.classes]]).astype(np.float32)


class Patches(Dataset[tuple[Tensor, Tensor]]):
    """An endless stream of (input, mask or boxes). Patch n depends on the seed and on n alone.

    So workers, ranks and a resumed run all see the same data as one unbroken process would.
    """

    def __init__(
        self, subset: Subset, inputs: Inputs, crop: int, stride: int, seed: int, readers: int
    ) -> None:
        self._subset, self._inputs, self._seed = subset, inputs, seed
        whole = (inputs.size,) * 2 if inputs.size else subset.frame_size
        self._shape = [round_up(crop or side, stride) for side in whole]
        self._augment = Augment(upright=inputs.size is not None, square=self._shape[0] == self._shape[1])
        self._cache: dict[int, tuple[Loaded, Array]] = {}
        self._room = CACHE_BYTES // readers
        self._order = (-1, np.empty(0, int))

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self._seed, 1, number])
        item, clutter = self._load(self._frame_for(number))
        top, left = self._corner(item, clutter, rng)
        region = np.s_[top : top + self._shape[0], left : left + self._shape[1]]
        # One change of brightness and contrast for all frames, lest the change itself look like motion.
        shift, gain = rng.normal(0, 0.3), np.exp(rng.uniform(-0.5, 0.5))
        jittered = [Levels(centre + shift * spread, spread * gain) for centre, spread in item.levels]
        image = fit(self._inputs.stack([frame[region] for frame in item.frames], jittered), self._shape)
        seed = int(rng.integers(2**31))
        if item.mask is None:
            moved = item.truth.shifted(-left, -top)
            mostly_inside = ((moved.centres >= 0) & (moved.centres < self._shape[::-1])).all(axis=1)
            boxes = _table(moved[mostly_inside].clipped(self._shape), self._subset.dataset.classes)
            image, truth = self._augment.with_boxes(image, boxes, seed)
        else:
            image, truth = self._augment.with_mask(image, fit(item.mask[region], self._shape), seed)
        return _tensor(image), torch.from_numpy(truth.astype(np.float32))

    def _frame_for(self, number: int) -> int:
        """Every frame once, shuffled, before any comes again."""
        turn, place = divmod(number, len(self._subset))
        if self._order[0] != turn:
            self._order = turn, np.random.default_rng([self._seed, 0, turn]).permutation(len(self._subset))
        return int(self._order[1][place])

    def _load(self, index: int) -> tuple[Loaded, Array]:
        if index in self._cache:
            return self._cache[index]
        item = load(self._subset, index, self._inputs)
        result = item, _clutter(item.frames[0])
        size = sum(array.nbytes for array in [*item.frames, item.mask] if array is not None)
        # Filled once and never evicted: with shuffled passes, no other policy hits more often.
        if size <= self._room:
            self._cache[index], self._room = result, self._room - size
        return result

    def _corner(self, item: Loaded, clutter: Array, rng: np.random.Generator) -> tuple[int, int]:
        size, frame = np.array(self._shape), np.array(item.frames[0].shape[:2])
        draw = rng.random()
        if draw < ON_TARGET and len(item.truth):
            centre = item.truth.centres[rng.integers(len(item.truth)), ::-1]
        elif draw < ON_TARGET + ON_CLUTTER:
            centre = clutter[rng.integers(len(clutter))]
        else:
            centre = rng.uniform(0, frame)
        top, left = np.clip(centre - size * rng.uniform(0.15, 0.85, 2), 0, np.maximum(frame - size, 0))
        return int(top), int(left)


def _clutter(frame: Array, count: int = 16, cell: int = 16) -> Array:
    """(count, 2) rows and columns of the cells with the strongest small spots, where false alarms arise."""
    plane = grey(frame).astype(np.float32)
    spots = np.abs(cv2.blur(plane, (3, 3)) - cv2.blur(plane, (11, 11)))
    peaks = cv2.dilate(spots, np.ones((cell, cell), np.uint8), anchor=(0, 0))[::cell, ::cell]
    strongest = np.argsort(-peaks, axis=None, kind="stable")[:count]
    return np.column_stack(np.unravel_index(strongest, peaks.shape)) * cell + cell // 2


class EpochNumbers(Sampler[int]):
    """One rank's share of an epoch's patch numbers. Lightning sets the epoch."""

    def __init__(self, per_rank: int, rank: int, ranks: int) -> None:
        self._per_rank, self._rank, self._ranks, self._epoch = per_rank, rank, ranks, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return self._per_rank

    def __iter__(self) -> Iterator[int]:
        count = self._per_rank * self._ranks
        return iter(range(self._epoch * count + self._rank, (self._epoch + 1) * count, self._ranks))


def collate(items: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, list[Tensor]]:
    images, truths = zip(*items, strict=True)
    # Stacked as they lie in memory, channels last, which convolutions run faster on.
    return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2), list(truths)
