"""The parts of a new params.yaml that do not depend on where the labels come from."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from dimspot.errors import DimspotError
from dimspot.evaluation.classes import pair_classes

Entry = Mapping[str, Any]


def dataset_name(folder: Path) -> str:
    """The folder's name, in the letters that a stage's name may have."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", folder.resolve().name).strip("-_") or "mine"


def baseline(model: str, dataset: str, own: Sequence[str], labelled: Sequence[str]) -> dict[str, Any]:
    """The entry that scores a trained model as it is, and without classes if none of its own is labelled."""
    entry: dict[str, Any] = {"detector": model, "dataset": dataset}
    try:
        pair_classes(own, labelled)
    except DimspotError:
        entry["ignore_classes"] = True
    return entry


def project_params(name: str, dataset: Entry, inject: Entry | None, models: Mapping[str, Entry]) -> Any:
    """Params with the one data set `name`, any targets to plant in it, and `models`."""
    params = CommentedMap(
        seed=0,
        simulate={},
        datasets={name: dataset},
        inject={name: one_line(inject)} if inject else {},
        split={},
        priors={},
        models={key: one_line(entry) for key, entry in models.items()},
        promote={},
    )
    params.yaml_set_start_comment("Every key is explained in dimspot's docs/params.md.")
    return params


def one_line(values: Entry) -> CommentedMap:
    """A mapping that is written on one line."""
    line = CommentedMap(dict(values))
    line.fa.set_flow_style()
    return line
