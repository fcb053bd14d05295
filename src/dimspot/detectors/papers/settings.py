"""The entries of the papers' networks, with defaults that suit a laptop."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from dimspot.training.settings import NetworkSettings, Width

if TYPE_CHECKING:
    from dimspot.training.data import TrainingData
    from dimspot.training.task import Task


class PaperSettings(NetworkSettings):
    """What the papers' networks share. `width: 1` is the paper's size."""

    task: ClassVar[str] = "masks"
    inputs: ClassVar[dict[str, Any]] = {}
    """The keywords of its `Inputs`."""
    fitted_priors: ClassVar[bool] = False
    """Whether it takes the output of the `priors` stage."""

    width: Width = 0.125
    learning_rate: PositiveFloat = 3e-3

    @model_validator(mode="after")
    def _pretrained_at_full_width(self) -> Self:
        if self.pretrained and self.width != 1:
            raise ValueError("the pretrained weights fit only `width: 1`")
        return self

    def make_task(self, data: "TrainingData", seed: int) -> "Task":
        from dimspot.detectors.papers.task import paper_task

        return paper_task(self, data, seed)


class FcnnSettings(PaperSettings):
    network: ClassVar[str] = "dimspot.detectors.papers.fcnn:FCNN"
    unused: ClassVar[tuple[str, ...]] = ("pretrained", "size", "neighbours")

    width: Width = 0.25
    crop: NonNegativeInt = 48
    learning_rate: PositiveFloat = 2e-3


class DebrisFcnSettings(PaperSettings):
    network: ClassVar[str] = "dimspot.detectors.papers.debris_fcn:DebrisFCN"
    unused: ClassVar[tuple[str, ...]] = ("size", "neighbours")
    inputs: ClassVar[dict[str, Any]] = {"colour": True, "after": 1, "contrast": True}


class SsdSettings(PaperSettings):
    network: ClassVar[str] = "dimspot.detectors.papers.ssd:SSD"
    unused: ClassVar[tuple[str, ...]] = ("neighbours",)
    task: ClassVar[str] = "boxes"
    inputs: ClassVar[dict[str, Any]] = {"colour": True, "size": 300}

    crop: NonNegativeInt = 96


class StiSettings(SsdSettings):
    network: ClassVar[str] = "dimspot.detectors.papers.sti:STI"
    fitted_priors: ClassVar[bool] = True


class FasterRcnnSettings(SsdSettings):
    network: ClassVar[str] = "dimspot.detectors.papers.faster_rcnn:FasterRCNN"

    precision: Literal["mixed", "float32"] = "float32"
    """torchvision casts the anchors to the features' type, and bfloat16 cannot hold their places."""
