"""The SQLite file of a store: making it, and following it when its folder moves."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.runs.location import holds_store, journal

FORMAT_TAG = "dimspot.format"
FORMAT = "1"
"""Of the tags that dimspot keeps on experiments, runs and versions."""
SQLITE = "sqlite:///"
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def sqlite_uri(database: Path) -> str:
    return SQLITE + quote(database.as_posix(), safe="/:")


def lock_file(artifacts: Path, name: str) -> Path:
    return artifacts / ".locks" / f"{name}.lock"


def prepare(database: Path, create: bool) -> None:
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
    _follow_move(database, artifacts)


def _create(database: Path, artifacts: Path) -> None:
    """Under another name, because MLflow cannot resume a migration that was interrupted."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic(database) as draft:
        SqlAlchemyStore(sqlite_uri(draft), artifacts.as_uri()).engine.dispose()
        # SQLite would play the journal of a deleted database back into this one.
        journal(database).unlink(missing_ok=True)
        if database.name == layout.STORE.name:
            # A new store carries on from no snapshot. Pushed as the next one, it would drop their champions.
            (database.parent / layout.SNAPSHOT).unlink(missing_ok=True)


def _follow_move(database: Path, artifacts: Path) -> None:
    """Point MLflow's absolute paths at the folder beside the database. Writes only if that has moved."""
    here = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = connection.execute(
            "SELECT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) "
            "WHERE key = ? AND artifact_location LIKE 'file:%'",
            [FORMAT_TAG],
        ).fetchall()
        for old in {location.rpartition("/")[0] for (location,) in locations} - {here}:
            # Runs that the user logged with MLflow itself have plain paths.
            for prefix in (old, unquote(urlsplit(old).path)):
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": f"{prefix}/", "new": f"{here}/"},
                    )
