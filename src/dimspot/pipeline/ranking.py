"""The best model of a data set, chosen on validation data."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dimspot.datasets.subset import Subset
from dimspot.evaluation.names import METRICS
from dimspot.pipeline.candidates import Candidate, unseen
from dimspot.runs.decisions import Best
from dimspot.runs.rules import Standing, contrast, lead, rank, unfit
from dimspot.runs.settings import DEFAULT_METRIC


def best_model(
    dataset: str, val: Subset, models: Mapping[str, Candidate], metrics: Collection[str]
) -> Best | None:
    """The best of a data set's models, on the frames that none of them trained on.

    Args:
        dataset: The data set's name.
        val: Its validation split.
        models: Its models, by name.
        metrics: Those that the models are promoted by. If that is one, which all have, it decides.

    Returns:
        None if no model finds a target.
    """
    # Where no frame is new to all, the models that saw the most cannot take part.
    names = sorted(models, key=lambda name: -len(unseen(val, models[name])))
    while names and not len(common := unseen(val, *(models[name] for name in names))):
        names.pop()
    standings = {name: model.standing(common) for name, model in models.items() if name in names}
    metric = next(iter(metrics)) if len(set(metrics)) == 1 else DEFAULT_METRIC
    if not all(metric in each.metrics for each in standings.values()):
        metric = DEFAULT_METRIC

    # A filter is never wrong about a class, which would put it ahead of a better model that sometimes is.
    blind = {name: each for name, each in standings.items() if not models[name].names_classes}
    naming = rank(metric, {name: each for name, each in standings.items() if name not in blind})
    if mixed := len(val.dataset.classes) > 1 and blind and naming:
        standings = {naming[0]: models[naming[0]].class_blind().standing(common)} | blind

    ranked = [name for name in rank(metric, standings) if metric in standings[name].metrics]
    if not ranked or unfit(metric, standings[ranked[0]]):
        return None
    best = _leader(dataset, metric, {name: standings[name] for name in ranked}, len(common))
    remarks = []
    if mixed:
        remarks.append(f"That is without classes. Of the models that name them, {naming[0]} is the best.")
    if len(common) < len(val):
        remarks.append(f"They are compared on the {len(common)} of {len(val)} frames that none trained on.")
    if barred := [name for name in models if name not in names]:
        remarks.append(f"Left out for having trained on these frames: {', '.join(barred)}.")
    return replace(best, reason=" ".join([best.reason, *remarks]))


def _leader(dataset: str, metric: str, ranked: Mapping[str, Standing], frames: int) -> Best:
    """The first of `ranked`, and its lead over the second."""
    (best, first), *others = ranked.items()
    own = f"{_title(metric)} is {first.metrics[metric]:.3g}"
    if not others:
        reason = f"{best} is the only model scored on {dataset}. On validation its {own}."
        return Best(dataset, best, metric, first.metrics[metric], None, None, frames, reason)
    rival, second = others[0]
    measure, gain = lead(metric, first, second)
    if gain > 0:
        clause = contrast(metric, first, second, rival, title=_title)
        reason = f"{best} is the best model of {dataset} on validation: {clause} by {gain:.2g}."
    else:
        reason = f"{best} and {rival} are the best models of {dataset} on validation: each one's {own}."
    return Best(
        dataset, best, measure, first.metrics[measure], rival, second.metrics[measure], frames, reason
    )


def _title(metric: str) -> str:
    """As the report's table heads it."""
    return METRICS[metric][0]
