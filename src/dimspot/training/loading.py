"""Loading patches and validation frames, and sharing them out among ranks and workers."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from dimspot.detections import Array
from dimspot.training.patches import Mixture, Patch
from dimspot.training.ranks import cores_per_rank
from dimspot.training.task import Task

GPU_WORKERS = 8
"""On a processor, one worker keeps up with the network, and more would only take its cores."""


class PatchDataModule(LightningDataModule):
    """The batches of one task."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task

    def train_dataloader(self) -> DataLoader[Patch]:
        task, trainer = self._task, self._task.trainer
        batch = math.ceil(task.settings.batch_size / trainer.world_size)
        spare_cores = cores_per_rank(trainer.num_devices) - 1
        workers = 0 if task.collate else min(1 if task.device.type == "cpu" else GPU_WORKERS, spare_cores)
        room = task.settings.cache * 2**30 / (max(workers, 1) * trainer.num_devices)
        companions = task.data.companions
        parts = [(task.data.train, 1 - sum(share for _, share in companions)), *companions]
        streams = [task.patches(subset, int(room * share)) for subset, share in parts]
        numbers = EpochNumbers(batch * task.steps, trainer.global_rank, trainer.world_size)
        # Lightning starts reading before it names the first epoch, which matters on resuming.
        numbers.set_epoch(trainer.global_step // task.steps)
        return DataLoader(
            Mixture(streams, [share for _, share in parts]),
            batch,
            sampler=numbers,
            num_workers=workers,
            persistent_workers=workers > 0,
            collate_fn=task.collate or _collate,
        )

    def val_dataloader(self) -> list[int]:
        """Frame numbers. Ranks must take equally many steps, so some come twice; each counts once."""
        count, trainer = len(self._task.data.val or ()), self._task.trainer
        return [(start + trainer.global_rank) % count for start in range(0, count, trainer.world_size)]

    def on_before_batch_transfer(self, batch: object, dataloader_idx: int) -> object:
        if not isinstance(batch, list | tuple):
            return batch
        images, truths, lengths = batch
        return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(truths), lengths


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


def _collate(patches: list[Patch]) -> tuple[Array, Array, list[int]]:
    """(B, H, W, C) images, their truths end to end, and each truth's length.

    They stay arrays, since a worker passes tensors through shared memory, which is scarce in a container.
    """
    images, truths = zip(*patches, strict=True)
    stacked = np.ascontiguousarray(np.stack(images), np.float32)
    return stacked, np.concatenate(truths, dtype=np.float32), [len(truth) for truth in truths]
