"""One MLflow run per trained model, in one experiment per data set. A study has one of its own."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, Experiment, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from dimspot.evaluation.names import OF_THE_MODEL
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.io.model_info import ModelInfo
from dimspot.io.progress import console
from dimspot.runs.database import FORMAT, FORMAT_TAG, OUR_EXPERIMENTS
from dimspot.runs.location import without_secrets
from dimspot.runs.locks import OWNER_TAG, alive, has_died
from dimspot.runs.provenance import EXPERIMENT_TAG, dvc_experiment, run_name, run_params, run_tags, valid_key
from dimspot.runs.retry import retried
from dimspot.runs.store import STORE_ERRORS, Store, is_server_error, open_store

HASH_TAG = "dimspot.sha256"
MODEL_TAG = "dimspot.model"
STAGE_TAG = "dimspot.stage"
ERROR_TAG = "dimspot.error"
_SILENT_SECONDS = 24 * 3600
"""A run on another machine that logs nothing for this long is taken for dead. An epoch may take hours."""
_ERROR_LENGTH = 5000
"""What a tag may hold on any server."""
_DIGEST_LENGTH = 33
"""The hashes of the training and validation frames. MLflow allows a data set's digest 36 characters."""


@dataclass
class Run:
    """A store that fails once the run has begun costs a warning, never the work in hand."""

    store: Store
    id: str
    _unsent: list[Metric] = field(default_factory=list)
    _warned: bool = False

    def log_metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        """Skips None. Values that the store could not take go with the next ones."""
        now = int(time.time() * 1000)
        self._unsent += [
            Metric(valid_key(key), float(value), now, step)
            for key, value in metrics.items()
            if value is not None
        ]
        with self._tolerant():
            if self._unsent:
                self.store.client.log_batch(self.id, metrics=self._unsent)
                self._unsent = []

    def log_files(self, paths: Path | Iterable[Path], folder: str = "") -> None:
        """Copy files, and the contents of folders, into `folder` of the run's artifacts."""
        with self._tolerant():
            files = self.store.files(self.store.client.get_run(self.id).info.artifact_uri)
            for path in [paths] if isinstance(paths, Path) else paths:
                files.upload(path, folder)

    def log_epoch(self, row: Mapping[str, float]) -> None:
        """One row of a training's history."""
        self.log_metrics(row, int(row["epoch"]))

    def log_scores(self, validation: Mapping[str, float], test: Mapping[str, float]) -> None:
        """The exported model's metrics, each under the name of its split."""
        self.log_metrics(
            {f"validation_{key}": value for key, value in validation.items()}
            | {key if key in OF_THE_MODEL else f"test_{key}": value for key, value in test.items()}
        )

    def set_model(self, model_file: Path) -> None:
        """Tie the run to this file's content, by which later stages find it."""
        with self._tolerant():
            self.store.client.set_tag(self.id, HASH_TAG, file_hash(model_file))

    def _end(self, status: str, error: str = "", end_time: int | None = None) -> None:
        self.log_metrics({})
        with self._tolerant():
            if error:
                self.store.client.set_tag(self.id, ERROR_TAG, without_secrets(error)[:_ERROR_LENGTH])
            self.store.client.set_terminated(self.id, status, end_time)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except STORE_ERRORS as error:
            if not self._warned:
                console.print(without_secrets(f"Warning: MLflow may miss part of this run. {error}"))
            self._warned = True


@contextmanager
def start_run(name: str, origin: Mapping[str, Any], stage: str) -> Iterator[Run]:
    """A new run for the model `name`. `origin` is `ModelInfo.origin`, or a study's settings."""
    with open_store() as store, _running(store, name, origin, stage, None) as run:
        yield run


@contextmanager
def model_run(name: str, model_file: Path, info: ModelInfo, stage: str) -> Iterator[Run]:
    """Reopen the run that made this file, or make one if the file came from DVC's cache or another store."""
    with open_store() as store:
        earlier = find_run(store, name, file_hash(model_file))
        with _running(store, name, info.origin, stage, earlier) as run:
            if earlier is None:
                run.set_model(model_file)
                if (path := model_file.with_name(layout.history(name).name)).is_file():
                    history = read_curve(path)
                    for values in zip(*history.values(), strict=True):
                        run.log_epoch(dict(zip(history, values, strict=True)))
            yield run


def find_run(store: Store, name: str, digest: str) -> StoredRun | None:
    """The latest run of the model `name` that made a file with this hash."""
    runs = _search(store, f"tags.`{HASH_TAG}` = '{digest}'")
    return next((run for run in runs if _model_of(run) == name), None)


def experiments(store: Store) -> list[Experiment]:
    """dimspot's experiments, oldest first."""
    return list(store.client.search_experiments(filter_string=OUR_EXPERIMENTS, order_by=["creation_time"]))


def close_abandoned_runs(store: Store) -> None:
    """Mark as KILLED the runs whose process died without a word."""
    for run in _search(store, "attributes.status = 'RUNNING'"):
        if not (owner := run.data.tags.get(OWNER_TAG)):
            continue
        metrics = run.data.to_proto().metrics
        last_seen = max([run.info.start_time, *(metric.timestamp for metric in metrics)])
        # Its owner may have finished it since the search.
        if has_died(store, owner, last_seen, _SILENT_SECONDS) and _status(store, run) == "RUNNING":
            Run(store, run.info.run_id)._end("KILLED", "Its process ended without closing it.", last_seen)


@contextmanager
def _running(
    store: Store, name: str, origin: Mapping[str, Any], stage: str, earlier: StoredRun | None
) -> Iterator[Run]:
    close_abandoned_runs(store)
    client, dataset = store.client, origin.get("params", {}).get("dataset")
    with alive(store) as owner:
        tags = {OWNER_TAG: owner, STAGE_TAG: stage}
        if earlier is None:
            experiment = retried(lambda: _experiment(store, dataset or stage), is_server_error)
            title = run_name(name, origin, _baseline(store, name, experiment))
            tags |= run_tags() | {MODEL_TAG: name}
            made = retried(lambda: client.create_run(experiment, tags=tags, run_name=title), is_server_error)
            run = Run(store, made.info.run_id)
        else:
            run = Run(store, earlier.info.run_id)
        # Reopening leaves the run's duration that of its training.
        end_time = earlier.info.end_time if earlier else None
        try:
            if earlier is None:
                if not store.database:
                    # A missing library or credential would otherwise show only after hours of training.
                    store.files(client.get_run(run.id).info.artifact_uri).check()
                client.log_batch(run.id, params=[Param(*item) for item in run_params(origin).items()])
                if dataset and "data_hash" in origin:
                    inputs = [_dataset_input(dataset, origin["data_hash"])]
                    # MLflow looks for the data set and then adds it, so another run may get in between.
                    retried(lambda: client.log_inputs(run.id, inputs))
            else:
                client.log_batch(run.id, tags=[RunTag(*item) for item in tags.items()])
                if ERROR_TAG in earlier.data.tags:
                    client.delete_tag(run.id, ERROR_TAG)
                client.update_run(run.id, "RUNNING")
            yield run
        except Exception as error:
            run._end("FAILED", f"{type(error).__name__}: {error}", end_time)
            raise
        except BaseException:
            run._end("KILLED", "Interrupted.", end_time)
            raise
        run._end("FINISHED", end_time=end_time)


def _baseline(store: Store, name: str, experiment: str) -> Mapping[str, str]:
    """Under `dvc exp run`, the params of the model's latest ordinary run, from which a sweep departs."""
    runs = store.client.search_runs([experiment]) if dvc_experiment() else []
    ordinary = (run for run in runs if _model_of(run) == name and EXPERIMENT_TAG not in run.data.tags)
    return next((run.data.params for run in ordinary), {})


def _model_of(run: StoredRun) -> str:
    """A run from before the tag was kept has its model's name as its own."""
    return run.data.tags.get(MODEL_TAG, run.info.run_name)


def _dataset_input(dataset: str, data_hash: str) -> DatasetInput:
    """What the Dataset column of MLflow's table shows."""
    source = json.dumps({"uri": layout.dataset(dataset).as_posix()})
    entity = Dataset(dataset, data_hash[:_DIGEST_LENGTH], "local", source)
    return DatasetInput(entity, [InputTag("mlflow.data.context", "training")])


def _experiment(store: Store, dataset: str) -> str:
    client = store.client
    # Without its kind, the UI opens an experiment on a page of language-model traces.
    tags = {FORMAT_TAG: FORMAT, "mlflow.experimentKind": "custom_model_development"}
    if (experiment := client.get_experiment_by_name(dataset)) is None:
        location = (store.artifacts / dataset).as_uri() if store.database else None
        try:
            return client.create_experiment(dataset, location, tags)
        except MlflowException:
            # Another stage may have made it just now.
            if (experiment := client.get_experiment_by_name(dataset)) is None:
                raise
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    if FORMAT_TAG not in experiment.tags:
        client.set_experiment_tag(experiment.experiment_id, FORMAT_TAG, FORMAT)
    return experiment.experiment_id


def _search(store: Store, query: str) -> list[StoredRun]:
    """Latest first."""
    ids = [experiment.experiment_id for experiment in experiments(store)]
    return list(store.client.search_runs(ids, query)) if ids else []


def _status(store: Store, run: StoredRun) -> str:
    return store.client.get_run(run.info.run_id).info.status
