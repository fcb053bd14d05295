"""The `models:` block of params.yaml."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dimspot.nets.table import NETWORKS
from dimspot.network_inputs import Inputs
from dimspot.settings import Settings


class ModelSettings(Settings):
    """A built-in detector on a data set."""

    detector: str
    dataset: str
    settings: dict[str, Any] = Field(default_factory=dict)
    """The detector's own keywords."""


class NetworkSettings(ModelSettings):
    """A network on a data set. The fields with no default here have one per network in nets/table.py."""

    width: float = Field(gt=0, le=4)
    """Multiplies the channel counts; 1 is full size."""
    pretrained: bool = False
    """Start from VGG16's ImageNet weights."""
    size: int | None = Field(None, ge=64)
    """For a box network, the side that frames are resized to."""
    crop: int = Field(ge=0)
    """The side of the training patches; 0 trains on whole frames."""
    epochs: int = Field(10, ge=1)
    steps: int = Field(200, ge=0)
    """Batches per epoch; 0 makes an epoch one pass over the training frames."""
    batch_size: int = Field(ge=1)
    """Over all devices together."""
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: float = Field(gt=0)
    schedule: Literal["cosine", "polynomial", "constant"] = "cosine"
    weight_decay: float = Field(0, ge=0)
    devices: int | None = Field(None, ge=1)
    """Processes per node. By default one per GPU, or one where there is none."""

    @model_validator(mode="before")
    @classmethod
    def _network_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return NETWORKS[given["detector"]].defaults | {k: v for k, v in given.items() if v is not None}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pretrained and not NETWORKS[self.detector].vgg:
            raise ValueError(f"{self.detector} has no VGG layers: remove `pretrained`")
        if self.pretrained and self.width != 1:
            raise ValueError("the pretrained weights fit only `width: 1`")
        if self.size and not NETWORKS[self.detector].inputs.size:
            raise ValueError(f"{self.detector} works at the frames' own size: remove `size`")
        if 0 < self.crop < 16:
            raise ValueError("`crop` is 0, for whole frames, or at least 16")
        return self

    @property
    def inputs(self) -> Inputs:
        inputs = NETWORKS[self.detector].inputs
        return replace(inputs, size=self.size or inputs.size)
