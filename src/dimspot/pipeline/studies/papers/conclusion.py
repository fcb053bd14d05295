"""A study's last stage: results/, with its tables, figures and verdicts, logged as one MLflow run."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.pipeline.studies.output import results, write_rows
from dimspot.pipeline.studies.papers.costs import COSTS
from dimspot.pipeline.studies.papers.evaluation import DRAWS, GROUPS, PANELS
from dimspot.pipeline.studies.papers.plots import plot_panels, plot_rivals, plot_scores, plot_training
from dimspot.pipeline.studies.papers.settings import Study
from dimspot.pipeline.studies.papers.tables import claims_table, scores_table
from dimspot.pipeline.studies.papers.verdicts import Scored, compare, late_growth


def conclude(study: Study) -> None:
    """Judge each claim from the stored resamples, and write results/."""
    costs = json.loads(COSTS.read_text())
    histories = {name: read_curve(layout.history(name)) for name in study.models}
    scores = {
        (test, name): _read(layout.evaluation(name) / test, late_growth(histories[name]))
        for test, names in study.tests.items()
        for name in names
    }
    again = {model: repeat for repeat, model in study.repeats.items()}
    comparisons = [each for item in study.claims.items() for each in compare(*item, scores, again)]
    estimates: list[dict[str, Any]] = [
        {"test": test, "model": name, "metric": metric}
        | dict(zip(("value", "low", "high"), scored.estimate(metric), strict=True))
        for (test, name), scored in scores.items()
        for metric in scored.draws
    ]
    verdicts = claims_table(study, comparisons, costs)
    origin = study.model_dump(include={"seed", "preset"})
    with results(Path("results"), f"{study.network}-study", study.preset, origin) as (folder, run):
        write_rows(folder / "scores.csv", estimates)
        write_rows(folder / "claims.csv", [asdict(each) for each in comparisons])
        plot_training(folder / "training.png", {name: own for name, own in histories.items() if own["epoch"]})
        page = [f"# {study.network}, at the {study.preset} preset", verdicts, "![Training](training.png)"]
        for test, names in study.tests.items():
            own = {name: scores[test, name] for name in names}
            _plot_test(study, folder / test, own)
            size = f"{own[names[0]].frames} frames in {len(own[names[0]].groups)} groups."
            pictures = [f"![{file.stem}]({test}/{file.name})" for file in sorted((folder / test).iterdir())]
            page += [f"## {test}", size, scores_table(study, own, costs), *pictures]
        (folder / "README.md").write_text("\n\n".join(page) + "\n", encoding="utf-8", newline="\n")
        run.log_metrics({"{metric} - {model} - {test}".format(**row): row["value"] for row in estimates})
    print(verdicts)


def _read(folder: Path, growth: float) -> Scored:
    draws = {metric: np.array(column) for metric, column in read_curve(folder / DRAWS).items()}
    return Scored(draws, growth=growth, **json.loads((folder / GROUPS).read_text(encoding="utf-8")))


def _plot_test(study: Study, folder: Path, scores: Mapping[str, Scored]) -> None:
    plot_scores(folder / "scores.png", study.metrics, scores)
    sources = {name: layout.evaluation(name) / folder.name for name in scores if name not in study.repeats}
    curves = {name: read_curve(own / f"{study.curve}.csv") for name, own in sources.items()}
    plot_rivals(folder / "curves.png", study.curve, curves)
    panels = {name: dict(np.load(own / PANELS)) for name, own in sources.items()}
    if all(panels.values()):
        plot_panels(folder / "panels.png", panels)
