"""Running Lightning on the devices at hand, and resuming it."""

import logging
import os
import pickle
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from dimspot.io.files import atomic
from dimspot.io.progress import console
from dimspot.training.callbacks import History, Progress, Row
from dimspot.training.devices import choose_device
from dimspot.training.loading import PatchDataModule
from dimspot.training.precision import BfloatSteps, has_bfloat16
from dimspot.training.ranks import cores_per_rank, end_soon_after_sigterm, end_with_first_rank, find_launch
from dimspot.training.settings import Device, NetworkSettings
from dimspot.training.task import Task

GRADIENT_NORM = 5.0
"""Gradients are clipped to this, so that one odd batch cannot undo a training."""


def make_trainer(settings: NetworkSettings, device: Device = "auto") -> Trainer:
    """A trainer for one training. It tunes the whole process.

    Args:
        settings: The model's entry.
        device: The project's, which the entry's own overrides.
    """
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="pytorch_lightning")
    launch = find_launch()
    kind = choose_device(settings.device or device, settings.devices, launch)
    devices = launch.per_node if launch else settings.devices or max(torch.cuda.device_count(), 1)
    nodes = launch.nodes if launch else 1
    if settings.threads or "OMP_NUM_THREADS" not in os.environ:
        share = cores_per_rank(devices)
        # One core makes the patches, where one can be spared.
        torch.set_num_threads(settings.threads or share - (share > 2))
    # Gradients that decay into denormal numbers slow a processor several times over.
    torch.set_flush_denormal(True)
    several = devices * nodes > 1
    if several:
        end_soon_after_sigterm()
    if several and not launch:
        end_with_first_rank()
    # Left to itself, Lightning would take any process inside a SLURM job for one of srun's.
    plugins: list[Any] = [_AtomicCheckpoints(), launch.environment if launch else LightningEnvironment()]
    if settings.precision == "mixed" and has_bfloat16(kind):
        plugins.append(BfloatSteps(kind))
    return Trainer(
        accelerator=kind,
        devices=devices,
        num_nodes=nodes,
        strategy="ddp" if several else "auto",
        sync_batchnorm=kind == "cuda" and several,
        plugins=plugins,
        deterministic="warn" if kind == "cuda" else None,
        max_epochs=settings.epochs,
        # Adam rescales gradients anyway; under SGD a limit would change the paper's rate.
        gradient_clip_val=None if settings.optimizer == "sgd" else GRADIENT_NORM,
        num_sanity_val_steps=0,
        inference_mode=False,
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def fit(trainer: Trainer, task: Task, title: str, state: Path, log: Callable[[Row], None]) -> list[Row]:
    """Train to the last epoch, and leave `task` on the processor with its best weights.

    Args:
        trainer: A new one, from `make_trainer`.
        task: What to train.
        title: Heads the progress bar.
        state: The checkpoint that each epoch writes. Training resumes from it if it exists.
        log: Gets each epoch's row, on rank 0.

    Returns:
        The epoch, the loss and the validation metrics of each epoch.
    """
    history = History()
    progress = [Progress(title, history, log)] if trainer.is_global_zero else []
    saver = ModelCheckpoint(
        state.parent, state.stem, enable_version_counter=False, save_on_train_epoch_end=True
    )
    trainer.callbacks += [history, *progress, saver]  # type: ignore[attr-defined]
    if task.data.val is None:
        trainer.limit_val_batches = 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Checkpoint directory .* not empty|The dirpath has changed")
        resumed = state if _readable(state) else None
        trainer.fit(task.train(), PatchDataModule(task), ckpt_path=resumed, weights_only=True)
    task.load_state_dict(history.best)
    task.cpu().eval()
    return history.rows


def _readable(state: Path) -> bool:
    if not state.is_file():
        return False
    try:
        # torch.load does not verify the archive's checksums.
        with zipfile.ZipFile(state) as archive:
            if archive.testzip() is None and torch.load(state, "cpu", weights_only=True):
                return True
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError):
        pass
    console.print(f"{state} is damaged, so training starts again.")
    return False


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as draft, draft.open("wb") as file:
            torch.save(checkpoint, file)
