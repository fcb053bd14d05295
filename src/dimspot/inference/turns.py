"""What a cluster's worker does: a turn of work on some sources, from their checkpoints.

A turn ends at a checkpoint and returns plain data. It can therefore be repeated on another worker, and the
loss of a worker costs no more than the turns that it had in hand.
"""

import hashlib
import pickle
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any

import cv2

from dimspot.errors import DimspotError, FootageError
from dimspot.inference.job import Job, Stopped
from dimspot.inference.names import Names
from dimspot.inference.playback import FilePlayback, State
from dimspot.inference.work import Part, parts
from dimspot.io.clips import Clip, ClipFrame
from dimspot.io.machine import reuse_freed_memory

_START_MULTIPLE = 10
"""A turn lasts at least this many times as long as its first part took. A video that cannot seek is decoded
from its start in each turn, and its cost would otherwise grow with the square of its length."""
_LOOK_EVERY = 1.0
"""Seconds between a worker's looks at whether the run still goes on."""


@dataclass(frozen=True)
class Source:
    clip: Clip
    names: Names
    checkpoint: State | None


@dataclass(frozen=True)
class Order:
    """What all turns of a run share."""

    job_file: Path
    """The pickled `Job`, in the staging folder. The run deletes it to stop the workers."""
    digest: str
    """That file's SHA-256. It comes through the cluster, so nobody can swap the file for code of theirs."""
    folder: Path
    """Where the sources' relative paths start."""
    version: str
    """dimspot's, where the run was started."""
    seconds: float
    """How long a turn lasts before it ends at the next checkpoint."""


def take_turn(order: Order, sources: Sequence[Source]) -> list[list[Part]]:
    """Each source's next parts. A source has ended if its last part has no checkpoint."""
    job = _job(order)
    return [list(_parts(order, job, source)) for source in sources]


def _parts(order: Order, job: Job, source: Source) -> Iterator[Part]:
    clip = _RemoteClip(**vars(source.clip), folder=order.folder)
    began, allowed = time.monotonic(), None
    made: Any = parts(FilePlayback(clip, job, source.checkpoint), source.names, order.job_file.parent)
    with closing(made), suppress(Stopped):
        for part in made:
            yield part
            spent = time.monotonic() - began
            allowed = allowed or max(order.seconds, _START_MULTIPLE * spent)
            if spent >= allowed:
                return


@lru_cache(maxsize=2)
def _job(order: Order) -> Job:
    worker = f"The worker on {socket.gethostname()}"
    if (own := version("dimspot")) != order.version:
        raise DimspotError(f"{worker} has dimspot {own}. Install {order.version} there, as on this machine.")
    content = order.job_file.read_bytes() if order.job_file.is_file() else b""
    if hashlib.sha256(content).hexdigest() != order.digest:
        raise DimspotError(
            f"{worker} does not see what was written in {order.job_file.parent}. The output folder and the "
            "footage must be on a file system that all workers share, under the same paths."
        )
    # Dask gives each core a source, and tells glibc to return each frame's memory, which is slow.
    cv2.setNumThreads(1)
    reuse_freed_memory()
    return Job(**pickle.loads(content), stop=_Deleted(order.job_file))


class _Deleted(Event):
    """Is set once a file has gone."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._due = path, 0.0

    def is_set(self) -> bool:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOOK_EVERY
            if not self._path.exists():
                self.set()
        return super().is_set()


@dataclass(frozen=True, kw_only=True)
class _RemoteClip(Clip):
    """Is read from another working folder, and still spells its files as the user did."""

    folder: Path

    def _located(self) -> Clip:
        return Clip(self.name, tuple(self.folder / file for file in self.files), self.kind, self.chip)

    def frames(self, *arguments: Any, **keywords: Any) -> Iterator[ClipFrame]:
        located = self._located()
        spelt = dict(zip(located.files, self.files, strict=True))
        try:
            for frame in located.frames(*arguments, **keywords):
                yield replace(frame, file=spelt[frame.file])
        except FootageError as error:
            failures = (replace(each, path=spelt.get(Path(each.path), each.path)) for each in error.failures)
            raise FootageError(*failures) from error

    def fps(self) -> float | None:
        return self._located().fps()
