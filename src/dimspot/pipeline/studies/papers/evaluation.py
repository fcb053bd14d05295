"""One model's scores on each of its tests, and on resamples of their groups."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import Subset, open_subsets, subsets
from dimspot.detections import Array
from dimspot.detector import Detector
from dimspot.detectors.catalog import load
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.metrics.scorer import Scorer
from dimspot.evaluation.score import classes_of, predictions, score_sample
from dimspot.evaluation.tables import write_curve
from dimspot.io import layout
from dimspot.io.files import atomic, write_json
from dimspot.pipeline.params import entry
from dimspot.pipeline.studies.papers.resampling import draw_counts, pooling, resample
from dimspot.pipeline.studies.papers.settings import Study
from dimspot.runs.tracking import model_run
from dimspot.training.settings import NetworkSettings

DRAWS, GROUPS, PANELS = "draws.csv", "groups.json", "panels.npz"
SHOWN = 3
"""Frames whose input and output are kept for the panels. They are evenly spaced, not picked."""


def evaluate(study: Study, name: str) -> None:
    """Score the model `name` on each of its tests, into a folder for each."""
    settings = entry(study.models, name)
    file = layout.model_file(name)
    info = read_info(file)
    # The study's own splits keep a network that it trains from scratch off its tests.
    from_scratch = isinstance(settings, NetworkSettings) and not settings.start_from
    seen = None if from_scratch else info.trained_on
    with model_run(name, file, info, "evaluate") as run:
        with atomic(layout.evaluation(name)) as folder:
            folder.mkdir()
            for test in (test for test, models in study.tests.items() if name in models):
                (folder / test).mkdir()
                detector = load(file, code=[settings.detector])
                frames = _test_frames(study, test).unseen(seen)
                classes = classes_of(detector, frames, settings.rename, settings.ignore_classes).names
                draws = _score(study, detector, classes, frames, folder / test)
                run.log_metrics({f"test_{key} - {test}": column[0] for key, column in draws.items()})
        run.log_files(layout.evaluation(name), "evaluation")


def _test_frames(study: Study, name: str) -> Subset:
    if name in study.learned_from:
        return open_subsets(name)["test"]
    dataset = Dataset(layout.dataset(name))
    return subsets(dataset, {frame.group: "test" for frame in dataset.frames})["test"]


def _score(
    study: Study, detector: Detector, classes: Mapping[str, str] | None, test: Subset, folder: Path
) -> dict[str, Array]:
    new = partial(Scorer, detector.min_score, probabilities=detector.probabilities, classes=classes)
    scorers: dict[str, Scorer] = defaultdict(new)
    with_targets = [frame for frame in test.frames if frame.boxes]
    if not with_targets:
        raise DimspotError(f"{test.dataset.folder} has no target to test on. Take it out of `tests`.")
    shown = [with_targets[len(with_targets) * (2 * n + 1) // (2 * SHOWN)] for n in range(SHOWN)]
    panels: dict[str, Array] = {}
    for sample, prediction, _ in predictions(detector, test, f"{detector.name} on {folder.name}"):
        _, image = score_sample(scorers[sample.frame.group], sample, prediction)
        if sample.frame in shown and prediction.score_map is not None:
            parts = {"input": image, "output": prediction.score_map, "boxes": sample.truth.boxes}
            panels |= {f"{key}{shown.index(sample.frame)}": value for key, value in parts.items()}
    names = sorted(scorers)
    groups, counts = [scorers[name] for name in names], draw_counts(len(names), study.seed)
    draws = resample(new(), groups, counts, study.metrics)
    # Without one of the classes, a mean over classes would be another metric.
    for kind in {kind for frame in with_targets for kind in frame.classes} if classes else ():
        holds = np.isin(names, [frame.group for frame in with_targets if kind in frame.classes])
        for column in draws.values():
            column[counts @ holds == 0] = np.nan

    write_curve(folder / DRAWS, {key: column.tolist() for key, column in draws.items()})
    write_json(folder / GROUPS, {"frames": len(test), "groups": names})
    for kind, curve in pooling(new(), groups)(counts[0]).result().curves.items():
        write_curve(folder / f"{kind}.csv", curve)
    np.savez_compressed(folder / PANELS, allow_pickle=False, **panels)
    return draws
