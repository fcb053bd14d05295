"""`dimspot detect`."""

import ast
import json
import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dimspot.errors import DimspotError, raise_together

if TYPE_CHECKING:
    from dimspot.detector import Detector
    from dimspot.inference.run import Summary

app = typer.Typer()


@app.command()
def detect(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Images, videos, folders, globs, addresses such as rtsp://camera/stream, or camera:0."
        ),
    ],
    model: Annotated[
        str, typer.Option(help="A name from `dimspot models`, a model file or a models:/ address.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the tables, the page of events and the masks go.")
    ],
    save: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS",
            help="More outputs, with commas between: masks (of videos), maps, overlay, coco, clips, ades.",
        ),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(help="The least score kept. Default: the model's.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A detector's setting, such as pfa=1e-4. Repeatable."
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="Where a network runs: cpu, or cuda.")] = "cpu",
    threads: Annotated[int | None, typer.Option(min=1, help="Default: all cores.")] = None,
    min_track: Annotated[int, typer.Option(min=1, help="Drop tracks seen in fewer frames than this.")] = 1,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="Take the images of each folder as consecutive frames.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="MASK|X,Y,W,H", help="A mask file or a rectangle to leave out. Repeatable."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When a video began, such as 2025-03-14T21:30:00Z. With no zone, local time."
        ),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and take files as they arrive.")] = False,
    json_lines: Annotated[
        bool, typer.Option("--json", help="Print each finished event as a line of JSON.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start again, and replace all the results in the folder.")
    ] = False,
    ades: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For --save ades, such as station=G96. Repeatable."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers share this file system."),
    ] = None,
) -> None:
    """Find targets in images, video and live streams. The same command carries on where it stopped."""
    from dimspot.detectors.filters.detectors import FilterDetector
    from dimspot.inference.job import chosen_outputs
    from dimspot.inference.run import detect_files
    from dimspot.inference.stream import FAILED
    from dimspot.io.addresses import is_address
    from dimspot.io.images import IMAGE_SUFFIXES, has_suffix
    from dimspot.io.machine import cores

    outputs = chosen_outputs(save or ())
    keywords = _keywords(settings or [], device, min_score)
    # Where several frames are worked on at once, threads within each would only get in each other's way.
    first = Path(sources[0])
    alone = not sources[1:] and (
        is_address(sources[0]) or (has_suffix(first, IMAGE_SUFFIXES) and first.is_file())
    )
    detector = _load(
        model, (threads or cores()) if alone and cluster is None else 1, keywords, settings or []
    )
    with _stop_on_signals() as (stop, signals):
        summary = detect_files(
            sources,
            detector,
            out,
            save=outputs,
            sequence=sequence,
            min_track=min_track,
            threads=threads,
            ignore=ignore or (),
            start=start,
            fresh=fresh,
            watch=watch,
            ades=dict(_pair("--ades", "station=G96", text) for text in ades or ()),
            on_event=(lambda event: typer.echo(json.dumps(event))) if json_lines else None,
            stop=stop,
            cluster=cluster,
        )
    if not summary.finished:
        again = "The same command without --fresh" if fresh else "The same command"
        typer.echo(f"Stopped. The finished work is kept in {out}. {again} carries on.", err=True)
        raise typer.Exit(128 + signals[0])
    typer.echo(_report(summary), err=json_lines)
    if summary.frames and not summary.detections:
        hint = f"To keep fainter targets, give a --min-score below {detector.min_score:g}."
        if isinstance(detector, FilterDetector) and "polarity" not in keywords:
            hint += " For targets darker than their background, add --set polarity=dark."
        typer.echo(hint, err=True)
    raise_together(FAILED, summary.failed)


def _keywords(settings: list[str], device: str, min_score: float | None) -> dict[str, Any]:
    keywords = dict(map(_setting, settings))
    for key in keywords.keys() & {"model", "threads"}:
        raise DimspotError(f"Give {key} as --{key}, not with --set.")
    if device.lower() != "cpu":
        keywords["device"] = device
    if min_score is not None:
        if math.isnan(min_score):
            raise DimspotError("--min-score must be a number, not nan.")
        keywords["min_score"] = min_score
    return keywords


def _load(model: str, threads: int, keywords: dict[str, Any], settings: list[str]) -> "Detector":
    import cv2

    from dimspot.detectors.catalog import load

    cv2.setNumThreads(threads)
    try:
        return load(model, threads=threads, **keywords)
    except (TypeError, ValueError) as error:
        if not settings:
            raise
        raise DimspotError(f"{model} cannot use {' '.join(settings)}: {error}") from error


@contextmanager
def _stop_on_signals() -> Iterator[tuple[Event, list[int]]]:
    """Ctrl-C or SIGTERM sets the event, to end the run in good order, and is listed. A second one kills."""
    stop, received = Event(), []

    def handle(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop, received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _report(summary: "Summary") -> str:
    lines = [
        f"{_count(summary.detections, 'detection')} in {_count(summary.frames, 'frame')}: {summary.table}"
    ]
    if summary.page:
        lines.append(f"{_count(summary.events, 'event')}: {summary.page}")
    if summary.skipped:
        lines.append(f"Skipped {_count(summary.skipped, 'source')} already done. Add --fresh to start again.")
    if summary.dropped:
        lines.append(f"Dropped {_count(summary.dropped, 'frame')} to keep up. They are listed in gaps.csv.")
    return "\n".join(lines)


def _pair(option: str, example: str, text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise DimspotError(f"{option} takes key=value, such as {example}, not '{text}'.")
    return key.lower().replace("-", "_"), value


def _setting(text: str) -> tuple[str, Any]:
    """A Python literal, such as 1e-4, [3,5] or 3,5, is that value. Anything else is text."""
    key, value = _pair("--set", "pfa=1e-4", text)
    try:
        return key, ast.literal_eval(value.title() if value.lower() in ("true", "false", "none") else value)
    except (ValueError, SyntaxError, TypeError):
        return key, value


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
