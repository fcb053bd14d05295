"""What `promote` decided for each model: reports/promotion.json."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from dimspot.io import layout
from dimspot.io.files import write_json
from dimspot.io.text import read_json


@dataclass(frozen=True)
class Best:
    """The best model of a data set, on the validation frames that none of its models trained on."""

    dataset: str
    model: str
    metric: str
    """The one that decided. It is a finer one than the rules name where that one ties."""
    value: float
    runner_up: str | None
    runner_up_value: float | None
    frames: int
    reason: str
    """All of the above, as a sentence."""


@dataclass(frozen=True)
class Decision:
    """Whether a model became the champion of its name, and why."""

    version: int | None
    """None for an experiment's model, which is not registered."""
    metric: str
    value: float | None
    champion_value: float | None
    promoted: bool
    champion: bool
    """Whether this model is champion now, be it since earlier."""
    reason: str
    best: Best | None = None
    """Given for the one model that is the best of its data set."""

    @property
    def outcome(self) -> str:
        return "promoted" if self.promoted else "still champion" if self.champion else "not promoted"


def write_decisions(decisions: Mapping[str, Decision]) -> None:
    """Store the decisions, by model."""
    write_json(layout.PROMOTION, {name: asdict(decision) for name, decision in decisions.items()})


def read_decisions() -> dict[str, Decision]:
    """The last decisions, by model. There are none before the first `promote`."""
    stored = read_json(layout.PROMOTION) if layout.PROMOTION.is_file() else {}
    return {
        name: Decision(**fields | {"best": Best(**fields["best"]) if fields.get("best") else None})
        for name, fields in stored.items()
    }


def read_best() -> dict[str, Best]:
    """The best model of each data set. A data set on which no model finds a target has none."""
    return {each.best.dataset: each.best for each in read_decisions().values() if each.best}
