"""Print the timings as the tables of docs/speed.md: `python benchmarks/run.py [TOPIC...]`."""

import importlib
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from timing import Row, figure

sys.path.append(str(Path(__file__).parents[1] / ".venv-peers"))  # `make bench` fills it.
TOPICS = {
    "spotter": "Spotter",
    "filters": "Filters",
    "statistical": "Statistical detectors",
    "detect": "The `detect` command",
    "labels": "Label readers",
    "metrics": "Metrics",
    "extract": "`extract` on real clips",
    "stages": "Stages",
    "waiting": "Waiting for data",
}


def measure(topic: str) -> list[Row]:
    with redirect_stdout(None):
        return list(importlib.import_module(topic).rows())


def show(title: str, rows: list[Row]) -> None:
    print(f"### {title}\n\n| Job | ms | Against | ms | Ratio | Goal | Notes |\n{'|---' * 7}|")
    for row in rows:
        cells = [row.job, figure(row.ours * 1e3, 3), row.peer, figure(row.theirs * 1e3, 3)]
        print("|", " | ".join([*cells, figure(row.theirs / row.ours), f"{row.goal or ''}", row.note]), "|")
    print(flush=True)


def worst(rows: list[Row]) -> list[Row]:
    """Those farthest from their goals. Of the sizes of one job, which follow its first comma, only one."""
    jobs: dict[str, Row] = {}
    for row in sorted((row for row in rows if row.goal), key=lambda row: row.theirs / row.ours / row.goal):
        jobs.setdefault(row.job.partition(",")[0], row)
    return list(jobs.values())[:5]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - TOPICS.keys():
        sys.exit(f"There is no topic '{min(unknown)}'. Choose from: {' '.join(TOPICS)}.")
    every: list[Row] = []
    for topic in sys.argv[1:] or TOPICS:
        start = time.perf_counter()
        # A process for each, so that one topic's imports and thread settings do not reach the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            show(TOPICS[topic], rows := pool.submit(measure, topic).result())
        print(f"{topic} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
        every += rows
    show("The five worst ratios", worst(every))
