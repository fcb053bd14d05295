"""Score a model on the whole frames of the test split."""

from pathlib import Path

from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import load
from dimspot.detectors.networks.detectors import read_info
from dimspot.evaluation.score import Evaluation, evaluate
from dimspot.evaluation.tables import rounded, write_curve
from dimspot.io import layout
from dimspot.io.files import atomic, write_json
from dimspot.io.images import write_image
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.curves import plot_curves
from dimspot.pipeline.report.gallery import strip
from dimspot.runs.tracking import model_run


def run(params: Params, name: str) -> None:
    model_file = layout.model_file(name)
    info = read_info(model_file)
    with model_run(name, model_file, info, "evaluate") as tracked:
        test = open_subsets(params.models[name].dataset)["test"]
        result = evaluate(load(model_file), test, f"evaluate {name}")
        cost = {"parameters": info.parameters, "flops": info.flops} if info.parameters else {}
        with atomic(layout.evaluation(name)) as folder:
            _write_folder(folder, name, result)
        write_json(layout.metrics(name), rounded(result.metrics) | {"min_score": info.min_score} | cost)
        tracked.log_evaluation(name)
        tracked.log_metrics({"latency_ms": result.latency_ms})


def _write_folder(folder: Path, name: str, result: Evaluation) -> None:
    folder.mkdir()
    for kind, curve in result.curves.items():
        write_curve(folder / f"{kind}.csv", curve)
    plot_curves(folder, {name: result.curves}, ".png")
    for kind, examples in result.examples.items():
        write_image(folder / f"{kind}.png", strip(examples, "score" if kind == "false_alarms" else "SCR"))
