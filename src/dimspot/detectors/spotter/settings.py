"""Spotter's entry, with defaults that suit a laptop."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from dimspot.training.settings import NetworkSettings, Optimizer

if TYPE_CHECKING:
    from dimspot.training.data import TrainingData
    from dimspot.training.task import Task


class SpotterSettings(NetworkSettings):
    network: ClassVar[str] = "dimspot.detectors.spotter.network:Spotter"
    unused: ClassVar[tuple[str, ...]] = ("pretrained", "size")
    inherited: ClassVar[tuple[str, ...]] = (*NetworkSettings.inherited, "normaliser")
    least_crop: ClassVar[int] = 64
    """On a smaller patch, most weights of the coarsest layers see only padding, and stay random."""

    normaliser: Literal["local", "temporal"] = "local"
    """See `Inputs`."""
    crop: NonNegativeInt = 96
    batch_size: PositiveInt = 12
    optimizer: Optimizer = "adamw"
    learning_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.05

    def make_task(self, data: "TrainingData", seed: int) -> "Task":
        from dimspot.detectors.spotter.task import SpotterTask

        return SpotterTask(self, data, seed).with_channels_last()
