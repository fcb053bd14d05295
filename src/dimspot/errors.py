"""The one error that a user can put right."""

import difflib
from collections.abc import Iterable, Sequence


class DimspotError(Exception):
    """Bad input. The message names the file, the cause and the fix; commands print it with no traceback."""


def raise_together(summary: str, problems: Sequence[str]) -> None:
    """Raise one error that lists every problem, if there is any."""
    if problems:
        raise DimspotError("\n".join([f"{summary}:", *(f"  - {problem}" for problem in problems)]))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a misspelt word, or else all of them."""
    choices = list(choices)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices) or '(there are none)'}."
