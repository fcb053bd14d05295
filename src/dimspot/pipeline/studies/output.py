"""What every study ends in: a folder of results, logged as one MLflow run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dimspot.evaluation.tables import write_curve
from dimspot.io.files import atomic
from dimspot.runs.tracking import Run, start_run


@contextmanager
def results(path: Path, study: str, name: str, origin: Mapping[str, Any]) -> Iterator[tuple[Path, Run]]:
    """Yield the folder that becomes `path`, and the run `name` of the experiment `study`."""
    with start_run(name, origin, study) as run, atomic(path) as folder:
        folder.mkdir()
        yield folder, run
        run.log_files(folder)


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows that have the same keys as a CSV file."""
    write_curve(path, {key: [row[key] for row in rows] for key in rows[0]})
