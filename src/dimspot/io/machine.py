"""What this process may use of the machine."""

import ctypes
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The first is glibc's greatest, and holds a 4K frame of floats. The second keeps a few such frames.
_MMAP_BYTES, _TRIM_BYTES = 32 << 20, 128 << 20


def cores() -> int:
    """The number of processor cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def reuse_freed_memory() -> None:
    """Keep glibc from returning each frame's arrays to the system and paging new ones in, at great cost.

    This changes the whole process, so only the command calls it.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
