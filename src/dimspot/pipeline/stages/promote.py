"""Register every model, and move `champion` to those that beat theirs on validation data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from dimspot.datasets.subset import Subset, open_subsets
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.io.progress import console, track
from dimspot.io.text import read_json
from dimspot.pipeline.candidates import Candidate, candidates, unseen
from dimspot.pipeline.params import Params
from dimspot.pipeline.ranking import best_model
from dimspot.pipeline.results import read_results
from dimspot.runs.decisions import Best, write_decisions
from dimspot.runs.promotion import Challenger, promote
from dimspot.runs.receipt import write_receipt
from dimspot.runs.rules import Standing, judge_start
from dimspot.runs.settings import PromotionRule
from dimspot.runs.store import Store, open_store
from dimspot.runs.tracking import close_abandoned_runs, find_run, model_run


def run(params: Params) -> None:
    models = {name: _chosen_seed(params, name) for name in params.models}
    datasets = dict.fromkeys(each.dataset for each in params.models.values())
    vals = {dataset: open_subsets(dataset)["val"] for dataset in datasets}
    with open_store() as store:
        close_abandoned_runs(store)
        # All are scored first, so that a fault in one model stops the stage before any champion moves.
        challengers = [
            _challenger(store, name, models, vals[model.settings.dataset], params.rule(name))
            for name, model in models.items()
        ]
        best = {each.model: each for each in _best_models(params, models, vals)}
        decisions = {
            each.name: replace(promote(store, each), best=best.get(each.name))
            for each in track(challengers, "promote")
        }
    write_decisions(decisions)
    write_receipt()
    for name, decision in decisions.items():
        title = f"{name} version {decision.version}" if decision.version else name
        console.print(f"{title}: {decision.outcome}. {decision.reason}")
    for each in best.values():
        console.print(each.reason)


def _chosen_seed(params: Params, name: str) -> Candidate:
    seeds = candidates(name, params.models[name], "promote")
    if len(seeds) == 1:
        return seeds.popitem()[1]
    if not layout.metrics(name).is_file() or (chosen := read_results(name).chosen) not in seeds:
        raise DimspotError(f"The seeds of {name} have not been compared. Run `dimspot evaluate {name}`.")
    return seeds[chosen]


def _best_models(
    params: Params, models: Mapping[str, Candidate], vals: Mapping[str, Subset]
) -> Iterator[Best]:
    for dataset, val in vals.items():
        own = {name: model for name, model in models.items() if model.settings.dataset == dataset}
        metrics = {params.rule(name).metric_for(model.info.task) for name, model in own.items()}
        if best := best_model(dataset, val, own, metrics):
            yield best


def _challenger(
    store: Store, name: str, models: Mapping[str, Candidate], val: Subset, rule: PromotionRule
) -> Challenger:
    model = models[name]
    val, metric = unseen(val, model), rule.metric_for(model.info.task)
    standing = model.standing(val)
    found = find_run(store, name, file_hash(model.file))
    run_id = found.info.run_id if found else _restore_run(name, model, standing)
    against_start = _against_start(name, models, val, metric)
    against = partial(_against_champion, name, model, val)
    return Challenger(name, model.file, run_id, rule, metric, standing, against, against_start)


def _against_start(name: str, models: Mapping[str, Candidate], val: Subset, metric: str) -> tuple[bool, str]:
    if not layout.starting_model(name).is_file():
        return True, ""
    model = models[name]
    # Training chose the tuned model's threshold on these frames, so its rival's is chosen on them too. After
    # a review it is not: its new false alarms would fall where nobody judged, and cost it nothing.
    file = _reviewed_model(model, models.values()) or layout.starting_model(name)
    start = replace(model.rival(f"promote {name}'s start", file), retune=not model.retains)
    adds_names = (
        model.retains
        and model.names_classes
        and len(model.classes) > len(start.classes)
        and not start.names_classes
    )
    if blind := start.classes != model.classes and not model.extends(start):
        # It cannot name the new classes, but it can find their targets.
        model, start = model.class_blind(), start.class_blind()
    common = unseen(val, start)
    tuned, before = model.standing(common), start.standing(common)
    better, reason = judge_start(metric, tuned, before, model.retains)
    # A review that only gave names found no mistake, so the start's score may be one that nothing can beat.
    if adds_names and metric in tuned.metrics and tuned.metrics[metric] == before.metrics.get(metric):
        better, reason = True, f"It equals its starting model's {metric}, and also names the classes."
    reason += " That is without classes." * bool(blind and reason)
    return better, reason + " The validation targets are model-labelled." * bool(common.model_labelled)


def _reviewed_model(model: Candidate, others: Iterable[Candidate]) -> Path | None:
    """The baseline that `init` entered: the start of `model`, at the threshold that made the events."""
    own = model.start_from, model.settings.dataset
    baselines = (each for each in others if (each.settings.detector, each.settings.dataset) == own)
    return next(
        (each.file for each in baselines if model.retains and "min_score" in each.settings.settings), None
    )


def _against_champion(name: str, model: Candidate, val: Subset, file: Path) -> tuple[Standing, Standing]:
    champion = model.rival(f"promote {name}'s champion", file)
    if champion.classes != model.classes and not model.extends(champion):
        return model.standing(val), Standing({}, champion.classes)
    if not len(common := unseen(val, champion)):
        raise DimspotError(
            "The champion trained on today's validation targets, so nothing is left to compare on."
        )
    return model.standing(common), replace(champion.standing(common), classes=model.classes)


def _restore_run(name: str, model: Candidate, standing: Standing) -> str:
    """A model from DVC's cache has no run in a new store: make one from what its stages left on disk."""
    with model_run(name, model.file, model.info, "promote") as tracked:
        tracked.log_scores(
            standing.metrics, read_json(layout.metrics(name)) if layout.metrics(name).is_file() else {}
        )
        if layout.evaluation(name).is_dir():
            tracked.log_files(layout.evaluation(name), "evaluation")
        return tracked.id
