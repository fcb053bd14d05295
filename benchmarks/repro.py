"""Time the default project's `dvc repro` at a commit and in this tree: `python benchmarks/repro.py COMMIT`.

They run in turn, each in a fresh folder and on this environment's libraries. Use a quiet machine.
"""

import compileall
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PROJECT = ["src", "dvc.yaml", "params.yaml", ".dvc", ".dvcignore", ".gitignore", "data"]
METRICS = ("iou", "ap50", "f_max", "target_f1")
STAGE = re.compile(r"(?:Running stage|Stage) '(.+?)'")


class Run(NamedTuple):
    seconds: dict[str, float]
    """By stage, with DVC's own work after it."""
    core_seconds: float
    metrics: dict[str, dict[str, float]]
    """By model, on the test split."""


def git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def unpack(commit: str, folder: Path) -> Path:
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit, *PROJECT))) as archive:
        archive.extractall(folder, filter="data")
    return folder


def copy_tree(folder: Path) -> Path:
    """With the changes that are not committed, and without what git ignores."""
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", *PROJECT).decode()
    for name in listed.split("\0"):
        if (ROOT / name).is_file() and not name.startswith("data/splits/"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def repro(folder: Path) -> Run:
    """Run the project in `folder` with the dimspot in its own `src`."""
    compileall.compile_dir(folder / "src", quiet=1)  # As an installation does.
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    own = {key: value for key, value in os.environ.items() if not re.match(r"MLFLOW_|.*_NUM_THREADS", key)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}"
    environment = own | {"PATH": path, "PYTHONPATH": str(folder / "src"), "PYTHONUNBUFFERED": "1"}
    before, starts, output = os.times(), {"DVC's start": time.perf_counter()}, ""
    with subprocess.Popen(
        ["dvc", "repro"],
        cwd=folder,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        for line in process.stdout or ():
            output += line
            if stage := STAGE.match(line):
                starts[stage[1]] = time.perf_counter()
    ends, after = [*list(starts.values())[1:], time.perf_counter()], os.times()
    if process.returncode:
        sys.exit(output)
    return Run(
        {stage: end - start for (stage, start), end in zip(starts.items(), ends, strict=True)},
        after.children_user + after.children_system - before.children_user - before.children_system,
        {file.stem: json.loads(file.read_text()) for file in sorted(folder.glob("reports/metrics/*.json"))},
    )


def table(title: str, rows: dict[str, list[float | None]], columns: list[str], digits: int) -> None:
    print(f"| {title} | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for name, values in rows.items():
        print(
            "|", " | ".join([name, *("" if each is None else f"{each:.{digits}f}" for each in values)]), "|"
        )
    print()


def show(runs: dict[str, Run]) -> None:
    stages = dict.fromkeys(stage for run in reversed(runs.values()) for stage in run.seconds)
    times = {stage: [run.seconds.get(stage) for run in runs.values()] for stage in stages}
    times["All"] = [sum(run.seconds.values()) for run in runs.values()]
    times["All, in processor time"] = [run.core_seconds for run in runs.values()]
    table("Seconds", times, list(runs), 1)
    models = dict.fromkeys(model for run in runs.values() for model in run.metrics)
    scores = {
        f"{model}: {metric}": [run.metrics.get(model, {}).get(metric) for run in runs.values()]
        for model in models
        for metric in METRICS
    }
    table("Test split", {name: row for name, row in scores.items() if any(row)}, list(runs), 3)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    commit = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        folders = unpack(commit, Path(scratch, "then")), copy_tree(Path(scratch, "now"))
        then, now = map(repro, folders)
    show({commit: then, "This tree": now})
    ratio = sum(now.seconds.values()) / sum(then.seconds.values())
    print(f"This tree takes {ratio:.2f} of the time of {commit}.")
