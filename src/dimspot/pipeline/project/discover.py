"""The lines of params.yaml that suit a folder of footage."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from dimspot.datasets.sampling import VIDEO_STEP
from dimspot.io.labels import Footage, LabelledClip, read_footage
from dimspot.io.progress import console

WANTED_FRAMES = 1000
"""Fewer frames than this are not thinned out."""
SHOWN_PROBLEMS = 10


def params_for(data: Path, source: str, labels: str | None) -> Any:
    """Params with one data set, named after the folder. `source` is `data` as the project names it."""
    footage = read_footage(data, labels=labels)
    name = re.sub(r"[^A-Za-z0-9_]+", "-", data.resolve().name).strip("-_") or "mine"
    console.print(f"Found in {data}: {footage.describe()}.")
    _warn(footage)

    dataset: dict[str, Any] = {"source": source} | ({"labels": labels} if labels else {})
    labelled = [each for each in footage.clips if each.labels]
    frames = sum(_length(each) for each in labelled or footage.clips)
    if any(each.clip.kind == "video" for each in footage.clips):
        dataset["step"] = min(max(frames // WANTED_FRAMES, 1), VIDEO_STEP)
        frames //= dataset["step"]

    model = {"detector": "spotter", "dataset": name, "epochs": min(max(frames // 150, 3), 10), "steps": 400}
    # A filter cannot name classes, so it is a baseline only where there is one.
    baseline = {} if footage.classes[1:] else {"mpcm": _line({"detector": "mpcm", "dataset": name})}
    inject = {} if labelled else {name: _line({"kind": "points", "copies": min(1 + 300 // frames, 10)})}
    planted = "" if labelled else ", on targets planted in it"
    console.print(f"params.yaml names it '{name}', and trains spotter{planted}.")

    params = CommentedMap(
        seed=0,
        simulate={},
        datasets={name: dataset},
        inject=inject,
        split=_line({"train": 8, "val": 1, "test": 1}),
        priors={},
        models={"spotter": _line(model)} | baseline,
        promote={"spotter": _line({"metric": "ap_centre", "margin": 0.002, "floor": 0.02})},
    )
    params.yaml_set_start_comment("Every key is explained in dimspot's docs/params.md.")
    return params


def _warn(footage: Footage) -> None:
    if problems := footage.problems:
        console.print(f"`dvc repro` will stop at these faults in the labels ({len(problems)} in all):")
        console.print("\n".join(f"  - {problem}" for problem in problems[:SHOWN_PROBLEMS]))


def _length(each: LabelledClip) -> int:
    sparse = each.labels and not each.complete
    return len(each.labels) if sparse else each.clip.length_hint() or len(each.labels) or 1


def _line(values: Any) -> CommentedMap:
    """A mapping that is written on one line."""
    line = CommentedMap(dict(values))
    line.fa.set_flow_style()
    return line
