"""Working on several frames at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A detector needs many times a frame's memory, so very large frames are taken one at a time.
PIXELS_AT_ONCE = 40_000_000
# Waking a thread costs a good part of a small frame's work, so such frames are handed over several at a time.
BATCH_PIXELS, BATCH_FRAMES = 1_000_000, 8


def overlapped(
    work: Callable[[T], R], items: Iterable[T], threads: int, pixels: Callable[[T], int]
) -> Generator[R, None, None]:
    """`map(work, items)` with `work` on other threads, while this one makes the next few items.

    An error in `work` is raised in its item's turn, after the results of all earlier items.

    Args:
        work: What is done to each item.
        items: They are drawn only a little ahead of the results.
        threads: How many threads do the work. With 0, this one does.
        pixels: The size of an item, which bounds how many are held at once.
    """
    if threads == 0:
        yield from map(work, items)
        return
    waiting: deque[tuple[Future[None], list[R], int]] = deque()

    def oldest() -> Iterator[R]:
        future, results, _ = waiting.popleft()
        error = future.exception()
        yield from results
        if error:
            raise error

    pool = ThreadPoolExecutor(threads)
    try:
        for batch, size in _batches(items, pixels):
            results: list[R] = []
            waiting.append((pool.submit(results.extend, map(work, batch)), results, size))
            while len(waiting) > 2 * threads or sum(size for *_, size in waiting) > PIXELS_AT_ONCE:
                yield from oldest()
        while waiting:
            yield from oldest()
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(items: Iterable[T], pixels: Callable[[T], int]) -> Iterator[tuple[list[T], int]]:
    """They start small, so that a few frames still reach every thread."""
    batch, size = [], 0
    for done, item in enumerate(items):
        batch.append(item)
        size += pixels(item)
        if size >= BATCH_PIXELS or len(batch) >= min(done // 8, BATCH_FRAMES):
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size
