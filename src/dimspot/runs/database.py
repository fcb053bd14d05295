"""The SQLite file of a store: making it, migrating it, and following it when its folder moves."""

from contextlib import closing
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import ViewType

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.runs import schema
from dimspot.runs.location import connect, holds_store, journal, sqlite_uri

FORMAT_TAG = "dimspot.format"
FORMAT = "1"
"""Of the tags that dimspot keeps on experiments, runs and versions."""
OUR_EXPERIMENTS = f"tags.`{FORMAT_TAG}` = '{FORMAT}'"
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def lock_file(artifacts: Path, name: str) -> Path:
    """The file of the lock `name`, in a store's folder of artifacts."""
    return artifacts / ".locks" / f"{name}.lock"


def prepare(database: Path, create: bool) -> None:
    """See that `database` holds a store that MLflow can open. A missing one is an error unless `create`."""
    artifacts = database.parent / layout.ARTIFACTS
    if not holds_store(database):
        if not create:
            raise DimspotError(
                f"There is no MLflow store at {database}. Run this in a project's folder after `dvc repro`, "
                "or set MLFLOW_TRACKING_URI."
            )
        with FileLock(lock_file(artifacts, "create")):
            if not holds_store(database):
                _create(database, artifacts)
    if not schema.is_current(database):
        with FileLock(lock_file(artifacts, "create")):
            if not schema.is_current(database):
                schema.migrate(database)


def _create(database: Path, artifacts: Path) -> None:
    """Under another name, because MLflow cannot resume a migration that was interrupted."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic(database) as draft:
        SqlAlchemyStore(sqlite_uri(draft), artifacts.as_uri()).engine.dispose()
        schema.record_mlflow_version(draft)
        # SQLite would play the journal of a deleted database back into this one.
        journal(database).unlink(missing_ok=True)
        if database.name == layout.STORE.name:
            # A new store carries on from no snapshot. Pushed as the next one, it would drop their champions.
            (database.parent / layout.SNAPSHOT).unlink(missing_ok=True)


def follow_move(client: MlflowClient, database: Path) -> None:
    """Point MLflow's absolute paths at the folder beside the database. Writes only if that has moved.

    MLflow's API cannot change where artifacts lie, so this is the one place that writes to its tables.
    """
    here = (database.parent / layout.ARTIFACTS).as_uri()
    ours = client.search_experiments(ViewType.ALL, filter_string=OUR_EXPERIMENTS)
    folders = {each.artifact_location.rpartition("/")[0] for each in ours}
    # Runs that the user logged with MLflow itself have plain paths.
    moved = [
        prefix
        for old in folders - {here}
        if old.startswith("file:")
        for prefix in (old, unquote(urlsplit(old).path))
    ]
    with closing(connect(database)) as connection, connection:
        for prefix, (table, column) in product(moved, _PATH_COLUMNS):
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{prefix}/", "new": f"{here}/"},
            )
