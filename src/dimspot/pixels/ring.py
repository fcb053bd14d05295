"""The pixels around a target that count as its background."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dimspot import arguments
from dimspot.errors import DimspotError

SCR_MARGIN = 15
"""Pixels of background on each side of a target's box, against which its SCR is measured."""


@dataclass(frozen=True)
class Ring:
    """A square window less a square guard in its middle. Sides are odd, or 0 for no guard."""

    window: int
    guard: int

    @classmethod
    def checked(cls, window: Any, guard: Any) -> "Ring":
        """From a user's settings. The guard is by default just under half the window."""
        side = arguments.window("window", window)
        return cls(
            side, (side // 2 - 1) | 1 if guard is None else arguments.window("guard", guard, 1, side - 2)
        )

    @property
    def count(self) -> int:
        return self.window**2 - self.guard**2

    def require(self, bands: int) -> None:
        if self.count < bands + 2:
            side = int(np.ceil(np.sqrt(3 * bands + self.guard**2))) | 1
            raise DimspotError(
                f"A window of {self.window} holds {self.count} background pixels, too few for {bands} bands: "
                f"their covariance would be singular. Set window={side} or more, or use fewer bands."
            )
