"""Choosing what to train on. A GPU that is listed may still be unable to run, so each one is tried."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

import torch

from dimspot.errors import DimspotError
from dimspot.io.progress import console
from dimspot.training import probe
from dimspot.training.ranks import Launch, is_spawned
from dimspot.training.settings import Device

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def listed_gpus() -> dict[str, int]:
    """How many GPUs of each kind torch lists. It counts them whether or not it can run on them."""
    return {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}


def choose_device(asked: Device, processes: int | None = None, launch: Launch | None = None) -> str:
    """The kind of device to train on: "cpu", "cuda" or "mps".

    CUDA GPUs that will not be used are hidden from this process and its children, since Lightning and torch's
    optimisers touch any that they see, even when they train on the processor.

    Args:
        asked: With "auto", a CUDA GPU that works, or else the processor. Any other must work.
        processes: The entry's `devices`.
        launch: How torchrun or srun started this process, if one did.
    """
    processes = launch.per_node if launch else processes
    several = bool(launch and launch.nodes > 1) or (processes or 1) > 1
    if asked == "mps" and several:
        raise DimspotError(
            "`device: mps` trains in one process only. Remove `devices`, or set `device: cpu`."
        )
    listed = listed_gpus()
    kind: str = ("cuda" if listed["cuda"] else "cpu") if asked == "auto" else asked
    if kind != "cpu" and not listed[kind]:
        raise DimspotError(
            f"`device` is {kind}, but torch {torch.__version__} finds no such GPU. Set it to auto."
        )
    # A second trial, for another rank or seed, would fail on GPUs that admit one process at a time.
    if kind != "cpu" and not is_spawned() and not torch.cuda.is_initialized():
        kind = _tried(kind, listed[kind], launch, must_work=asked != "auto")
    if kind != "cuda":
        os.environ[_VISIBLE] = "-1"  # On Windows, an empty value would remove the variable.
    elif (processes or 1) > torch.cuda.device_count():
        raise DimspotError(
            f"{processes} processes here need a GPU each, but they see {torch.cuda.device_count()}. "
            "Start fewer, or set `device: cpu`. Under SLURM, ask for --gpus-per-node, not --gpus-per-task."
        )
    return kind


def _tried(kind: str, count: int, launch: Launch | None, must_work: bool) -> str:
    """`kind` if any of its GPUs works, with the others hidden, or else "cpu"."""
    numbers = [launch.local_rank % count] if launch else range(count)
    failures = dict(zip(numbers, _failures([f"{kind}:{number}" for number in numbers]), strict=True))
    if not (broken := [number for number in numbers if failures[number]]):
        return kind
    names, reason = ", ".join(f"{kind}:{number}" for number in broken), failures[broken[0]]
    if len(broken) < len(numbers):
        ids = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else list(map(str, numbers))
        os.environ[_VISIBLE] = ",".join(ids[number] for number in numbers if number not in broken)
        console.print(f"Training without {names}, which cannot run: {reason}")
        return kind
    # A rank that went over to the processor alone would leave its peers waiting.
    if must_work or launch:
        raise DimspotError(
            f"{names} cannot run torch {torch.__version__}: {reason}\nInstall a build of torch that suits "
            "the GPU and its driver, or set `device: cpu` in params.yaml."
        )
    console.print(f"Training on the processor, because {names} cannot run: {reason}")
    return "cpu"


def _failures(devices: Sequence[str]) -> list[str]:
    """See `probe.failure`."""
    command = [sys.executable, "-P", "-m", probe.__name__, *devices]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return [f"A trial of it ended with status {done.returncode}."] * len(devices)
    return json.loads(done.stdout.splitlines()[-1])
