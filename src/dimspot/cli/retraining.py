"""`dimspot retrain` and `dimspot store`."""

import math
from typing import Annotated

import typer

app = typer.Typer()
store = typer.Typer(help="Share the MLflow store through the DVC remote.", no_args_is_help=True)
app.add_typer(store, name="store")


@app.command()
def retrain(
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE...", help="Change params.yaml first: 'seed=1 models.sti.epochs=8'."
        ),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long. The next run carries on from there.")
    ] = None,
) -> None:
    """Pull from the DVC remote, run the pipeline, push, and compare champions with challengers."""
    from dimspot.pipeline.retraining import run

    typer.echo(run.retrain(" ".join(changes or ()), math.inf if minutes is None else minutes))


@store.command()
def pull() -> None:
    """Take the remote's store. This folder's own is set aside, under .dimspot."""
    from dimspot.errors import DimspotError
    from dimspot.pipeline.retraining import snapshots

    if not snapshots.pull():
        raise DimspotError("The DVC remote holds no store. Run `dimspot store push` where there is one.")


@store.command()
def push() -> None:
    """Make this folder's store the remote's, if it carries on from that."""
    from dimspot.pipeline.retraining import runner, snapshots

    snapshots.push()
    runner.warn_of_another_mlflow()
