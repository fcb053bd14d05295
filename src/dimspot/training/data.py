"""What training reads: seeded, augmented patches."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from dimspot.datasets.augment import Augment
from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.detectors.networks.inputs import Inputs, Levels, levels
from dimspot.pixels import fit, grey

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


class Patches(Dataset[tuple[Tensor, Tensor]]):
    """An endless stream of (input, mask or boxes). Patch n depends on the seed and on n alone.

    So workers, ranks and a resumed run all see the same data as one unbroken process would.
    """

    def __init__(
        self,
        subset: Subset,
        *,
        classes: Sequence[str],
        inputs: Inputs,
        shape: Sequence[int],
        seed: int,
        room: int,
        upright: bool,
    ) -> None:
        """`room` is the bytes of frames that it may keep. `upright` targets are not turned over."""
        self._subset, self._classes, self._inputs, self._seed = subset, classes, inputs, seed
        self._shape, self._room = shape, room
        self._augment = Augment(upright=upright, square=shape[0] == shape[1])
        self._cache: dict[int, tuple[Loaded, Array]] = {}
        self._order = (-1, np.empty(0, int))

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self._seed, 1, number])
        image, truth = self._cut(*self._load(self._frame_for(number)), rng)
        return _tensor(image), torch.from_numpy(truth.astype(np.float32))

    def _read(self, index: int) -> Loaded:
        return load(self._subset, index, self._inputs)

    def _cut(self, item: Loaded, clutter: Array, rng: Generator) -> tuple[Array, Array]:
        top, left = self._corner(item, clutter, rng, np.array(self._shape))
        region = np.s_[top : top + self._shape[0], left : left + self._shape[1]]
        # One change of brightness and contrast for all frames, lest the change itself look like motion.
        shift, gain = rng.normal(0, 0.3), np.exp(rng.uniform(-0.5, 0.5))
        jittered = [Levels(centre + shift * spread, spread * gain) for centre, spread in item.levels]
        image = fit(self._inputs.stack([frame[region] for frame in item.frames], jittered), self._shape)
        seed = int(rng.integers(2**31))
        if item.mask is not None:
            return self._augment.with_mask(image, fit(item.mask[region], self._shape), seed)
        moved = item.truth.shifted(-left, -top)
        mostly_inside = ((moved.centres >= 0) & (moved.centres < self._shape[::-1])).all(axis=1)
        return self._augment.with_boxes(image, self._table(moved[mostly_inside].clipped(self._shape)), seed)

    def _table(self, truth: Detections) -> Array:
        """(N, 5) boxes and the index of their class. A network of one class takes every target for it."""
        kinds = [self._classes.index(name) if self._classes[1:] else 0 for name in truth.classes]
        return np.column_stack([truth.boxes, kinds]).astype(np.float32)

    def _frame_for(self, number: int) -> int:
        """Every frame once, shuffled, before any comes again."""
        turn, place = divmod(number, len(self._subset))
        if self._order[0] != turn:
            self._order = turn, np.random.default_rng([self._seed, 0, turn]).permutation(len(self._subset))
        return int(self._order[1][place])

    def _load(self, index: int) -> tuple[Loaded, Array]:
        if index in self._cache:
            return self._cache[index]
        item = self._read(index)
        result = item, _clutter(item.frames[0])
        size = sum(array.nbytes for array in [*item.frames, item.mask] if array is not None)
        # Filled once and never evicted: with shuffled passes, no other policy hits more often.
        if size <= self._room:
            self._cache[index], self._room = result, self._room - size
        return result

    def _corner(self, item: Loaded, clutter: Array, rng: Generator, size: Array) -> tuple[int, int]:
        frame = np.array(item.frames[0].shape[:2])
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


class Mixture(Dataset[tuple[Tensor, Tensor]]):
    """Patches of several data sets, each in its share."""

    def __init__(self, streams: Sequence[Patches], shares: Sequence[float]) -> None:
        self._streams, self._ends = streams, list(accumulate(shares))[:-1]

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        # Multiples of the golden ratio spread evenly, so every batch has about the same shares.
        return self._streams[bisect(self._ends, number * 0.6180339887 % 1)][number]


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


def collate(items: list[tuple[Tensor, Tensor]], shared: bool) -> tuple[Any, Any, list[int]]:
    """(B, H, W, C) images, their truths end to end, and each truth's length.

    A worker hands tensors over in `shared` memory, which is quick enough for a GPU but scarce in a container.
    Arrays go through its pipe.
    """
    images, truths = zip(*items, strict=True)
    # Stacked as they lie in memory, channels last, which convolutions run faster on.
    batch = torch.stack([image.permute(1, 2, 0) for image in images]), torch.cat(truths)
    stacked, joined = batch if shared else (each.numpy() for each in batch)
    return stacked, joined, [len(truth) for truth in truths]
