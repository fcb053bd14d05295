"""Working on several frames at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A detector needs many times a frame's memory, so very large frames are taken one at a time.
PIXELS_AT_ONCE = 40_000_000


def overlapped(
    work: Callable[[T], R], items: Iterable[T], threads: int, pixels: Callable[[T], int]
) -> Generator[R, None, None]:
    """`map(work, items)` with `work` on other threads, while this one makes the next few items."""
    waiting: deque[tuple[Future[R], int]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append((pool.submit(work, item), pixels(item)))
            while len(waiting) > 2 * threads or sum(size for _, size in waiting) > PIXELS_AT_ONCE:
                yield waiting.popleft()[0].result()
        while waiting:
            yield waiting.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
