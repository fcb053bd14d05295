"""The `models:` block of params.yaml."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dimspot.detectors.networks.detectors import read_info
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.table import NETWORKS
from dimspot.detectors.spotter.shipped import model_file
from dimspot.io.settings import Settings


class ModelSettings(Settings):
    """A built-in detector on a data set."""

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


class NetworkSettings(ModelSettings):
    """A network on a data set. The fields with no default here have one per network in nets/table.py."""

    width: float = Field(gt=0, le=4)
    """Multiplies the channel counts; 1 is full size."""
    pretrained: bool = False
    """Start from VGG16's ImageNet weights."""
    size: int | None = Field(None, ge=64)
    """For a box network, the side that frames are resized to."""
    neighbours: int = Field(0, ge=0, le=4)
    """For spotter, the frames on each side that it compares a frame with."""
    start_from: (
        Literal["spotter-infrared", "spotter-aerial", "spotter-thermal-video", "spotter-space"] | None
    ) = None
    """For spotter, the shipped model to fine-tune."""
    crop: int = Field(ge=0)
    """The side of the training patches; 0 trains on whole frames."""
    epochs: int = Field(10, ge=1)
    steps: int = Field(200, ge=0)
    """Batches per epoch; 0 makes an epoch one pass over the training frames."""
    batch_size: int = Field(ge=1)
    """Over all devices together."""
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    learning_rate: float = Field(gt=0)
    schedule: Literal["cosine", "polynomial", "constant"] = "cosine"
    weight_decay: float = Field(0, ge=0)
    min_score: float | None = Field(None, gt=0, le=1)
    """The model file's threshold, in place of the one that validation would choose."""
    cache: float = Field(1.5, ge=0)
    """Gigabytes of training frames kept in memory, on each machine."""
    devices: int | None = Field(None, ge=1)
    """Processes per node. By default one per GPU, or one where there is none."""

    @model_validator(mode="before")
    @classmethod
    def _network_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in given.items() if value is not None}
        shape: dict[str, Any] = {}
        if (start := model_file(str(given.get("start_from")))).is_file():
            made = read_info(start).origin["params"]
            shape = {key: made[key] for key in ("width", "neighbours", "settings")}
            if others := [key for key, value in shape.items() if given.get(key, value) != value]:
                raise ValueError(f"`start_from` brings its own `{others[0]}`: remove it")
            shape |= {"crop": made["crop"], "learning_rate": made["learning_rate"] / 4}
        return NETWORKS[given["detector"]].defaults | shape | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pretrained and not NETWORKS[self.detector].vgg:
            raise ValueError(f"{self.detector} has no VGG layers: remove `pretrained`")
        if self.pretrained and self.width != 1:
            raise ValueError("the pretrained weights fit only `width: 1`")
        if self.size and not NETWORKS[self.detector].inputs.size:
            raise ValueError(f"{self.detector} works at the frames' own size: remove `size`")
        if (self.neighbours or self.start_from) and NETWORKS[self.detector].task != "spots":
            raise ValueError("only spotter takes `neighbours` and `start_from`")
        # On a smaller patch, most weights of spotter's coarsest layers see only padding, and stay random.
        if 0 < self.crop < (least := 64 if NETWORKS[self.detector].task == "spots" else 16):
            raise ValueError(f"`crop` is 0, for whole frames, or at least {least}")
        return self

    @property
    def inputs(self) -> Inputs:
        inputs = NETWORKS[self.detector].inputs
        return replace(inputs, size=self.size or inputs.size, after=self.neighbours or inputs.after)
