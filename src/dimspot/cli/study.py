"""`dimspot study`: the stages of the pipelines under pipelines/."""

from typing import TYPE_CHECKING, Annotated

import typer

from dimspot.cli.pipeline import begin_stage

if TYPE_CHECKING:
    from dimspot.pipeline.studies.papers.settings import Study

app = typer.Typer(help="The stages of the studies under pipelines/.", no_args_is_help=True)

Model = Annotated[str, typer.Argument(help="An entry under `models:` in the study's params.yaml.")]


@app.command()
def roc(experiment: Annotated[str, typer.Argument(help="An entry of the study's params.yaml.")]) -> None:
    """Lay ROC curves by theory over those by simulation."""
    from dimspot.pipeline.studies.roc.stages import run_experiment

    run_experiment(experiment)


@app.command()
def false_alarms() -> None:
    """Measure the false-alarm rate that the statistical detectors give on each background."""
    from dimspot.pipeline.studies.roc.stages import run_false_alarms

    run_false_alarms()


def _study() -> "Study":
    from dimspot.pipeline.studies.papers.settings import Study

    return begin_stage(Study)


@app.command()
def fingerprint() -> None:
    """Check a paper's params.yaml, and hash the code that its stages use."""
    from dimspot.pipeline.stages.fingerprint import run

    run(_study())


@app.command()
def prepare() -> None:
    """Simulate, extract, split and check a paper's data sets."""
    from dimspot.pipeline.studies.papers.data import prepare

    prepare(_study())


@app.command()
def train(model: Model) -> None:
    """Train one of a paper's rivals."""
    from dimspot.pipeline.params import entry
    from dimspot.pipeline.stages.train import run

    study = _study()
    entry(study.models, model)
    run(study.project(model), model)


@app.command()
def evaluate(model: Model) -> None:
    """Score one rival on its tests, and on resamples of their groups."""
    from dimspot.pipeline.studies.papers.evaluation import evaluate

    evaluate(_study(), model)


@app.command()
def count() -> None:
    """Count each rival's FLOPs and parameters at the paper's size."""
    from dimspot.pipeline.studies.papers.costs import count

    count(_study())


@app.command()
def conclude() -> None:
    """Write the tables and figures, and judge each claim."""
    from dimspot.pipeline.studies.papers.conclusion import conclude

    conclude(_study())
