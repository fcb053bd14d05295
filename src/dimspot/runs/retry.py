"""Outlasting a passing fault of a server."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PAUSES = (1, 4)
"""Seconds before the second attempt and the third."""


def retried(action: Callable[[], T], may_pass: Callable[[Exception], bool] = lambda _: True) -> T:
    """Call `action` up to three times, while it raises errors that `may_pass`. It must be safe to repeat."""
    for pause in PAUSES:
        try:
            return action()
        except Exception as error:  # Each kind of storage raises its own library's errors.
            if isinstance(error, ImportError) or not may_pass(error):
                raise
        time.sleep(pause)
    return action()
