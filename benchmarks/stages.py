"""Every stage, once, in Python and as a command, beside the part of its work that nothing could leave out."""

import importlib
import json
import os
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr
from functools import partial
from pathlib import Path

from timing import Row, figure, python, timed

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.io import layout
from dimspot.pipeline.params import load_params

FRAMES = 5
"""In each clip."""


def _decode() -> None:
    for video in (file for file in layout.SIMULATED.rglob("*") if file.suffix in (".mkv", ".mp4")):
        deque(dimspot.read_video(video), 0)


def _read() -> None:
    deque((sample for subset in open_subsets("sky").values() for sample in subset.samples()), 0)


def _detect(split: str, *models: str) -> None:
    for detector in (dimspot.load(layout.model_file(model)) for model in models):
        deque((detector.predict(sample.window) for sample in open_subsets("sky")[split].samples()), 0)


DECODE, READ = ("decoding the footage", _decode), ("reading the data set", _read)
# The command's words, and its baseline.
STAGES = {
    "fingerprint": (
        "reading the code",
        lambda: [f.read_bytes() for f in Path(*dimspot.__path__).rglob("*.py")],
    ),
    "simulate": DECODE,
    "extract sky": DECODE,
    "inject sky": DECODE,
    "split sky": READ,
    "validate sky": READ,
    "priors sky": READ,
    "train mpcm": ("detecting in `val`", partial(_detect, "val", "mpcm")),
    "train spotter": ("detecting in `val`", partial(_detect, "val", "spotter")),
    "evaluate mpcm spotter": ("detecting in `test`", partial(_detect, "test", "mpcm", "spotter")),
    "promote": ("detecting in `val`", partial(_detect, "val", "mpcm", "spotter")),
    "report": READ,
}


def project(folder: Path, **params: object) -> Path:
    folder.mkdir()
    (folder / layout.PARAMS).write_text(json.dumps({"seed": 2027} | params))
    return folder


def in_python(words: str) -> None:
    stage, *names = words.split()
    run = partial(importlib.import_module(f"dimspot.pipeline.stages.{stage}").run, load_params())
    with redirect_stderr(None):
        deque(map(run, names), 0) if names else run()


def _project(folder: Path, clips: int) -> Path:
    return project(
        folder,
        simulate={"sky": {"scene": "infrared", "clips": clips, "frames": FRAMES}},
        datasets={"sky": {"source": "data/simulated/sky", "step": 1}},
        inject={"sky": {"kind": "points", "copies": 1}},
        models={
            "mpcm": {"detector": "mpcm", "dataset": "sky"},
            "spotter": {"detector": "spotter", "dataset": "sky", "epochs": 1, "steps": clips // 2},
        },
    )


def rows() -> Iterator[Row]:
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # Each project keeps its runs to itself.
    with tempfile.TemporaryDirectory() as name:
        with chdir(_project(Path(name, "imports"), 10)):
            deque(map(in_python, STAGES), 0)
        for clips in (10, 60):
            own, commands = (_project(Path(name, f"{way}{clips}"), clips) for way in ("python", "command"))
            for words, (title, baseline) in STAGES.items():
                command = timed(python("-m", "dimspot", *words.split(), folder=commands))
                with chdir(own):
                    times = timed(partial(in_python, words)), timed(baseline)
                job = f"`{words.removesuffix(' sky')}`, {clips * FRAMES} frames"
                yield Row(job, title, *times, note=f"the command takes {figure(command)} s")
