"""Matching a SQLite store's tables to the installed MLflow, which opens no other schema than its own."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

import mlflow
from packaging.version import Version

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic
from dimspot.io.progress import console
from dimspot.runs.location import connect, copy_database, sqlite_uri

_PLACE = 1000
"""A SQLite file's header has one free number. It holds MLflow's version, as 3,019,000 for 3.19.0."""


def is_current(database: Path) -> bool:
    """Whether the installed MLflow can open `database` as it is."""
    return _revision(database) == _known_revisions()[0]


def migrate(database: Path) -> None:
    """Back an older store up and bring it to the installed schema. A newer one is an error."""
    from mlflow.db import upgrade

    if (revision := _revision(database)) not in _known_revisions():
        later = max(_writers(database), default=Version("0"))
        wanted = f"=={later}" if later > Version(mlflow.__version__) else f">{mlflow.__version__}"
        raise DimspotError(
            f"{database} was written by a newer MLflow than this one, {mlflow.__version__}. Nothing has "
            f"changed. Install that with `pip install 'mlflow{wanted}'`. Then run `dimspot upgrade` and "
            "commit the result, so that your runners have it too."
        )
    backup = database.with_name(f"{database.name}.{revision}.backup")
    with atomic(backup) as draft:
        copy_database(database, draft)
    # On a copy, because MLflow cannot resume a migration that was interrupted.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy_database(backup, draft := Path(scratch, database.name))
        try:
            upgrade.callback(sqlite_uri(draft))
        except Exception as error:  # Each of MLflow's migrations raises its own.
            raise DimspotError(
                f"MLflow {mlflow.__version__} cannot migrate {database}, which is unchanged. Check that the "
                f"disk has room, or go back to the MLflow that wrote it.\n{error}"
            ) from error
        record_mlflow_version(draft)
        copy_database(draft, database)
    console.print(
        f"Migrated {database.name} to MLflow {mlflow.__version__}, and kept the old one as {backup.name}. If "
        "runners share this store, run `dimspot upgrade` and commit the result."
    )


def record_mlflow_version(database: Path) -> None:
    """Note which MLflow made these tables, so that an older one can tell its user what to install."""
    version = Version(mlflow.__version__)
    with closing(connect(database)) as connection:
        connection.execute(
            f"PRAGMA user_version = {(version.major * _PLACE + version.minor) * _PLACE + version.micro}"
        )


def _revision(database: Path) -> str:
    with closing(connect(database)) as connection:
        row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    if row is None:
        raise sqlite3.DatabaseError("It does not say which schema it has.")
    return row[0]


@cache
def _known_revisions() -> list[str]:
    """Newest first."""
    from alembic.script import ScriptDirectory

    migrations = ScriptDirectory(Path(mlflow.__file__).parent / "store" / "db_migrations")
    return [script.revision for script in migrations.walk_revisions()]


def _writers(database: Path) -> Iterator[Version]:
    """The versions of MLflow that are known to have written to the store."""
    with closing(connect(database)) as connection:
        (number,) = connection.execute("PRAGMA user_version").fetchone()
    yield Version(f"{number // _PLACE**2}.{number // _PLACE % _PLACE}.{number % _PLACE}")
    # An earlier dimspot, or MLflow's own command, leaves no number in the header.
    for model in (database.parent / layout.ARTIFACTS).glob("*/*/artifacts/model/MLmodel"):
        yield from map(
            Version, re.findall(r"(?m)^mlflow_version: (\d+\.\d+\.\d+)$", model.read_text("utf-8"))
        )
