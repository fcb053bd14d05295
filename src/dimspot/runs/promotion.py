"""Scoring a model and its champion on one validation split, and moving `champion` to the better."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from dimspot.datasets.subset import Subset
from dimspot.detector import Detector
from dimspot.errors import DimspotError
from dimspot.evaluation.score import evaluate
from dimspot.evaluation.tables import rounded
from dimspot.io.files import file_hash
from dimspot.runs import registry
from dimspot.runs.decisions import Decision
from dimspot.runs.locks import registry_lock
from dimspot.runs.provenance import dvc_experiment
from dimspot.runs.registry import DECISION_TAG, METRIC_TAG, REASON_TAG, ROLLED_BACK, VALUE_TAG
from dimspot.runs.rules import Standing, judge
from dimspot.runs.settings import PromotionRule
from dimspot.runs.store import Store
from dimspot.runs.tracking import HASH_TAG, Run

_SCORES_TAG = "dimspot.validation"


@dataclass(frozen=True)
class Trial:
    """What models are scored on."""

    val: Subset
    load: Callable[[Path], Detector]
    code: str
    """A hash of the code that detects and scores."""

    def key(self, digest: str) -> str:
        """All that a model's scores depend on. The hash of `val` leaves out its frames' neighbours."""
        return "-".join(part[:16] for part in (digest, self.val.hash, self.val.dataset.hash, self.code))


@dataclass(frozen=True)
class Challenger:
    name: str
    file: Path
    run_id: str
    standing: Standing
    trial: Trial
    rule: PromotionRule
    metric: str


def score(store: Store, name: str, model_file: Path, run_id: str, trial: Trial) -> Standing:
    """Kept on the model's run, so that it is scored again only when the data or the code changes."""
    key = trial.key(file_hash(model_file))
    if kept := _kept(store, run_id, key):
        return kept
    detector = trial.load(model_file)
    scores = rounded(evaluate(detector, trial.val, f"promote {name}").metrics)
    metrics = {metric: value for metric, value in scores.items() if math.isfinite(value)}
    record = {"key": key, "classes": detector.classes, "metrics": metrics}
    with suppress(MlflowException):  # A champion's run may have been deleted.
        store.client.set_tag(run_id, _SCORES_TAG, json.dumps(record))
        Run(store, run_id).log_metrics({f"validation_{metric}": value for metric, value in metrics.items()})
    return Standing(metrics, frozenset(detector.classes))


def promote(store: Store, challenger: Challenger) -> Decision:
    """Register the challenger and decide. An experiment only reports what would happen."""
    name, digest = challenger.name, file_hash(challenger.file)
    if not dvc_experiment():
        registry.register(store, name, challenger.file, challenger.run_id)
    while True:
        # Scoring may take minutes, so it is done outside the lock, and again if the champion has changed.
        champion = registry.champion(store, name)
        rival = None
        if champion:
            same = champion.tags.get(HASH_TAG) == digest
            standing = challenger.standing if same else _score_champion(store, champion, challenger.trial)
            rival = int(champion.version), standing
        with registry_lock(store):
            if _number(registry.champion(store, name)) == _number(champion):
                return _decide(store, challenger, registry.find_version(store, name, digest), rival)


def _decide(
    store: Store, challenger: Challenger, version: ModelVersion | None, rival: tuple[int, Standing] | None
) -> Decision:
    metric, tags = challenger.metric, version.tags if version else {}
    value = challenger.standing.metrics.get(metric)
    reigning = rival is not None and rival[0] == _number(version)
    promoted = False
    if reigning:
        reason = "It is the champion already."
    elif tags.get(DECISION_TAG) == ROLLED_BACK:
        reason = tags.get(REASON_TAG, "Rolled back.")
    else:
        wins, reason = judge(challenger.rule, metric, challenger.standing, rival)
        if version is None or dvc_experiment():
            reason += " An experiment does not move the champion; `dvc repro` would." * wins
        else:
            promoted = wins
            # A former champion keeps the record of why it won, since a rollback may restore it.
            if wins or tags.get(DECISION_TAG) != "promoted":
                record = {DECISION_TAG: "promoted" if wins else "refused", REASON_TAG: reason}
                shown = {METRIC_TAG: metric, VALUE_TAG: "undefined" if value is None else f"{value:g}"}
                registry.set_tags(store, version, record | shown)
            if wins:
                registry.crown(store, version)
    champion_value = rival[1].metrics.get(metric) if rival else None
    return Decision(_number(version), metric, value, champion_value, promoted, promoted or reigning, reason)


def _score_champion(store: Store, champion: ModelVersion, trial: Trial) -> Standing:
    try:
        with registry.download(store, champion) as path:
            try:
                return score(store, f"{champion.name}'s champion", path, champion.run_id, trial)
            except DimspotError as error:
                raise DimspotError(str(error).replace(str(path), f"Its {path.name}")) from error
    except DimspotError as error:
        return Standing({}, frozenset(), str(error))


def _kept(store: Store, run_id: str, key: str) -> Standing | None:
    with suppress(MlflowException):
        record = json.loads(store.client.get_run(run_id).data.tags.get(_SCORES_TAG, "{}"))
        if record.get("key") == key:
            return Standing(record["metrics"], frozenset(record["classes"]))
    return None


def _number(version: ModelVersion | None) -> int | None:
    return int(version.version) if version else None
