"""The threads that work on sources, while the caller's thread saves what they make."""

from collections import deque
from collections.abc import Iterable
from threading import Event, Thread
from typing import Generic, TypeVar

from dimspot.inference.job import Stopped

T = TypeVar("T")


class Workers(Generic[T]):
    """Each goes through one iterable. An error in any of them sets `stop`, and is kept in `error`."""

    def __init__(self, stop: Event) -> None:
        self.error: BaseException | None = None
        self._stop, self._ended = stop, Event()
        self._made: deque[T] = deque()
        self._threads: list[Thread] = []
        self._busy: set[str] = set()

    def start(self, name: str, items: Iterable[T]) -> None:
        def work() -> None:
            try:
                for item in items:
                    self._made.append(item)
            except Stopped:
                pass
            except BaseException as error:
                self.error = self.error or error
                self._stop.set()
            finally:
                self._busy.discard(name)
                self._ended.set()

        self._busy.add(name)
        self._threads = [*filter(Thread.is_alive, self._threads), Thread(target=work, name=name, daemon=True)]
        self._threads[-1].start()

    @property
    def busy(self) -> frozenset[str]:
        """The names of those that may yet make more."""
        return frozenset(self._busy)

    def wait(self, seconds: float) -> None:
        """Wait this long, or until a worker has ended."""
        self._ended.wait(seconds)
        self._ended.clear()

    def collect(self) -> list[T]:
        """What has been made since the last call, each worker's in its order."""
        return [self._made.popleft() for _ in range(len(self._made))]

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
