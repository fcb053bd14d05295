"""How long a user waits for each feature, by the command and in Python: `python benchmarks/features.py`.

Each job runs on a small input and on one of ten times the size. Python's time leaves out the imports.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from timing import Job, python, timed

import dimspot
from dimspot.inference.review.review import Review
from dimspot.io.images import write_image
from dimspot.pipeline.project.create import create
from dimspot.simulate.footage import write_clip
from dimspot.simulate.settings import SceneSettings

_FOLDERS = (f"out-{number}" for number in count())
command = partial(python, "-m", "dimspot")


def simulated(folder: Path, clips: int, **scene: object) -> Path:
    settings = SceneSettings(clips=clips, width=320, height=256, **scene)
    for number in range(clips):
        write_clip(folder, number, settings=settings, seed=0, catalogue=None)
    return folder


def detecting(source: Path, model: str) -> tuple[Job, Job]:
    def in_python() -> None:
        dimspot.detect_files(source, dimspot.load(model, threads=1), next(_FOLDERS), progress=False)

    return command("detect", source, "--model", model, "--out", next(_FOLDERS)), in_python


def starting(data: Path) -> tuple[Job, Job]:
    return command("init", next(_FOLDERS), "--data", data), partial(
        create, Path(next(_FOLDERS)), "default", data
    )


def jobs(scale: int) -> Iterator[tuple[str, Job, Job]]:
    clips = simulated(Path(f"clips-{scale}"), 3 * scale, scene="aerial", frames=40, targets=2)
    size = f"{3 * scale} clips of 40 frames"
    for model in ("spotter-aerial", "mover"):
        yield f"`detect` with `{model}`, {size}", *detecting(clips, model)
    frames = [frame for _, frame in dimspot.read_video(next(clips.glob("*.m*")))]
    for model, images in (("spotter-infrared", 50 * scale), ("spotter-infrared-large", 3 * scale)):
        (stills := Path(f"{model}-{scale}")).mkdir()
        for number in range(images):
            write_image(stills / f"{number}.png", np.roll(frames[number % 40], number))
        yield f"`detect` with `{model}`, {images} images", *detecting(stills, model)
    dimspot.detect_files(clips, dimspot.load("spotter-aerial", threads=1), found := f"found-{scale}")
    yield f"`score`, {size}", command("score", found, "--truth", clips), partial(dimspot.score, found, clips)
    yield f"`init` on labelled clips, {size}", *starting(clips)
    review = Review(Path(found))
    for group in review.queue():
        review.confirm(group, "drone")
    yield f"`init` on that review, {size}", *starting(Path(found))


def main() -> None:
    os.chdir(scratch := tempfile.mkdtemp())
    rows = []
    with Path(os.devnull).open("w") as silence, redirect_stdout(silence), redirect_stderr(silence):
        for scale in (1, 10):
            for job, by_command, in_python in jobs(scale):
                if scale == 1 and "init" not in job:
                    in_python()  # Imports.
                rows.append(f"| {job} | {timed(by_command):.1f} | {timed(in_python):.1f} |")
    print("| Job | Command, s | Python, s |\n|---|---|---|", *rows, sep="\n")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
