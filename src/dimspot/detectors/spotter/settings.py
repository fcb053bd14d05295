"""Spotter's entry, with defaults that suit a laptop."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dimspot.errors import DimspotError
from dimspot.training.settings import NetworkSettings, Optimizer

if TYPE_CHECKING:
    from dimspot.training.data import TrainingData
    from dimspot.training.task import Task


class SpotterSettings(NetworkSettings):
    network: ClassVar[str] = "dimspot.detectors.spotter.network:Spotter"
    unused: ClassVar[tuple[str, ...]] = ("pretrained", "size")
    inherited: ClassVar[tuple[str, ...]] = (*NetworkSettings.inherited, "normaliser", "large")
    least_crop: ClassVar[int] = 64
    """On a smaller patch, most weights of the coarsest layers see only padding, and stay random."""

    normaliser: Literal["local", "temporal"] = "local"
    """See `Inputs`."""
    stages: Literal[1, 2] | None = None
    """By default, as many as the starting model has. Without one, single frames with masks get one stage."""
    large: bool = False
    """Whether it is the large one-stage network, which builds on DINOv2."""
    black_hot: bool = False
    """With one stage, whether a frame whose strongest spot is dark gets a second look, inverted."""
    crop: NonNegativeInt = 96
    batch_size: PositiveInt = 12
    optimizer: Optimizer = "adamw"
    learning_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.05

    def for_weights(self, names: Iterable[str]) -> Self:
        layers = {layer for name in names for layer in name.split(".")}
        stages = 2 if "finder" in layers else 1 if "presence" in layers else None
        return self.model_copy(update={"stages": self.stages or stages})

    def make_task(self, data: "TrainingData", seed: int) -> "Task":
        from dimspot.detectors.spotter.stills.large import LargeTask
        from dimspot.detectors.spotter.stills.task import StillsTask
        from dimspot.detectors.spotter.task import SpotterTask

        # The keywords under `settings`, such as `glimpse`, are all the second stage's.
        plain = not (self.neighbours or self.settings)
        masks = any(frame.mask for frame in data.train.frames)
        stages = self.stages or (1 if self.large or (plain and masks) else 2)
        if stages == 1 and not plain:
            raise DimspotError(
                f"{self.start_from or self.detector} has one stage, and so takes neither `neighbours` nor "
                "`settings`. Remove them, or start from spotter-thermal-video, which has two."
            )
        if stages == 2 and self.large:
            raise DimspotError(
                "The large network has one stage. Remove `large`, or else `stages` and any `start_from` that "
                "has two."
            )
        task = LargeTask if self.large else StillsTask if stages == 1 else SpotterTask
        return task(self, data, seed).with_channels_last()
