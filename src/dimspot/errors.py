"""The one error that a user can put right."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class DimspotError(Exception):
    """Bad input. The message names the file, the cause and the fix; commands print it with no traceback."""


@dataclass(frozen=True)
class Failure:
    """A file, or one frame of it, that could not be used. `str` gives the sentence for a user."""

    path: Path | str
    cause: str
    """What is wrong, and how to put it right."""
    frame: int | None = None

    def __str__(self) -> str:
        return f"{self.path}{'' if self.frame is None else f', frame {self.frame}'}: {self.cause}"


class FootageError(DimspotError):
    """Footage that could not be read, with a record for each file at fault."""

    def __init__(self, *failures: Failure) -> None:
        super().__init__(*failures)
        self.failures = failures

    def __str__(self) -> str:
        return "\n".join(map(str, self.failures))


def raise_together(summary: str, problems: Sequence[str | Failure]) -> None:
    """Raise one error that lists every problem, if there is any."""
    if problems:
        raise DimspotError("\n".join([f"{summary}:", *(f"  - {problem}" for problem in problems)]))


def some(names: Sequence[object]) -> str:
    """The first few of many, for a message."""
    return ", ".join(map(str, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a misspelt word, or else all of them."""
    choices = list(choices)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices) or '(there are none)'}."


def call_with(name: str, factory: Callable[..., T], settings: Mapping[str, Any], *arguments: Any) -> T:
    """Call `factory` with a user's `settings` as keywords, after `arguments`."""
    signature = inspect.signature(factory).parameters
    known = list(signature)[len(arguments) :]
    for key in settings:
        if key not in known and all(each.kind is not each.VAR_KEYWORD for each in signature.values()):
            raise DimspotError(f"{name} has no setting '{key}'. {suggest(key, known)}")
    return factory(*arguments, **settings)
