"""An entry under `models:` in params.yaml. This imports no torch, so that params are checked at once."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from dimspot.io.model_info import ModelInfo, checked
from dimspot.io.settings import Settings

if TYPE_CHECKING:
    from dimspot.training.data import TrainingData
    from dimspot.training.task import Task

Width = Annotated[float, Field(gt=0, le=4)]
Optimizer = Literal["adam", "adamw", "muon", "sgd"]
Device = Literal["auto", "cpu", "cuda", "mps"]

FINE_TUNING_RATE = 0.25
"""Of the learning rate that the starting model began with. At the full rate it forgets what it knew."""


class ModelSettings(Settings):
    """A detector on a data set. Unless it is a network to train, only its threshold is chosen."""

    detector: str
    dataset: str
    settings: dict[str, Any] = Field(default_factory=dict)
    """The detector's own keywords."""
    rename: dict[str, str] = Field(default_factory=dict)
    """The labels' name for each of the model's classes that has another."""
    ignore_classes: bool = False
    """Whether to score it as if all targets were of one class."""
    seeds: int = Field(1, ge=1, le=100)
    """How many times a network is trained, from the project's seed and the following ones."""

    def resolved(self) -> "ModelSettings":
        """These settings, completed by whatever takes an import to find out."""
        return self


class NetworkSettings(ModelSettings):
    """A network to train. Each family has a subclass, which sets its defaults and makes its task."""

    network: ClassVar[str] = ""
    """The family's network, as `module:Class`."""
    unused: ClassVar[tuple[str, ...]] = ()
    """The keys that mean nothing to this family."""
    inherited: ClassVar[tuple[str, ...]] = ("width", "pretrained", "size", "neighbours", "settings", "crop")
    """The keys whose defaults come from a starting model of the same network."""
    least_crop: ClassVar[int] = 16

    width: Width = 1
    """Multiplies the channel counts; 1 is full size."""
    pretrained: bool = False
    """Whether the backbone starts from ImageNet weights."""
    size: int | None = Field(None, ge=64)
    """For a box network, the side that frames are resized to."""
    neighbours: int = Field(0, ge=0, le=4)
    """How many frames on each side of a frame the network sees."""
    start_from: str | None = None
    """The shipped model, model file or models:/ address whose weights training starts from."""
    retain: bool = False
    """Whether training guards what the starting model knew, as it must where the labels are few."""
    crop: NonNegativeInt = 64
    """The side of the training patches; 0 trains on whole frames."""
    epochs: PositiveInt = 10
    steps: NonNegativeInt = 200
    """Batches per epoch; 0 makes an epoch one pass over the training frames."""
    batch_size: PositiveInt = 16
    """Over all devices together."""
    optimizer: Optimizer = "adam"
    learning_rate: PositiveFloat = 2e-3
    schedule: Literal["cosine", "polynomial", "constant"] = "cosine"
    weight_decay: NonNegativeFloat = 0
    precision: Literal["mixed", "float32"] = "mixed"
    """With "mixed", training steps use bfloat16 where the device has instructions for it."""
    min_score: float | None = Field(None, gt=0, le=1)
    """The model file's threshold, in place of the one that validation would choose."""
    cache: NonNegativeFloat = 1.5
    """Gigabytes of training frames kept in memory, on each machine."""
    threads: PositiveInt | None = None
    """Torch's threads in each process, on which the weights' last digits depend. By default, all cores."""
    device: Device | None = None
    """In place of the project's `device`."""
    devices: PositiveInt | None = None
    """Processes per node. By default one per GPU, or one where there is none."""

    @model_validator(mode="after")
    def _suit_the_family(self) -> Self:
        for key in self.unused:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(
                    f"{self.detector} takes no `{key}`: remove it. Its own keywords go under `settings`"
                )
        if 0 < self.crop < self.least_crop:
            raise ValueError(f"`crop` is 0, for whole frames, or at least {self.least_crop}")
        return self

    def make_task(self, data: "TrainingData", seed: int) -> "Task":
        """The untrained network with its loss and metrics. Its weights depend on `seed` alone."""
        raise NotImplementedError

    def for_weights(self, names: Iterable[str]) -> Self:
        """These settings, for the form of the network whose weights have these `names`."""
        return self

    def starting_from(self, start: ModelInfo) -> Self:
        """These settings, with the shape and a lower learning rate from `start` where they give none."""
        made = start.origin.get("params")
        if start.detector != self.detector or not isinstance(made, dict):
            return self
        taken = {key: made[key] for key in (*self.inherited, "learning_rate") if key in made}
        theirs = checked(type(self), self.model_dump() | taken, str(self.start_from))
        defaults = {key: getattr(theirs, key) for key in taken}
        # A model that was itself fine-tuned has the lower rate already.
        if not made.get("start_from"):
            defaults["learning_rate"] = theirs.learning_rate * FINE_TUNING_RATE
        return self.model_copy(update=defaults | {key: getattr(self, key) for key in self.model_fields_set})
