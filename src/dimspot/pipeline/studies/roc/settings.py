"""The study's params.yaml, and what theory says of each case in it."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dimspot.detections import Array
from dimspot.detectors.statistical.cfar import Cfar
from dimspot.detectors.statistical.glrt import Glrt
from dimspot.io.settings import Settings
from dimspot.theory import GlrtLaw, SnrLaw


class Case(Settings):
    detector: Literal["cfar", "glrt"]
    window: int = Field(21, ge=3, le=31)
    side: int = Field(1, ge=1)
    """Of the flat, square target, whose shape `glrt` knows."""
    snr: float = Field(gt=0)
    """The target's height in each band that it shows in, in deviations of that band's background."""
    bands: int = Field(1, ge=1, le=10)
    fusion: Literal["sum", "and"] = "sum"
    spectrum: Literal["flat", "one band"] = "flat"
    wide: bool = False
    """Whether the sensor adds the bands into one."""

    @model_validator(mode="after")
    def _has_a_theory(self) -> Self:
        detector = self.build()
        if self.side % 2 == 0 or self.side > (detector.ring.guard or self.window - 2):
            raise ValueError("`side` must be odd, and within cfar's guard or under glrt's window")
        if self.fusion == "and" and self.spectrum != "flat":
            raise ValueError("`fusion: and` needs a flat spectrum")
        return self

    @property
    def target(self) -> Array:
        return np.ones((self.side, self.side))

    @property
    def heights(self) -> Array:
        """(J,) in deviations of each band."""
        return self.snr * (
            np.ones(self.bands) if self.spectrum == "flat" else np.eye(self.bands)[self.bands // 2]
        )

    def build(self) -> Cfar | Glrt:
        """The detector of this case."""
        if self.detector == "cfar":
            return Cfar(self.window, fusion=self.fusion)
        return Glrt(self.window, pattern=np.ones((self.side | 1,) * 2))

    def theory(self, pfa: Array) -> Array:
        """Pd on white Gaussian noise in independent bands."""
        heights = self.heights.sum(keepdims=True) / np.sqrt(self.bands) if self.wide else self.heights
        if self.detector == "cfar":
            return SnrLaw.of_window(self.window, None, len(heights), self.fusion).pd(heights.mean(), pfa)
        # Taking out the window's mean takes part of the target with it.
        energy = self.side**2 * (1 - (self.side / self.window) ** 2)
        return GlrtLaw.of_window(self.window, len(heights)).pd(energy * (heights**2).sum(), pfa)


class Experiment(Settings):
    title: str
    shared: dict[str, Any] = Field(default_factory=dict)
    cases: dict[str, Case]
    """By the name in the legend. Each adds to `shared`."""

    @model_validator(mode="before")
    @classmethod
    def _share(cls, given: dict[str, Any]) -> dict[str, Any]:
        cases = {str(name): given.get("shared", {}) | case for name, case in given.get("cases", {}).items()}
        return given | {"cases": cases}


class RocStudy(Settings):
    data: Path
    """The folder of public data."""
    seed: int = Field(0, ge=0)
    frames: int = Field(32, ge=2)
    """Of Gaussian noise, and at most of real backgrounds."""
    experiments: dict[str, Experiment]
