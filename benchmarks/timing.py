"""Timing dimspot and a peer side by side."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

Job = Callable[[], object]


@dataclass(frozen=True)
class Row:
    job: str
    peer: str
    ours: float
    """Seconds."""
    theirs: float
    goal: float | None = None
    """The least ratio wanted. A baseline, which does only part of the job, has none."""
    note: str = ""


def timed(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(ours: Job, theirs: Job, seconds: float = 2) -> tuple[float, float]:
    """The best time of each, run in turns so that both meet the same load, until `seconds` are used."""
    ours()  # Imports and caches.
    deadline = time.perf_counter() + seconds
    own, other = timed(ours), timed(theirs)
    while time.perf_counter() < deadline:
        own, other = min(own, timed(ours)), min(other, timed(theirs))
    return own, other


def versus(job: str, ours: Job, peers: Mapping[str, Job], goal: float | None = 2, note: str = "") -> Row:
    """Against the fastest of `peers`. Each side runs at least twice, unless once takes over half a second."""
    jobs, times = [ours, *peers.values()], [[] for _ in range(1 + len(peers))]
    while due := [at for at, own in enumerate(times) if sum(own) < (0.5 if len(own) < 2 else 0.15)]:
        for at in due:
            times[at].append(timed(jobs[at]))
    own, *others = map(min, times)
    (best, peer), *slower = sorted(zip(others, peers, strict=True))
    notes = [note, *(f"{name}: {figure(seconds / own)}" for seconds, name in slower)]
    return Row(job, peer, own, best, goal, "; ".join(filter(None, notes)))


def python(*arguments: object, folder: Path | None = None) -> Job:
    """A job that starts Python anew, and finds the modules that this process does."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return partial(subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True)


def figure(value: float, digits: int = 2) -> str:
    return f"{float(f'{value:.{digits}g}'):,.10g}"
