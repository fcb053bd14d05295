"""Score each seed of a model on the whole frames of the validation and test splits."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from dimspot.datasets.groups import TITLES
from dimspot.datasets.subset import Subset, open_subsets
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic, write_json
from dimspot.io.progress import console
from dimspot.pipeline.candidates import Candidate, candidates, defined, unseen
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.folder import write_evaluation
from dimspot.pipeline.results import Results, SeedScores, write_results
from dimspot.runs.rules import rank
from dimspot.runs.tracking import model_run

_SPLITS = {split: TITLES[split] for split in ("val", "test")}
_NO_FRAMES: dict[str, float] = {"frames": 0, "targets": 0}


def run(params: Params, name: str) -> None:
    settings = params.models[name]
    seeds = candidates(name, settings, "evaluate")
    whole = open_subsets(settings.dataset)
    for split, title in _SPLITS.items():
        if not len(whole[split]):
            raise DimspotError(
                f"The {title} split of {settings.dataset} has no labelled frame, so {name} cannot be scored. "
                "Add labelled clips, or plant targets with `inject:`."
            )
    fresh = {split: unseen(whole[split], *seeds.values()) for split in _SPLITS}
    first = next(iter(seeds.values()))
    notes = list(_left_out(name, bool(first.start_from), whole, fresh))
    if len(whole["test"].dataset.classes) > 1 and not first.names_classes:
        notes.append(f"{name} is scored without classes, so its hits need not name the right one.")
    for note in notes:
        console.print(note)

    standings = {seed: model.standing(fresh["val"]) for seed, model in seeds.items()}
    metric = params.rule(name).metric_for(first.info.task)
    chosen = rank(metric, standings)[0]
    with atomic(layout.evaluation(name)) as folder:
        scores = {
            seed: _test(
                name, model, dict(standings[seed].metrics), fresh["test"], folder if seed == chosen else None
            )
            for seed, model in seeds.items()
        }
        write_results(folder, Results(metric, chosen, scores, notes))
    write_json(layout.metrics(name), scores[chosen].test | _constants(seeds[chosen]))
    _write_dvc_metrics(layout.scores(name), scores[chosen])


def _test(
    name: str, model: Candidate, validation: dict[str, float], test: Subset, folder: Path | None
) -> SeedScores:
    """Score one seed on `test` and log both splits to its run. Any `folder` gets its curves and crops."""
    with model_run(name, model.file, model.info, "evaluate") as tracked:
        result = model.evaluate(test) if len(test) else None
        scores = SeedScores(validation or _NO_FRAMES, defined(result.metrics) if result else _NO_FRAMES)
        tracked.log_scores(scores.validation, scores.test | _constants(model))
        if result:
            tracked.log_metrics({"latency_ms": result.latency_ms})
            if folder:
                write_evaluation(folder, name, result, result.breakdown, result.notes)
                tracked.log_files(folder, "evaluation")
    return scores


def _constants(model: Candidate) -> dict[str, float]:
    """The figures that are the same on any split."""
    info = model.info
    cost = {"parameters": info.parameters, "flops": info.flops} if info.parameters else {}
    return {"min_score": info.min_score, **cost}


def _left_out(
    name: str, tuned: bool, whole: Mapping[str, Subset], fresh: Mapping[str, Subset]
) -> Iterator[str]:
    or_start = " or its starting model" * tuned
    for split, title in _SPLITS.items():
        total, kept = len(whole[split]), len(fresh[split])
        if not kept:
            yield (
                f"{name} has no {title} score, because it{or_start} trained on that split's targets. "
                "Score it on footage that it has not seen."
            )
        elif kept < total:
            seen = f"{total - kept} of the {total} {title} frames"
            yield f"{seen} are left out, because {name}{or_start} trained on them."


def _write_dvc_metrics(folder: Path, scores: SeedScores) -> None:
    """Both get the same keys, because `dvc exp show` names a column's file only if another has it too."""
    keys = scores.validation | scores.test
    for split, metrics in (("validation", scores.validation), ("test", scores.test)):
        write_json(folder / f"{split}.json", {key: metrics.get(key) for key in keys})
