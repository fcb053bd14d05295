"""`dimspot init` and `upgrade`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Made if it is missing. No file in it is overwritten.")],
    preset: Annotated[
        Literal["default", "paper", "real", "spotter"],
        typer.Option(help="Sized for a laptop, the papers' sizes, public data, or the shipped models."),
    ] = "default",
    data: Annotated[
        Path | None, typer.Option(help="A folder of your footage with any labels, or one that you reviewed.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="Their format, where the folder holds several.")] = None,
) -> None:
    """Make a project in which `dvc repro` works at once, or add a reviewed folder to one."""
    from dimspot.io.progress import console
    from dimspot.pipeline.project.create import create

    create(folder, preset, data, labels)
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    console.print(f"Ready. Next: {enter}dvc repro")


@app.command()
def upgrade() -> None:
    """Bring this project's dvc.yaml, workflows and pinned versions up to date. Stages of your own stay."""
    from dimspot.io.progress import console
    from dimspot.pipeline.project.create import TEMPLATE
    from dimspot.pipeline.project.upgrade import upgrade
    from dimspot.pipeline.retraining.runner import upgrade_runner_files

    if backup := upgrade(Path.cwd()):
        console.print(
            f"Updated dvc.yaml, and kept the old one as {backup.relative_to(Path.cwd())}. If you had edited "
            "dimspot's stages, make those edits again. Next: dvc repro"
        )
    else:
        console.print("dvc.yaml is up to date.")
    upgrade_runner_files(Path.cwd(), TEMPLATE)
