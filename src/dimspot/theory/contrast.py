"""How far a target stands out from its background."""

import math
from typing import NamedTuple

from dimspot.arguments import number


class Contrasts(NamedTuple):
    """With T and B the means of target and background. A ratio to zero is infinite, or NaN if T = B."""

    c1: float
    """(T - B) / (T + B)"""
    c2: float
    """(T - B) / B"""
    c3: float
    """(T - B) / (highest + lowest grey level of the system)"""
    snr: float
    """(T - B) / deviation of the background"""

    @property
    def dim(self) -> bool:
        """By the thesis's measure, which also asks for a size under 5 x 5."""
        return abs(self.c2) < 0.15 and abs(self.snr) < 6


def contrasts(
    target: float, background: float, deviation: float, lowest: float = 0, highest: float = 255
) -> Contrasts:
    """How far a target stands out. All arguments are in grey levels.

    Args:
        target: The target's mean.
        background: The background's mean.
        deviation: The background's standard deviation.
        lowest: The lowest level that the system can give.
        highest: The highest.
    """
    target, background = number("target", target), number("background", background)
    span = number("lowest", lowest) + number("highest", highest, lowest)
    excess, wholes = (
        target - background,
        (target + background, background, span, number("deviation", deviation, 0)),
    )
    return Contrasts(*(excess / whole if whole else excess * math.inf for whole in wholes))
