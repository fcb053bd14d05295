"""The folder that holds one model's evaluation: its curves, tables and crops."""

import statistics
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.crops import Case
from dimspot.evaluation.metrics.scorer import Scores
from dimspot.evaluation.metrics.tally import Table, from_rows, rows_of
from dimspot.evaluation.tables import write_curve
from dimspot.io.files import atomic, write_text
from dimspot.io.images import write_image
from dimspot.pipeline.report.curves import plot_curves
from dimspot.pipeline.report.gallery import strip

NOTES = "notes.txt"


def write_evaluation(
    folder: Path, name: str, scores: Scores, breakdown: Breakdown, notes: Sequence[str] = ()
) -> None:
    """Replace `folder` by one with the files that docs/report.md lists.

    Args:
        folder: It is replaced whole, or not at all.
        name: The model's, for the plots' legends.
        scores: Its curves are written as CSV and PNG.
        breakdown: Its tables are written as CSV, and its crops as one PNG for each kind.
        notes: Remarks on how the model was scored, for the report.
    """
    crops = breakdown.crops.result()
    shown = [list(vars(crop.case).values()) for own in crops.values() for crop in own]
    tables = {
        **scores.curves,
        **breakdown.tables(),
        "crops": from_rows([f.name for f in fields(Case)], shown),
    }
    tables["by_class"] = _with_ap50(tables["by_class"], scores.curves["pr"])
    with atomic(folder) as draft:
        draft.mkdir()
        for kind, table in tables.items():
            write_curve(draft / f"{kind}.csv", table)
        plot_curves(draft, {name: scores.curves}, ".png")
        for kind, own in crops.items():
            write_image(draft / f"{kind}.png", strip(own))
        write_text(draft / NOTES, "".join(f"{note}\n" for note in notes))


def _with_ap50(by_class: Table, curves: Table) -> Table:
    precisions: dict[str, list[float]] = {}
    for row in rows_of(curves):
        precisions.setdefault(row["class"], []).append(row["precision"])
    means = {name: statistics.fmean(own) for name, own in precisions.items()}
    if len(means) == len(by_class["class"]) == 1:  # A lone class is scored under the default name.
        return {**by_class, "ap50": list(means.values())}
    return {**by_class, "ap50": [means.get(name) for name in by_class["class"]]}
