"""What a run records about where its model came from."""

import getpass
import json
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

EXPERIMENT_TAG = "dvc.experiment"
_KEY_LENGTH = 250
"""MLflow's limit."""
_NAMED_CHANGES = 3
"""More would not fit in the column of run names."""
# The pipeline rewrites these as it goes, which is no change to what it runs.
_OUTPUTS = (":!*dvc.lock", ":!*.gitignore", ":!reports", ":!data/splits")


def dvc_experiment() -> str | None:
    """The experiment's name under `dvc exp run`, queued or not."""
    return os.environ.get("DVC_EXP_NAME") or None


def run_params(origin: Mapping[str, Any]) -> dict[str, str]:
    """The model's entry in params.yaml with dotted keys, beside the seed and the data hash."""
    rest = {key: value for key, value in origin.items() if key != "params"}
    return _flatten({**rest, **origin.get("params", {})})


def run_name(model: str, origin: Mapping[str, Any], baseline: Mapping[str, str]) -> str:
    """The model's name, and what tells its run from others, as in "fcnn learning_rate=0.001 (puny-yak)".

    Args:
        model: Its key under `models:`.
        origin: See `ModelInfo.origin`.
        baseline: The params of the run that a DVC experiment departs from. Outside one, it is empty.
    """
    params = run_params(origin)
    several = params.get("seeds", "1") != "1"
    changed = [key for key in params if baseline and params[key] != baseline.get(key) and key != "data_hash"]
    keys = list(dict.fromkeys(["seed"] * several + changed))[:_NAMED_CHANGES]
    experiment = [f"({name})"] if (name := dvc_experiment()) else []
    return " ".join([model, *(f"{key}={params[key]}" for key in keys), *experiment])


def run_tags() -> dict[str, str]:
    """The version of dimspot, the user, the git commit, and the DVC experiment if there is one."""
    tags = {"dimspot.version": version("dimspot"), "mlflow.source.name": "dimspot"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        tags["mlflow.user"] = getpass.getuser()
    if commit := _git("rev-parse", "--verify", "HEAD"):
        changes = _git("status", "--porcelain", "--untracked-files=no", "--", ":/", *_OUTPUTS)
        tags |= {"mlflow.source.git.commit": commit, "mlflow.source.git.dirty": str(bool(changes)).lower()}
    if experiment := dvc_experiment():
        tags[EXPERIMENT_TAG] = experiment
    return tags


def valid_key(name: str) -> str:
    """A metric's or param's name as MLflow accepts it: it may hold a user's class name."""
    return re.sub(r"[^\w.\- ]|^\.", "_", name)[:_KEY_LENGTH]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            flat[valid_key(f"{prefix}{key}")] = text
    return flat


def _git(*arguments: str) -> str:
    """Git's output, or nothing where there is no git, no repository or no commit."""
    try:
        done = subprocess.run(["git", "--no-optional-locks", *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
