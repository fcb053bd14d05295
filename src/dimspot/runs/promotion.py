"""Registering a challenger, and moving `champion` to it if it is the better model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from dimspot.errors import DimspotError
from dimspot.io.files import file_hash
from dimspot.runs import registry
from dimspot.runs.decisions import Decision
from dimspot.runs.locks import registry_lock
from dimspot.runs.provenance import dvc_experiment
from dimspot.runs.registry import DECISION_TAG, METRIC_TAG, PROMOTED, REASON_TAG, ROLLED_BACK, VALUE_TAG
from dimspot.runs.rules import Standing, judge
from dimspot.runs.settings import PromotionRule
from dimspot.runs.store import Store
from dimspot.runs.tracking import HASH_TAG


@dataclass(frozen=True)
class Challenger:
    """A model that `train` has just made."""

    name: str
    file: Path
    run_id: str
    rule: PromotionRule
    metric: str
    standing: Standing
    against: Callable[[Path], tuple[Standing, Standing]]
    """Given a champion's file, the standings of both on the frames that neither trained on."""
    against_start: tuple[bool, str]
    """What `judge_start` says of it, or (True, "") if it started from no model."""


def promote(store: Store, challenger: Challenger) -> Decision:
    """Register the challenger and decide. An experiment only reports what would happen."""
    name, digest = challenger.name, file_hash(challenger.file)
    if not dvc_experiment():
        registry.register(store, name, challenger.file, challenger.run_id)
        registry.add_wheels(store, name)
    while True:
        # Scoring may take minutes, so it is done outside the lock, and again if the champion has changed.
        champion = registry.champion(store, name)
        scored, rival = challenger, None
        if champion:
            own = theirs = challenger.standing
            if champion.tags.get(HASH_TAG) != digest:
                own, theirs = _compare(store, challenger, champion)
            scored, rival = replace(challenger, standing=own), (int(champion.version), theirs)
        with registry_lock(store):
            if _number(registry.champion(store, name)) == _number(champion):
                return _decide(store, scored, registry.find_version(store, name, digest), rival)


def _compare(store: Store, challenger: Challenger, champion: ModelVersion) -> tuple[Standing, Standing]:
    """A champion that cannot be scored is a reason to keep it, and not a failure of the stage.

    A store that cannot be reached says nothing of either model, so its errors are not caught here.
    """
    try:
        with registry.download(store, champion) as path:
            try:
                return challenger.against(path)
            except DimspotError as error:
                raise DimspotError(str(error).replace(str(path), f"Its {path.name}")) from error
    except DimspotError as error:
        return challenger.standing, Standing({}, fault=str(error))


def _decide(
    store: Store, challenger: Challenger, version: ModelVersion | None, rival: tuple[int, Standing] | None
) -> Decision:
    metric, tags = challenger.metric, version.tags if version else {}
    value = challenger.standing.metrics.get(metric)
    reigning = rival is not None and rival[0] == _number(version)
    promoted = False
    if reigning:
        # A user may have given the alias to a refused version by hand.
        reason = (
            tags.get(REASON_TAG, "")
            if tags.get(DECISION_TAG) == PROMOTED
            else "It was made champion by hand."
        )
    elif tags.get(DECISION_TAG) == ROLLED_BACK:
        reason = tags.get(REASON_TAG, "Rolled back.")
    else:
        wins, reason = judge(challenger.rule, metric, challenger.standing, rival)
        no_worse, effect = challenger.against_start
        wins, reason = (wins, f"{reason} {effect}".strip()) if no_worse else (False, effect)
        if version is None or dvc_experiment():
            reason += " An experiment does not move the champion; `dvc repro` would." * wins
        else:
            promoted = wins
            # A former champion keeps the record of why it won, since a rollback may restore it.
            if wins or tags.get(DECISION_TAG) != PROMOTED:
                record = {DECISION_TAG: PROMOTED if wins else "refused", REASON_TAG: reason}
                shown = {METRIC_TAG: metric, VALUE_TAG: "undefined" if value is None else f"{value:g}"}
                registry.set_tags(store, version, shown | record)
            if wins:
                registry.make_champion(store, version)
    champion_value = rival[1].metrics.get(metric) if rival else None
    return Decision(_number(version), metric, value, champion_value, promoted, promoted or reigning, reason)


def _number(version: ModelVersion | None) -> int | None:
    return int(version.version) if version else None
