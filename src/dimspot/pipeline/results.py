"""What `evaluate` measured for each seed of a model: reports/evaluation/<model>/results.json."""

from dataclasses import asdict, dataclass
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_json
from dimspot.io.text import read_json
from dimspot.runs.settings import DEFAULT_METRIC

FORMAT = 1
_FILE = "results.json"


@dataclass(frozen=True)
class SeedScores:
    """The metrics that are defined, on the frames of each split that the model did not train on."""

    validation: dict[str, float]
    test: dict[str, float]


@dataclass(frozen=True)
class Results:
    metric: str
    """The one by which the seeds were compared."""
    chosen: int
    """The seed that is best on validation. The curves, the crops and reports/metrics are this one's."""
    seeds: dict[int, SeedScores]
    notes: list[str]
    """Sentences that say which frames were left out, and whether classes were."""


def write_results(folder: Path, results: Results) -> None:
    """Store `results` in a model's evaluation folder."""
    write_json(folder / _FILE, {"format": FORMAT, **asdict(results)})


def read_results(name: str) -> Results:
    """The results of the model `name`. An evaluation from before format 1 has one seed's test metrics."""
    if not (path := layout.evaluation(name) / _FILE).is_file():
        return Results(DEFAULT_METRIC, 0, {0: SeedScores({}, read_json(layout.metrics(name)))}, [])
    stored = read_json(path)
    if stored["format"] > FORMAT:
        raise DimspotError(f"{path} has format {stored['format']}, from a newer dimspot. Upgrade dimspot.")
    seeds = {int(seed): SeedScores(**scores) for seed, scores in stored["seeds"].items()}
    return Results(stored["metric"], stored["chosen"], seeds, stored["notes"])
