"""`dimspot study`: the stages of the pipelines under pipelines/."""

from typing import Annotated

import typer

app = typer.Typer(help="The stages of the studies under pipelines/.", no_args_is_help=True)


@app.command()
def roc(experiment: Annotated[str, typer.Argument(help="An entry of the study's params.yaml.")]) -> None:
    """Lay ROC curves by theory over those by simulation."""
    from dimspot.studies.roc.stages import run_experiment

    run_experiment(experiment)


@app.command()
def false_alarms() -> None:
    """Measure the false-alarm rate that the statistical detectors give on each background."""
    from dimspot.studies.roc.stages import run_false_alarms

    run_false_alarms()
