"""The best model of a data set, chosen on validation data."""

from collections.abc import Collection, Mapping

from dimspot.datasets.subset import Subset
from dimspot.evaluation.names import METRICS
from dimspot.pipeline.candidates import Candidate, unseen
from dimspot.runs.decisions import Best
from dimspot.runs.rules import contrast, lead, rank, unfit
from dimspot.runs.settings import DEFAULT_METRIC


def best_model(
    dataset: str, val: Subset, models: Mapping[str, Candidate], metrics: Collection[str]
) -> Best | None:
    """The best of a data set's models, on the frames that none of them trained on.

    Args:
        dataset: The data set's name.
        val: Its validation split.
        models: Its models, by name.
        metrics: Those that the models' promotion rules name. If that is one, which all have, it decides.

    Returns:
        None if no model finds a target.
    """
    # Where no frame is new to all, the models that saw the most cannot take part.
    names = sorted(models, key=lambda name: -len(unseen(val, models[name])))
    while names and not len(common := unseen(val, *(models[name] for name in names))):
        names.pop()
    rivals = {name: model for name, model in models.items() if name in names}
    # A filter is never wrong about a class, which would put it ahead of a better model that sometimes is.
    mixed = len(val.dataset.classes) > 1 and len({model.names_classes for model in rivals.values()}) > 1
    standings = {
        name: (model.class_blind() if mixed and model.names_classes else model).standing(common)
        for name, model in rivals.items()
    }
    metric = next(iter(metrics)) if len(set(metrics)) == 1 else DEFAULT_METRIC
    if not all(metric in each.metrics for each in standings.values()):
        metric = DEFAULT_METRIC
    ranked = rank(metric, standings)
    if not ranked or unfit(metric, first := standings[ranked[0]]):
        return None

    best, *others = (name for name in ranked if metric in standings[name].metrics)
    runner_up, measure, theirs = next(iter(others), None), metric, None
    own = f"{_title(metric)} is {first.metrics[metric]:.3g}"
    if runner_up is None:
        reason = f"{best} is the only model scored on {dataset}. On validation its {own}."
    else:
        measure, gain = lead(metric, first, second := standings[runner_up])
        theirs = second.metrics[measure]
        if gain > 0:
            clause = contrast(metric, first, second, runner_up, title=_title)
            reason = f"{best} is the best model of {dataset} on validation: {clause} by {gain:.2g}."
        else:
            reason = (
                f"{best} and {runner_up} are the best models of {dataset} on validation: each one's {own}."
            )
    if mixed:
        reason += " Classes are not compared, since not all of them name one."
    if len(common) < len(val):
        reason += f" That is on the {len(common)} of {len(val)} frames that none of them trained on."
    if barred := [name for name in models if name not in names]:
        reason += f" Left out for having trained on these frames: {', '.join(barred)}."
    return Best(dataset, best, measure, first.metrics[measure], runner_up, theirs, len(common), reason)


def _title(metric: str) -> str:
    """As the report's table heads it."""
    return METRICS[metric][0]
