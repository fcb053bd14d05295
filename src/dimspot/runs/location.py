"""Where the project and its store are. Asking does not import MLflow."""

import os
from pathlib import Path

from dimspot.io import layout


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


def journal(database: Path) -> Path:
    """Where SQLite keeps the old pages during a write. A killed process leaves it behind."""
    return database.with_name(f"{database.name}-journal")


def has_registry(root: Path) -> bool:
    """Whether the project at `root` has a store, in its folder or on a server."""
    return bool(tracking_uri()) or holds_store(root / layout.STORE)
