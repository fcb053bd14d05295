"""What `dimspot score` prints and writes."""

from collections.abc import Sequence
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.evaluation.metrics.scorer import Scores
from dimspot.evaluation.metrics.tally import Metrics
from dimspot.evaluation.names import METRICS
from dimspot.io.files import write_json

SCORES_KEY, SCORES_FORMAT = "dimspot_scores", 1


def as_text(metrics: Metrics) -> str:
    """One line for each defined metric: its key, value and meaning."""
    return "\n".join(
        f"{key:<22} {value:>9{',' if isinstance(value, int) else '.4g'}}  {METRICS[key][1]}"
        for key, value in metrics.items()
        if value is not None
    )


def check_replaceable(path: Path) -> None:
    """Refuse to replace anything but earlier scores.

    Labels and predictions are often JSON too, and one slip would put scores in their place.
    """
    if path.exists():
        with path.open("rb") as file:
            if SCORES_KEY.encode() not in file.read(64):
                raise DimspotError(f"{path} exists and does not hold earlier scores. Choose another name.")


def write_scores(path: Path, scores: Scores, notes: Sequence[str]) -> None:
    """Write the defined metrics, the notes and the curves as JSON."""
    metrics = {key: value for key, value in scores.metrics.items() if value is not None}
    write_json(path, {SCORES_KEY: SCORES_FORMAT, "metrics": metrics, "notes": notes, "curves": scores.curves})
