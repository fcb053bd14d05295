"""Registered models: their versions, their champion, and their files."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from dimspot.errors import DimspotError, suggest
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.runs.database import FORMAT, FORMAT_TAG
from dimspot.runs.location import project_root
from dimspot.runs.locks import LEASE, registry_lock
from dimspot.runs.pyfunc import ARTIFACTS, log_pyfunc
from dimspot.runs.retry import retried
from dimspot.runs.store import Store, is_server_error, open_store
from dimspot.runs.tracking import HASH_TAG

CHAMPION = "champion"
FILE_TAG = "dimspot.file"
WHEEL_TAG = "dimspot.wheel"
DECISION_TAG, REASON_TAG, METRIC_TAG, VALUE_TAG = "decision", "reason", "metric", "value"
PROMOTED, ROLLED_BACK = "promoted", "rolled back"
_HISTORY_TAG = "dimspot.champions"
_HISTORY_LENGTH = 200
"""Former champions that a rollback can reach. Their numbers must fit in one tag."""
_ADDRESS = re.compile(r"models:/([^/@]+)(?:@([^/@]+)|/([0-9]+|latest))/?")


def registered_models(store: Store) -> dict[str, RegisteredModel]:
    """By name, in alphabetical order."""
    page = store.client.search_registered_models(order_by=["name"])
    models = list(page)
    while page.token:
        page = store.client.search_registered_models(order_by=["name"], page_token=page.token)
        models += page
    return {model.name: model for model in models if model.name != LEASE}


def versions(store: Store, name: str) -> dict[int, ModelVersion]:
    """By number, oldest first."""
    found = store.client.search_model_versions(f"name = {name!r}")
    return dict(sorted((int(version.version), version) for version in found))


def champion(store: Store, name: str) -> ModelVersion | None:
    """The version of the model `name` that has the alias `champion`, if any has."""
    model = _find_model(store, name)
    number = model.aliases.get(CHAMPION) if model else None
    return store.client.get_model_version(name, number) if number else None


def find_version(store: Store, name: str, digest: str) -> ModelVersion | None:
    """The version whose model file has this hash."""
    found = store.client.search_model_versions(f"name = {name!r} AND tags.`{HASH_TAG}` = '{digest}'")
    return found[0] if found else None


def register(store: Store, name: str, model_file: Path, run_id: str) -> ModelVersion:
    """The version that holds this file, made if there is none."""
    client, digest = store.client, file_hash(model_file)
    with registry_lock(store):
        if version := find_version(store, name, digest):
            try:
                check_file(store, version)
            except DimspotError:  # Here is the same model to restore it from.
                _repack(store, version, model_file)
            return version
        source = f"{client.get_run(run_id).info.artifact_uri}/model"
        wheel = log_pyfunc(store.files(source), model_file)
        tags = {HASH_TAG: digest, FILE_TAG: model_file.name, WHEEL_TAG: wheel}
        own = {FORMAT_TAG: FORMAT}
        retried(
            lambda: _find_model(store, name) or client.create_registered_model(name, own), is_server_error
        )
        return retried(
            lambda: (
                find_version(store, name, digest) or client.create_model_version(name, source, run_id, tags)
            ),
            is_server_error,
        )


def add_wheels(store: Store, name: str) -> None:
    """Give a wheel to each version of `name` that still asks the public index for dimspot."""
    for version in versions(store, name).values():
        if WHEEL_TAG not in version.tags:
            # A version that has lost its file, or is not ours, is left alone.
            with suppress(DimspotError), download(store, version) as path:
                _repack(store, version, path)


def _repack(store: Store, version: ModelVersion, model_file: Path) -> None:
    set_tags(store, version, {WHEEL_TAG: log_pyfunc(store.files(version.source), model_file)})


def set_tags(store: Store, version: ModelVersion, tags: Mapping[str, str]) -> None:
    """Writes only what differs: DVC takes any change to the database as a reason to run `promote`."""
    for key, value in tags.items():
        if version.tags.get(key) != value:
            store.client.set_model_version_tag(version.name, version.version, key, value)


def make_champion(store: Store, version: ModelVersion) -> None:
    """Move `champion`, and remember who held it. Call this under `registry_lock`."""
    model = store.client.get_registered_model(version.name)
    if previous := model.aliases.get(CHAMPION):
        history = [*_history(model), int(previous)][-_HISTORY_LENGTH:]
        store.client.set_registered_model_tag(model.name, _HISTORY_TAG, " ".join(map(str, history)))
    store.client.set_registered_model_alias(model.name, CHAMPION, version.version)


def rollback(name: str) -> tuple[int, int]:
    """Restore the champion before this one, which is barred from promotion. Returns (barred, restored)."""
    with open_store(create=False) as store, registry_lock(store):
        model = _model(store, name)
        if (present := champion(store, name)) is None:
            raise DimspotError(f"{name} has no champion, so there is nothing to roll back.")
        number = int(present.version)
        allowed = {n: v for n, v in versions(store, name).items() if v.tags.get(DECISION_TAG) != ROLLED_BACK}
        earlier = next((n for n in reversed(_history(model)) if n != number and n in allowed), None)
        if earlier is None:
            raise DimspotError(f"{name} has no champion before version {number} to restore. Nothing changed.")
        check_file(store, allowed[earlier])
        reason = f"Rolled back to version {earlier}, and never promoted again."
        set_tags(store, present, {DECISION_TAG: ROLLED_BACK, REASON_TAG: reason})
        store.client.set_registered_model_alias(name, CHAMPION, str(earlier))
    # So that the next `dvc repro` brings the report up to date, with a server too.
    (project_root() / layout.RECEIPT).unlink(missing_ok=True)
    return number, earlier


@contextmanager
def fetch_model(uri: str) -> Iterator[Path]:
    """Yield a copy of the file of "models:/NAME@champion" or "models:/NAME/3"."""
    if not (address := _ADDRESS.fullmatch(uri)):
        raise DimspotError(f"'{uri}' names no version. Write models:/NAME@champion or models:/NAME/3.")
    with open_store(create=False) as store, download(store, _resolve(store, *address.groups())) as path:
        yield path


@contextmanager
def download(store: Store, version: ModelVersion) -> Iterator[Path]:
    """Yield a copy of a version's model file, checked against the hash that it was registered with."""
    title = f"Version {version.version} of {version.name}"
    if (file_name := version.tags.get(FILE_TAG)) not in ("model.onnx", "model.json"):
        raise DimspotError(f"{title} was not registered by `dimspot promote`.")
    fix = "Restore the store's artifacts from a backup, or use another version."
    with tempfile.TemporaryDirectory() as scratch:
        if not (path := store.files(version.source).download(f"{ARTIFACTS}/{file_name}", Path(scratch))):
            raise DimspotError(f"{title} has lost its {file_name}. {fix}")
        if file_hash(path) != version.tags.get(HASH_TAG):
            raise DimspotError(f"{title} has a {file_name} that changed since it was registered. {fix}")
        yield path


def check_file(store: Store, version: ModelVersion) -> None:
    """Raise `DimspotError` if the version's model file is lost or has changed."""
    with download(store, version):
        pass


def _resolve(store: Store, name: str, alias: str | None, number: str | None) -> ModelVersion:
    aliases, known = _model(store, name).aliases, versions(store, name)
    if alias and alias not in aliases:
        fix = suggest(alias, aliases) if aliases else "No version was promoted: `dimspot models` says why."
        raise DimspotError(f"{name} has no alias '{alias}'. {fix}")
    wanted = max(known, default=0) if number == "latest" else int(number or aliases[alias])
    if wanted not in known:
        raise DimspotError(f"{name} has no version {number}. It has: {', '.join(map(str, known)) or 'none'}.")
    return known[wanted]


def _model(store: Store, name: str) -> RegisteredModel:
    if name not in (models := registered_models(store)):
        raise DimspotError(f"There is no registered model '{name}'. {suggest(name, models)}")
    return models[name]


def _find_model(store: Store, name: str) -> RegisteredModel | None:
    try:
        return store.client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _history(model: RegisteredModel) -> list[int]:
    return [int(number) for number in model.tags.get(_HISTORY_TAG, "").split()]
