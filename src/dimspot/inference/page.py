"""`index.html`: the events of a run, on one page that needs no server and no network."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.detections import Array
from dimspot.inference.hot_spots import hot_spots
from dimspot.inference.tables import Row

_NOMINAL_FPS = 25
"""Frames without times take this pace on the timeline, beside videos that have them."""
_VERDICTS = re.compile(rb'(<script id="verdicts" type="application/json">)[^<]*')


def write_page(path: Path, rows: Sequence[Row]) -> None:
    """Write the page of these rows of `tracks.csv`. It finds their pictures once it lies beside the table."""
    clocked = all(map(_has_clock, rows))
    spans = _spans(rows) if clocked else _joined_spans(rows)
    shares = (spans - spans.min()) / (np.ptp(spans) or 1) if rows else spans
    night = {
        "events": [_event(row, share) for row, share in zip(rows, shares.round(6).tolist(), strict=True)],
        "clock": [spans.min(), spans.max()] if rows and clocked else None,
        "spots": _spots(rows, shares),
    }
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    path.write_text(template.replace("NIGHT_JSON", _script_text(night)), encoding="utf-8")


def with_verdicts(page: bytes, classes: Mapping[str, str | None]) -> bytes:
    """A page with each judged event's class, or None for a rejected one, by the path of its thumbnail."""
    return _VERDICTS.sub(lambda block: block[1] + _script_text(classes).encode(), page, count=1)


def _script_text(value: Any) -> str:
    """JSON in which a file's name cannot close the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _has_clock(row: Row) -> bool:
    return "T" in (row["start_time"] or "")


def _spans(rows: Sequence[Row]) -> Array:
    """(N, 2) each event's start and end in seconds: since 1970, or else since its source began."""
    return np.reshape([_span(row) for row in rows], (-1, 2))


def _joined_spans(rows: Sequence[Row]) -> Array:
    """(N, 2) in seconds, with the sources laid end to end, since not all of them know the clock."""
    spans, sources = _spans(rows), dict.fromkeys(row["source"] for row in rows)
    numbers = dict(zip(sources, range(len(sources)), strict=True))
    owners = np.array([numbers[row["source"]] for row in rows])
    starts, lengths = np.full(len(sources), np.inf), np.zeros(len(sources))
    np.minimum.at(starts, owners, np.where(list(map(_has_clock, rows)), spans[:, 0], 0))
    spans -= starts[owners, None]
    np.maximum.at(lengths, owners, spans[:, 1])
    return spans + (lengths.cumsum() - lengths)[owners, None]


def _span(row: Row) -> list[float]:
    times = row["start_time"], row["end_time"]
    if not all(times):
        return [row[column] / _NOMINAL_FPS for column in ("first_frame", "last_frame")]
    return [datetime.fromisoformat(time).timestamp() if "T" in time else float(time) for time in times]


def _event(row: Row, share: list[float]) -> dict[str, Any]:
    start, end = _span(row)
    return {
        "source": row["source"],
        "track": row["track"],
        "name": row["class"],
        "score": row["best_score"],
        "first": row["first_frame"],
        "last": row["last_frame"],
        "time": row["start_time"] or "",
        "seconds": round(end - start, 3) if row["start_time"] else None,
        "speed": row["speed"],
        "unit": row["speed_unit"],
        "picture": row["thumbnail"],
        "clip": row["clip"],
        "span": share,
    }


def _spots(rows: Sequence[Row], shares: Array) -> list[dict[str, Any]]:
    """Frames of different widths come from different cameras, whose places have nothing in common."""
    cameras: dict[int, list[int]] = {}
    for at, row in enumerate(rows):
        cameras.setdefault(row["frame_width"], []).append(at)
    spots = []
    for width, own in cameras.items():
        paths = [np.array(json.loads(rows[at]["path"])) for at in own]
        sizes, sightings = (
            np.array([rows[at][column] for at in own], float) for column in ("size", "sightings")
        )
        for spot in hot_spots(paths, sizes, sightings, shares[own]):
            spots.append({"box": spot.box, "width": width, "events": [own[at] for at in spot.events]})
    return spots
