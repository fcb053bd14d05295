"""Timing dimspot and a peer side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    job: str
    peer: str
    ours: float
    """Seconds."""
    theirs: float
    goal: float | None = None
    """The least ratio wanted."""
    note: str = ""


def race(ours: Callable[[], object], theirs: Callable[[], object], seconds: float = 2) -> tuple[float, float]:
    """The best time of each, run in turns so that both meet the same load, until `seconds` are used."""
    best = [float("inf")] * 2
    ours()  # Imports and caches.
    deadline = time.perf_counter() + seconds
    while True:
        for side, job in enumerate((ours, theirs)):
            start = time.perf_counter()
            job()
            best[side] = min(best[side], time.perf_counter() - start)
        if time.perf_counter() > deadline:
            return best[0], best[1]
