"""Progress bars and messages, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn as Bar
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

T = TypeVar("T")

# Messages quote users' file and class names, which must not be read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def bar(shown: bool = True) -> Progress:
    """A progress bar, to be used in a `with` block. It leaves standard output alone, which may be piped."""
    title = TextColumn("{task.description}", markup=False)
    columns = title, Bar(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, disable=not shown, redirect_stdout=sys.stdout.isatty())


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """The items, counted on a progress bar as they are taken."""
    # Not Rich's own `track`. It joins a thread, which can deadlock when an abandoned loop is collected.
    with bar() as progress:
        task = progress.add_task(title, total=total or length_hint(items) or None)
        for item in items:
            yield item
            progress.advance(task)
