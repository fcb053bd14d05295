"""What this process may use of the machine."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def reuse_freed_memory() -> None:
    """Left alone, glibc returns each frame's arrays to the system and pages new ones in, at great cost."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making many small objects and no garbage, which Python would search through again and again."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Moves them to the oldest generation, unsearched.
            gc.freeze()
            gc.unfreeze()
        if running:
            gc.enable()
