"""The `datasets:`, `split:` and `priors:` blocks of params.yaml."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from dimspot.io.settings import Settings


class DatasetSettings(Settings):
    source: Path
    """The folder of footage and labels, or an output folder of `detect` that has been reviewed."""
    reviews: list[Path] = Field(default_factory=list)
    """Further reviewed output folders."""
    include: str | None = None
    """Read only this subfolder of the source."""
    labels: str | None = None
    """The label format, where it cannot be told from the files; `none` ignores all labels. For an output
    folder, `mover` takes its sure tracks for labels where nobody judged them."""
    outlines: bool | None = None
    """Whether to grow masks from the labels, for a network to learn. By default, only from points."""
    classes: list[str] | None = None
    """The known classes. By default, those that the labels use."""
    sequences: bool | None = None
    """Whether each folder of images is one clip. By default, only where the label format says so."""
    clips: str | None = None
    """A CSV file in the source that gives clips their `group`, `split` or both."""
    step: int | None = Field(None, ge=1)
    """Keep every step-th labelled frame of a clip. By default 10 in videos and 1 in image sequences."""
    neighbours: int = Field(0, ge=0)
    """Frames kept on each side of a kept frame, for temporal models."""
    tile: int | None = Field(None, ge=32, lt=2**16)
    """Cut frames into squares of this side, each a clip and a group of its own."""
    stretches: dict[str, Annotated[int, Field(ge=8)]] = Field(default_factory=dict)
    """Reviewed clips that are cut in time, each with the frames of a stretch. Each stretch is a group."""
    ignore: list[str | tuple[float, float, float, float]] = Field(default_factory=list)
    """Mask files in the source, and rectangles X,Y,W,H. Nothing there is a target or a false alarm."""
    train_with: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    """Other data sets whose training frames a network also sees, each with its share of the patches."""

    @field_validator("ignore", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        several = isinstance(value, list) and not any(isinstance(part, int | float) for part in value)
        return value if several else [] if value is None else [value]

    @model_validator(mode="after")
    def _keeps_a_share(self) -> Self:
        if sum(self.train_with.values()) >= 1:
            raise ValueError("the shares under `train_with` must add up to less than 1")
        return self


class SplitSettings(Settings):
    train: float = Field(8, gt=0)
    val: float = Field(1, gt=0)
    test: float = Field(1, gt=0)
    least: int = Field(3, ge=1)
    """Val and test each get this many groups with targets, but no more than a quarter of them for that."""


class PriorSettings(Settings):
    clusters: int = Field(3, ge=1)
    """Q, the number of aspect ratios."""
    size: int = Field(300, ge=32)
    """The side of the network's input at which the share of matched boxes is measured."""
