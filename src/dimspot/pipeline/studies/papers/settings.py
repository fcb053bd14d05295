"""A study's params.yaml: an ordinary project's, with the public data's folder, the tests and the claims."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dimspot.detectors.papers.settings import PaperSettings
from dimspot.errors import DimspotError, suggest
from dimspot.io.settings import Settings
from dimspot.pipeline.params import Name, Params, load_params
from dimspot.pipeline.studies.papers.resampling import RESAMPLED
from dimspot.training.settings import ModelSettings, NetworkSettings

RAW = Path("data/raw")
"""In a `source`, it stands for the folder `data`."""
PAPER = Path("../presets/paper.yaml")
BUDGET = {"epochs", "steps", "batch_size"}
SIZE = {"width", "pretrained", "size", "crop", "optimizer", "learning_rate", "schedule", "weight_decay"}


class Claim(Settings):
    """That `model` beats each of `rivals` by more than `by`, in each of `metrics`, on each of `tests`."""

    model: str
    rivals: list[str] = Field(min_length=1)
    tests: list[str] = Field(min_length=1)
    metrics: list[str] = Field(min_length=1)
    by: float = 0
    """Below 0, the claim is that it falls short by less than this."""
    rivals_on: str | None = None
    """The test on which the rivals are scored, if it is another: the same scenes in other conditions."""


class CostClaim(Settings):
    """That `model` takes at most `share` of the FLOPs of `rival`, at full size."""

    model: str
    rival: str
    share: float = Field(gt=0)


class Study(Params):
    """docs/studies.md explains each key."""

    data: Path
    """The folder of public data."""
    preset: Literal["laptop", "paper"] = "laptop"
    network: str
    """The paper's network. Under the paper preset, its entry there gives all rivals their size and budget."""
    repeats: dict[Name, str] = Field(default_factory=dict)
    """Models that are another one again, from the next seed."""
    tests: dict[Name, Annotated[list[str], Field(min_length=1)]]
    """The models that are scored on each data set."""
    metrics: list[str]
    curve: Literal["roc", "pr", "pixel_pr"]
    claims: dict[str, Claim] = Field(min_length=1)
    costs: dict[str, CostClaim] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _study_names_exist(self) -> Self:
        def check(where: str, names: Any, known: Any) -> None:
            for name in names:
                if name not in known:
                    raise ValueError(f"{where}: '{name}' is not known there. {suggest(name, known)}")

        networks = [name for name, model in self.models.items() if isinstance(model, NetworkSettings)]
        check("network", [self.network], [self.models[name].detector for name in networks])
        check("repeats", [*self.repeats, *self.repeats.values()], networks)
        for again, first in self.repeats.items():
            if self.models[again] != self.models[first]:
                raise ValueError(f"repeats: {again} differs from {first}. Give both the same entry")
        for name, model in self.models.items():
            if model.seeds > 1:
                raise ValueError(
                    f"models.{name}: a study takes no `seeds`. List another entry under `repeats`"
                )
        check("tests", self.tests, self.datasets)
        check("metrics", self.metrics, RESAMPLED)
        for test, models in self.tests.items():
            check(f"tests.{test}", models, self.models)
        for title, claim in self.claims.items():
            check(f"claims.{title}", [*claim.tests, claim.rivals_on or claim.tests[0]], self.tests)
            check(f"claims.{title}", claim.metrics, self.metrics)
            for test in claim.tests:
                check(f"claims.{title}, on {test}", [claim.model], self.tests[test])
                check(f"claims.{title}, on {test}", claim.rivals, self.tests[claim.rivals_on or test])
        for title, cost in self.costs.items():
            check(f"costs.{title}", [cost.model, cost.rival], networks)
        return self

    @property
    def learned_from(self) -> set[str]:
        """The data sets that are split. The others are test data from end to end."""
        own = {model.dataset for model in self.models.values()}
        return own | {other for name in own for other in self.datasets[name].train_with}

    def project(self, model: str | None = None) -> Params:
        """As the ordinary stages take it, with the seed of `model`."""
        paper = load_params(PAPER) if self.preset == "paper" else None
        sizes = {each.scene: each for each in paper.simulate.values()} if paper else {}
        simulate = {}
        for name, scene in self.simulate.items():
            own = sizes[scene.scene].model_dump(include={"clips", "frames"}) if paper else {}
            if scene.catalogue:
                own["catalogue"] = str(self.public(Path("space", scene.catalogue)).absolute())
            simulate[name] = scene.model_copy(update=own)
        datasets = {
            name: each.model_copy(update={"source": self.public(each.source.relative_to(RAW))})
            if each.source.is_relative_to(RAW)
            else each
            for name, each in self.datasets.items()
        }
        models = {name: self.full_size(name) for name in self.models} if paper else self.models
        seed = self.seed + (model in self.repeats)
        return self.model_copy(
            update={"seed": seed, "simulate": simulate, "datasets": datasets, "models": models}
        )

    def full_size(self, name: str) -> ModelSettings:
        """A model under the paper preset. A network that is not from the papers takes only the budget."""
        own = self.models[name]
        if not isinstance(own, NetworkSettings):
            return own
        taken = BUDGET | SIZE if isinstance(own, PaperSettings) else BUDGET
        paper = dict(load_params(PAPER).models[self.network])
        return type(own).model_validate(dict(own) | {key: paper[key] for key in taken})

    def public(self, path: Path) -> Path:
        """Where `path` lies in the folder of public data, which must hold it."""
        if not (self.data / path).exists():
            raise DimspotError(
                f"There is no {self.data / path}. Set `data` in this study's params.yaml to the folder of "
                "public data that docs/results.md describes."
            )
        return self.data / path
