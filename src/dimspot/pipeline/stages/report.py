"""Write reports/index.html."""

from dimspot.detectors.networks.table import NETWORKS
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.progress import console
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.page import render
from dimspot.pipeline.report.plots import write_plots
from dimspot.runs.receipt import void_experiment_receipt


def run(params: Params) -> None:
    datasets: dict[str, list[str]] = {}
    for name, model in params.models.items():
        datasets.setdefault(model.dataset, []).append(name)
    boxes = {name for name, network in NETWORKS.items() if network.task == "boxes"}
    with_priors = [model.dataset for model in params.models.values() if model.detector in boxes]
    write_text(layout.REPORT, render(datasets, with_priors))
    write_plots(layout.PLOTS, list(params.models))
    void_experiment_receipt()
    console.print(f"Wrote {layout.REPORT}")
