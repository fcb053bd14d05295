"""params.yaml, parsed once into typed settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from dimspot.datasets.settings import DatasetSettings, PriorSettings, SplitSettings
from dimspot.detectors.catalog import model_settings
from dimspot.errors import DimspotError, suggest
from dimspot.io import layout
from dimspot.io.settings import Settings
from dimspot.runs.settings import PromotionRule
from dimspot.simulate.settings import InjectSettings, SceneSettings
from dimspot.training.settings import Device, ModelSettings

T = TypeVar("T")

# A name becomes part of a path, a DVC stage, a command line and a registry address.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
AnyModel = Annotated[ModelSettings, BeforeValidator(model_settings)]


class Params(Settings):
    seed: int = Field(0, ge=0)
    device: Device = "auto"
    """What networks train on. No stage watches it, so changing it retrains nothing."""
    simulate: dict[Name, SceneSettings] = Field(default_factory=dict)
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    inject: dict[Name, InjectSettings] = Field(default_factory=dict)
    split: SplitSettings = SplitSettings()
    priors: dict[Name, PriorSettings] = Field(default_factory=dict)
    models: dict[Name, AnyModel] = Field(default_factory=dict)
    promote: dict[Name, PromotionRule] = Field(default_factory=dict)

    def rule(self, model: str) -> PromotionRule:
        """The entry of `model` under `promote:`, or the default rule."""
        return self.promote.get(model, PromotionRule())

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        references = [
            *(
                (f"simulate.{name}.like", each.like, "simulate")
                for name, each in self.simulate.items()
                if each.like
            ),
            *((f"inject.{name}", name, "datasets") for name in self.inject),
            *((f"priors.{name}", name, "datasets") for name in self.priors),
            *(
                (f"datasets.{name}.train_with", other, "datasets")
                for name, each in self.datasets.items()
                for other in each.train_with
            ),
            *((f"promote.{name}", name, "models") for name in self.promote),
            *((f"models.{name}.dataset", model.dataset, "datasets") for name, model in self.models.items()),
        ]
        for where, name, block in references:
            if name not in getattr(self, block):
                raise ValueError(
                    f"{where}: '{name}' is not under {block}. {suggest(name, getattr(self, block))}"
                )
        return self


AnyParams = TypeVar("AnyParams", bound=Params)


def load_params(path: Path = layout.PARAMS) -> Params:
    """A project's settings. One error lists all that is wrong with the file."""
    return read_params(Params, path)


def read_params(kind: type[AnyParams], path: Path) -> AnyParams:
    """The settings of a project, or of a study, which has more."""
    if not path.is_file():
        raise DimspotError(f"There is no {path} here. Run this in a project's folder, or `dimspot init` one.")
    return kind.read(path)


def entry(block: Mapping[str, T], name: str) -> T:
    """The entry `name` of a block of params.yaml, or an error that suggests the nearest name."""
    if name not in block:
        raise DimspotError(f"{layout.PARAMS} has no entry '{name}'. {suggest(name, block)}")
    return block[name]
