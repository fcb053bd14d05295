"""The stages of pipelines/roc-study. Each writes results/NAME/ and logs it as one MLflow run."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.detectors.catalog import load
from dimspot.io import layout
from dimspot.io.progress import track
from dimspot.pipeline.params import entry
from dimspot.pipeline.studies.output import results, write_rows
from dimspot.pipeline.studies.roc.backgrounds import backgrounds, say_what_is_missing
from dimspot.pipeline.studies.roc.plots import plot_experiment
from dimspot.pipeline.studies.roc.settings import RocStudy
from dimspot.pipeline.studies.roc.simulation import Curve, area, simulate
from dimspot.runs.tracking import Run

SHOWN_RATE = 1e-3
ASKED_RATES = (1e-2, 1e-3, 1e-4, 1e-5)
_DETECTORS = [(name, window) for name in ("cfar", "glrt", "rx") for window in (5, 9, 21)] + [("rx", None)]


def run_experiment(name: str) -> None:
    """Simulate each case of the experiment `name` on each background, beside its theory."""
    study = RocStudy.read(layout.PARAMS)
    experiment = entry(study.experiments, name)
    scenes = cache(lambda bands: backgrounds(study.data, bands, study.frames, study.seed))
    with _stage(name, study, experiment.model_dump(include={"cases"})) as (folder, run):
        curves: dict[str, dict[str, Curve]] = defaultdict(dict)
        points, summary = [], []
        for label, case in track(experiment.cases.items(), f"study {name}"):
            for background, frames in scenes(case.bands).items():
                curve = curves[background][label] = simulate(case, frames, study.seed)
                columns = vars(curve) | {"theory": case.theory(curve.pfa)}
                own: list[dict[str, Any]] = [
                    {"background": background, "case": label} | dict(zip(columns, values, strict=True))
                    for values in zip(*columns.values(), strict=True)
                ]
                areas = {"area": curve.area, "theory_area": area(curve.pfa, columns["theory"])}
                points += own
                summary.append(shown := own[np.abs(np.log(curve.pfa / SHOWN_RATE)).argmin()] | areas)
                run.log_metrics({f"{key} - {label} - {background}": shown[key] for key in ("pd", "area")})
        write_rows(folder / "curves.csv", points)
        write_rows(folder / "summary.csv", summary)
        plot_experiment(folder / "roc.png", experiment, curves)


def run_false_alarms() -> None:
    """Measure the false-alarm rate that each statistical detector gives, at each rate asked for."""
    study = RocStudy.read(layout.PARAMS)
    with _stage("false-alarms", study, {}) as (folder, run):
        rows = []
        for bands in (1, 5):
            for background, scenes in backgrounds(study.data, bands, study.frames, study.seed).items():
                for name, window in track(_DETECTORS, f"{background}, J = {bands}"):
                    fusion: dict[str, Any] = {"fusion": "sum"} if name == "cfar" else {}
                    detector = load(name, window=window, **fusion)
                    maps = [(detector.predict([scene.pixels]).confidence, scene.counted) for scene in scenes]
                    values = np.concatenate([np.asarray(confidence)[counted] for confidence, counted in maps])
                    rates = {f"{rate:g}": np.mean(values >= -np.log10(rate)) for rate in ASKED_RATES}
                    case = {"background": background, "bands": bands, "detector": name, "window": window or 0}
                    rows.append(case | {"pixels": len(values)} | rates)
                    title = " - ".join(map(str, case.values()))
                    run.log_metrics({f"asked {asked} - {title}": rate for asked, rate in rates.items()})
        write_rows(folder / "summary.csv", rows)


def _stage(name: str, study: RocStudy, params: Mapping[str, Any]) -> AbstractContextManager[tuple[Path, Run]]:
    say_what_is_missing(study.data)
    origin = {"params": params, "seed": study.seed, "frames": study.frames}
    return results(Path("results", name), "roc-study", name, origin)
