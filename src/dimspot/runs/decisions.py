"""What `promote` decided for each model: reports/promotion.json."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from dimspot.io import layout
from dimspot.io.files import write_json
from dimspot.io.text import read_json


@dataclass(frozen=True)
class Decision:
    version: int | None
    """None for an experiment's model, which is not registered."""
    metric: str
    value: float | None
    champion_value: float | None
    promoted: bool
    champion: bool
    """Whether this model is champion now, be it since earlier."""
    reason: str

    @property
    def verdict(self) -> str:
        return "promoted" if self.promoted else "still champion" if self.champion else "not promoted"


def write_decisions(decisions: Mapping[str, Decision]) -> None:
    write_json(layout.PROMOTION, {name: asdict(decision) for name, decision in decisions.items()})


def read_decisions() -> dict[str, Decision]:
    """By model. Empty before the first `promote`."""
    stored = read_json(layout.PROMOTION) if layout.PROMOTION.is_file() else {}
    return {name: Decision(**fields) for name, fields in stored.items()}
