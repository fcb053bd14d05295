"""The verdicts where people read them: in `review/verdicts.csv`, and on the folder's page of events."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.inference.outputs import Outputs
from dimspot.inference.page import with_verdicts
from dimspot.inference.record import Record
from dimspot.inference.review.reading import Event
from dimspot.inference.review.store import Verdict
from dimspot.inference.summaries import PAGE
from dimspot.inference.tables import write_csv
from dimspot.io.cells import spreadsheet_text
from dimspot.io.files import atomic, file_hash, write_text

TABLE = "review/verdicts.csv"
_DIGESTS = "review/.written"
"""The hashes of the last two tables. A table with another has been edited, and is set aside."""
COLUMNS = (
    "source",
    "track",
    "verdict",
    "class",
    "predicted",
    "first_frame",
    "last_frame",
    "x",
    "y",
    "w",
    "h",
)


def write_table(folder: Path, verdicts: Mapping[Event, Verdict]) -> None:
    """A row for each judged event, with its first box. An added target that is now detected has two."""
    rows = (
        {
            "source": event.source.name,
            "track": event.row.get("track"),
            "verdict": verdict.kind,
            "class": verdict.class_name or "",
            "predicted": "" if event.score is None else spreadsheet_text(event.class_name),
            "first_frame": int(event.boxes.table[0, 0]),
            "last_frame": int(event.boxes.table[-1, 0]),
            **{
                name: f"{at:.10g}" for name, at in zip("xywh", event.boxes.table[0, 1:].tolist(), strict=True)
            },
        }
        for event, verdict in verdicts.items()
    )
    table, digests = folder / TABLE, folder / _DIGESTS
    with atomic(table) as draft:
        write_csv(draft, rows, COLUMNS)
        before = file_hash(table) if table.exists() else ""
        if before not in (digests.read_text() if digests.exists() else ""):
            table.replace(table.with_stem(f"{table.stem}-edited-{before[:8]}"))
        write_text(digests, f"{before}\n{file_hash(draft)}\n")


def mark_page(folder: Path, record: Record, verdicts: Mapping[Event, Verdict]) -> None:
    """Put the verdicts in `index.html`, unless a user has edited it. No other run may hold the folder."""
    if (page := folder / PAGE).is_file():
        classes = {
            event.row["thumbnail"]: v.class_name for event, v in verdicts.items() if "thumbnail" in event.row
        }
        with suppress(DimspotError):
            Outputs(folder, record).write(
                PAGE, lambda draft: draft.write_bytes(with_verdicts(page.read_bytes(), classes))
            )
