"""`dimspot detect`."""

import ast
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from dimspot.errors import DimspotError, raise_together

app = typer.Typer()


@app.command()
def detect(
    sources: Annotated[list[str], typer.Argument(help="Images, videos, folders or globs.")],
    model: Annotated[
        str, typer.Option(help="A name from `dimspot models`, a model file or a models:/ address.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where detections.csv and the images' masks go.")],
    save: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS", help="More outputs, with commas between: masks (of videos), maps, overlay, coco."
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
) -> None:
    """Find targets in images and video."""
    import cv2

    from dimspot.detectors.catalog import load
    from dimspot.detectors.filters.detectors import FilterDetector
    from dimspot.inference.run import chosen_outputs, detect_files
    from dimspot.inference.stream import FAILED
    from dimspot.io.images import IMAGE_SUFFIXES, has_suffix
    from dimspot.io.machine import cores

    outputs = chosen_outputs(save or ())
    keywords = dict(map(_setting, settings or ()))
    for key in keywords.keys() & {"model", "threads"}:
        raise DimspotError(f"Give {key} as --{key}, not with --set.")
    if device.lower() != "cpu":
        keywords["device"] = device
    if min_score is not None:
        if math.isnan(min_score):
            raise DimspotError("--min-score must be a number, not nan.")
        keywords["min_score"] = min_score
    # Several frames are worked on at once, and threads within each would only get in each other's way.
    alone = len(sources) == 1 and has_suffix(Path(sources[0]), IMAGE_SUFFIXES) and Path(sources[0]).is_file()
    within = (threads or cores()) if alone else 1
    cv2.setNumThreads(within)
    try:
        detector = load(model, threads=within, **keywords)
    except (TypeError, ValueError) as error:
        if not settings:
            raise
        raise DimspotError(f"{model} cannot use {' '.join(settings)}: {error}") from error
    summary = detect_files(
        sources, detector, out, save=outputs, sequence=sequence, min_track=min_track, threads=threads
    )
    typer.echo(
        f"{_count(summary.detections, 'detection')} in {_count(summary.frames, 'frame')}: {summary.table}"
    )
    if summary.frames and not summary.detections:
        hint = f"To keep fainter targets, give a --min-score below {detector.min_score:g}."
        if isinstance(detector, FilterDetector) and "polarity" not in keywords:
            hint += " For targets darker than their background, add --set polarity=dark."
        typer.echo(hint, err=True)
    raise_together(FAILED, summary.failures)


def _setting(text: str) -> tuple[str, Any]:
    """A Python literal, such as 1e-4, [3,5] or 3,5, is that value. Anything else is text."""
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise DimspotError(f"--set takes key=value, such as pfa=1e-4, not '{text}'.")
    key = key.lower().replace("-", "_")
    try:
        return key, ast.literal_eval(value.title() if value.lower() in ("true", "false", "none") else value)
    except (ValueError, SyntaxError, TypeError):
        return key, value


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
