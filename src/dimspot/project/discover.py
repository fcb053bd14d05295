"""The lines of params.yaml that suit a folder of footage."""

import math
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.comments import CommentedMap

from dimspot.datasets.sampling import VIDEO_STEP
from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.labels import Footage, LabelledClip, read_footage
from dimspot.progress import console

WANTED_FRAMES = 1000
"""Fewer frames than this are not thinned out."""
POINT_SIDE = 10
"""Targets under this many pixels across have no shape to speak of."""
BOX_SIDE = 14
"""How large a typical box should be in a box network's input."""
SHOWN_PROBLEMS = 10


def params_for(data: Path, source: str, labels: str | None, preset: Any, fit_length: bool) -> Any:
    """Params with one data set, named after the folder, and the preset's network that suits it.

    `source` is `data` as the project names it. `fit_length` sets the epochs by the number of frames.
    """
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

    sides, shares = _sizes(labelled)
    # Only a box network names classes; only a mask network outlines a target, or finds one of a few pixels.
    shaped = bool(labelled) and not footage.has_masks and np.median(sides) >= POINT_SIDE
    detector = "sti" if shaped or len(footage.classes) > 1 else "fcnn"
    model = dict(preset["models"][detector]) | {"dataset": name}
    if fit_length:
        model["epochs"] = min(max(frames // 50, model["epochs"]), 15)
    if detector == "sti":
        model["size"] = int(np.clip(20 * math.ceil(BOX_SIDE / np.median(shares) / 20), 300, 1280))
    baseline = {} if detector == "sti" else {"mpcm": _line({"detector": "mpcm", "dataset": name})}
    inject = {} if labelled else {name: _line({"kind": "points", "copies": min(1 + 300 // frames, 10)})}
    planted = "" if labelled else ", on targets planted in it"
    console.print(f"params.yaml names it '{name}', and trains {detector}{planted}.")

    params = CommentedMap(
        seed=preset["seed"],
        simulate={},
        datasets={name: dataset},
        inject=inject,
        split=_line(preset["split"]),
        priors={name: _line({"clusters": 3, "size": model["size"]})} if detector == "sti" else {},
        models={detector: model} | baseline,
        promote={detector: _line(preset["promote"][detector])},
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


def _sizes(clips: list[LabelledClip]) -> tuple[Array, Array]:
    """The sides of a sample of the boxes, in pixels and as shares of their frames' sides."""
    sides, shares = [], []
    for each in clips[:: 1 + len(clips) // 30]:
        with suppress(DimspotError):  # `extract` reports it.
            for _, _, pixels in islice(each.clip.frames(), 1):
                for label in islice(each.labels.values(), 0, None, 1 + len(each.labels) // 10):
                    own = np.sqrt(np.abs(label.resolve(pixels.shape)[0].boxes[:, 2:].prod(axis=1))).clip(1)
                    sides += own.tolist()
                    shares += (own / math.sqrt(pixels.shape[0] * pixels.shape[1])).tolist()
    return np.array(sides or [1]), np.array(shares or [1])


def _line(values: Any) -> CommentedMap:
    """A mapping that is written on one line."""
    line = CommentedMap(dict(values))
    line.fa.set_flow_style()
    return line
