"""Write reports/index.html, the tables for a paper, and the curves for `dvc plots`."""

from dimspot.io import layout
from dimspot.io.files import atomic, write_text
from dimspot.io.progress import console
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.page import render
from dimspot.pipeline.report.plots import write_plots
from dimspot.pipeline.report.project import read_section
from dimspot.pipeline.report.table import write_tables
from dimspot.runs.decisions import read_decisions
from dimspot.runs.receipt import void_experiment_receipt

SUBTITLE = (
    "Models are chosen on the validation split. The tables score them on whole frames of the test split."
)


def run(params: Params) -> None:
    """Gather what `evaluate` and `promote` stored for every model in params.yaml."""
    datasets: dict[str, list[str]] = {}
    for name, model in params.models.items():
        datasets.setdefault(model.dataset, []).append(name)
    sections = [read_section(dataset, models) for dataset, models in datasets.items()]
    write_text(layout.REPORT, render(sections, read_decisions(), SUBTITLE, "dimspot report"))
    with atomic(layout.TABLES) as folder:
        folder.mkdir()
        for section in sections:
            write_tables(folder, section.name, section.table)
    write_plots(layout.PLOTS, [model for section in sections for model in section.models])
    void_experiment_receipt()
    console.print(f"Wrote {layout.REPORT}")
