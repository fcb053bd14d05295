"""Print the figures behind docs/speed.md and docs/results.md: `python benchmarks/run.py [TOPIC...]`."""

import importlib
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from timing import Row, figure

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data"
"""The public data, laid out as docs/results.md says."""
sys.path.append(str(HERE.parent / ".venv-peers"))  # `make bench` fills it.
TIMINGS = {
    "mover": "Mover",
    "spotter": "Spotter",
    "filters": "Filters",
    "statistical": "Statistical detectors",
    "detect": "The `detect` command",
    "extract": "`extract` on real clips",
    "stages": "Stages",
    "waiting": "Waiting for data",
}
"""The title of each module whose `rows()` times dimspot beside a peer."""
SCRIPTS = {
    "mover_accuracy": ("What mover finds", [DATA]),
    "tracking": ("Events beside ByteTrack", [DATA / "aerial", "test", "."]),
    "copies": ("Finding copies", [DATA]),
}
"""The title and arguments of each script that measures accuracy on the public data, in a scratch folder."""


def measure(topic: str) -> list[Row]:
    with redirect_stdout(None):
        return list(importlib.import_module(topic).rows())


def show(title: str, rows: list[Row]) -> None:
    print(f"### {title}\n\n| Job | ms | Against | ms | Ratio | Goal | Notes |\n{'|---' * 7}|")
    for row in rows:
        cells = [row.job, figure(row.ours * 1e3, 3), row.peer, figure(row.theirs * 1e3, 3)]
        print("|", " | ".join([*cells, figure(row.theirs / row.ours), f"{row.goal or ''}", row.note]), "|")
    print(flush=True)


def run_script(topic: str) -> None:
    title, arguments = SCRIPTS[topic]
    print(f"### {title}\n", flush=True)
    if not DATA.is_dir():
        print(f"Left out, because the public data is not in {DATA}.\n")
        return
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, HERE / f"{topic}.py", *arguments], cwd=scratch, check=True)
    print(flush=True)


def worst(rows: list[Row]) -> list[Row]:
    """Those farthest from their goals. Of the sizes of one job, which follow its first comma, only one."""
    jobs: dict[str, Row] = {}
    for row in sorted((row for row in rows if row.goal), key=lambda row: row.theirs / row.ours / row.goal):
        jobs.setdefault(row.job.partition(",")[0], row)
    return list(jobs.values())[:5]


if __name__ == "__main__":
    topics = [*TIMINGS, *SCRIPTS]
    if unknown := set(sys.argv[1:]) - set(topics):
        sys.exit(f"There is no topic '{min(unknown)}'. Choose from: {' '.join(topics)}.")
    every: list[Row] = []
    for topic in sys.argv[1:] or topics:
        start = time.perf_counter()
        if topic in SCRIPTS:
            run_script(topic)
        else:
            # A process for each, so that one topic's imports and thread settings do not reach the next.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                show(TIMINGS[topic], rows := pool.submit(measure, topic).result())
            every += rows
        print(f"{topic} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    if farthest := worst(every):
        show("The five worst ratios", farthest)
