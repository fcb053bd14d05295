"""Where the project and its store are, and how to reach them. None of this imports MLflow."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from dimspot.io import layout

SQLITE = "sqlite:///"
_BUSY_SECONDS = 60
"""How long to wait for another process's write."""
_CLOUDS = {
    "boto": ("s3", "boto3"),
    "google": ("gs", "google-cloud-storage"),
    "azure": ("azure", "azure-identity azure-storage-blob azure-storage-file-datalake"),
}
"""By how its modules' names begin, a cloud's extra, and the packages of it that MLflow needs."""
_DRIVERS = {"psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
"""The database drivers whose package has another name than their module."""


def project_root() -> Path:
    """DVC_ROOT names the project itself even when `dvc exp run --temp` runs the stage in a copy of it."""
    if root := os.environ.get("DVC_ROOT"):
        return Path(root).resolve()
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / layout.PARAMS).is_file()), here)


def tracking_uri() -> str:
    """Empty where the project keeps its own store."""
    return os.environ.get("MLFLOW_TRACKING_URI", "").strip()


def holds_store(database: Path) -> bool:
    """An empty file does not: it only stands in for the output that DVC expects of `promote`."""
    return database.is_file() and database.stat().st_size > 0


def is_sound(database: Path) -> bool:
    """Whether it holds a store in which SQLite finds no damage."""
    if not holds_store(database):
        return False
    try:
        with closing(connect(database)) as store:
            return bool(store.execute("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.DatabaseError as error:
        # A store that is only locked must not be set aside.
        return isinstance(error, sqlite3.OperationalError)


def sqlite_uri(database: Path) -> str:
    """The address by which MLflow opens the file `database`."""
    return SQLITE + quote(database.as_posix(), safe="/:")


def connect(database: Path) -> sqlite3.Connection:
    """A connection that waits its turn, for the caller to close."""
    return sqlite3.connect(database, timeout=_BUSY_SECONDS)


def copy_database(database: Path, copy: Path) -> None:
    """Unlike a copy of the file, this is one transaction at each end."""
    with closing(connect(database)) as source, closing(connect(copy)) as target:
        source.backup(target)


def journal(database: Path) -> Path:
    """Where SQLite keeps the old pages during a write. A killed process leaves it behind."""
    return database.with_name(f"{database.name}-journal")


def has_registry(root: Path) -> bool:
    """Whether the project at `root` has a store, in its folder or on a server."""
    return bool(tracking_uri()) or holds_store(root / layout.STORE)


def missing_library(address: str, error: ModuleNotFoundError) -> str:
    """A sentence on what to install so that MLflow can reach `address`."""
    module = (error.name or "").partition(".")[0]
    needs, packages = module, _DRIVERS.get(module, module)
    for start, (extra, its_packages) in _CLOUDS.items():
        if module.startswith(start):
            needs, packages = f"dimspot's extra '{extra}'", its_packages
    return f"{address} needs {needs}. Run `pip install {packages}`, and add that to requirements.txt."


def without_secrets(text: str) -> str:
    """`text` less the user, password and query of the tracking URI, and of any other address in it."""
    given = tracking_uri()
    login = given.split("://", 1)[-1].rpartition("@")[0] if not given.startswith(SQLITE) else ""
    for secret in filter(None, (login and f"{login}@", given.partition("?")[2])):
        text = text.replace(secret, "")
    # A link to a file in a cloud carries its signature as a query.
    return re.sub(r"(?i)(?<=://)[^/\s]+@|\?\S*(signature|sig)=\S+", "", text)
