"""Progress bars and messages, on standard error."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn as Bar
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

T = TypeVar("T")

# Messages quote users' file and class names, which must not be read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def bar() -> Progress:
    title = TextColumn("{task.description}", markup=False)
    return Progress(title, Bar(), MofNCompleteColumn(), TimeElapsedColumn(), console=console)


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    with bar() as progress:
        yield from progress.track(items, total=total, description=title)
