"""Register every model, and move `champion` to those that beat theirs on validation data."""

import hashlib

from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import BUILT_IN, load
from dimspot.detectors.networks.detectors import read_info
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.io.model_info import ModelInfo
from dimspot.io.progress import console, track
from dimspot.pipeline.fingerprints import fingerprint
from dimspot.pipeline.params import Params
from dimspot.runs.decisions import write_decisions
from dimspot.runs.promotion import Challenger, Trial, promote, score
from dimspot.runs.receipt import write_receipt
from dimspot.runs.settings import PromotionRule
from dimspot.runs.store import Store, open_store
from dimspot.runs.tracking import close_abandoned_runs, find_run, model_run


def run(params: Params) -> None:
    code = _scoring_code()
    datasets = {model.dataset for model in params.models.values()}
    trials = {dataset: Trial(open_subsets(dataset)["val"], load, code) for dataset in datasets}
    with open_store() as store:
        close_abandoned_runs(store)
        # All are scored first, so that a fault in one model stops the stage before any champion moves.
        challengers = [
            _challenger(store, name, trials[model.dataset], params.promote.get(name, PromotionRule()))
            for name, model in params.models.items()
        ]
        decisions = {each.name: promote(store, each) for each in track(challengers, "promote")}
    write_decisions(decisions)
    write_receipt()
    for name, decision in decisions.items():
        title = f"{name} version {decision.version}" if decision.version else name
        console.print(f"{title}: {decision.outcome}. {decision.reason}")


def _scoring_code() -> str:
    """A hash of the code that a score depends on. A champion may be any kind of detector."""
    modules = {"dimspot.detectors.catalog", "dimspot.evaluation.score"}
    modules |= {path.partition(":")[0] for path in BUILT_IN.values()}
    parts = (fingerprint(module, ["dimspot.runs", "dimspot.io.progress"]) for module in sorted(modules))
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def _challenger(store: Store, name: str, trial: Trial, rule: PromotionRule) -> Challenger:
    file = layout.model_file(name)
    info = read_info(file)
    found = find_run(store, name, file_hash(file))
    run_id = found.info.run_id if found else _restore_run(name, info)
    standing = score(store, name, file, run_id, trial)
    return Challenger(name, file, run_id, standing, trial, rule, rule.metric_for(info.task))


def _restore_run(name: str, info: ModelInfo) -> str:
    """A model from DVC's cache has no run in a new store: make one from what its stages left on disk."""
    with model_run(name, layout.model_file(name), info, "promote") as tracked:
        if layout.metrics(name).is_file():
            tracked.log_evaluation(name)
        return tracked.id
