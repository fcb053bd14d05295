"""`dimspot score`."""

from pathlib import Path
from typing import Annotated

import typer

from dimspot.errors import DimspotError

app = typer.Typer()


@app.command()
def score(
    predictions: Annotated[
        Path, typer.Argument(help="A folder of masks or maps, a folder from `detect`, or CSV, COCO or YOLO.")
    ],
    truth: Annotated[
        Path, typer.Option(metavar="LABELS", help="A label file, or a folder of labels and any footage.")
    ],
    split: Annotated[
        str | None, typer.Option(help="Score only train, val, test, or the footage that a file lists.")
    ] = None,
    splits: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Take --split from a project's data/splits/NAME.csv.")
    ] = None,
    only_predicted: Annotated[
        bool, typer.Option("--only-predicted", help="Leave out footage that the predictions do not name.")
    ] = False,
    step: Annotated[int, typer.Option(min=1, help="Score every step-th labelled frame of a clip.")] = 1,
    min_score: Annotated[
        float | None, typer.Option(help="The threshold. Default: 0.5 for maps, none for boxes.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Give a predicted class its labels' name. Repeatable."),
    ] = None,
    ignore_classes: Annotated[
        bool, typer.Option("--ignore-classes", help="Take all classes for one.")
    ] = False,
    labels: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="The truth's format, where its files do not tell.")
    ] = None,
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the metrics and curves to this file.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write a page with plots, crops and tables to this folder."),
    ] = None,
) -> None:
    """Score any tool's masks, score maps or boxes against labels."""
    from dimspot.evaluation import compare
    from dimspot.evaluation.output import as_text, check_replaceable, write_scores
    from dimspot.io.progress import console

    names = {old.strip(): new.strip() for old, _, new in (text.partition("=") for text in rename or ())}
    if not all(names.values()):
        raise DimspotError("--rename takes old=new, such as 0=bird.")
    if json:
        check_replaceable(json)
    if report:
        from dimspot.pipeline.report import page

        page.check_report_folder(report)
    result = compare.score(
        predictions,
        truth,
        split=split,
        splits=splits,
        only_predicted=only_predicted,
        step=step,
        min_score=min_score,
        rename=names,
        ignore_classes=ignore_classes,
        labels=labels,
    )
    for note in result.notes:
        console.print(f"Note: {note}.")
    typer.echo(as_text(result.metrics))
    if json:
        write_scores(json, result, result.notes)
    if report:
        page.write_score_report(report, predictions.resolve().name, result, result.breakdown, result.notes)
        console.print(f"Wrote {report / 'index.html'}.")
