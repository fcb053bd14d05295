"""`dimspot models`, `rollback` and `ui`."""

import os
from collections.abc import Iterable
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def models() -> None:
    """List what --model can load: built-in detectors, model files and the registry."""
    from dimspot.detectors.catalog import BUILT_IN
    from dimspot.io import layout
    from dimspot.runs.location import has_registry, project_root

    root = project_root()
    _section("Built-in detectors", [", ".join(BUILT_IN)])
    if files := sorted(root.glob(f"{layout.model('[!.]*')}/model.*")):
        _section("\nModel files", map(os.path.relpath, files))
    # Outside a project, MLflow's slow import is spared.
    if has_registry(root):
        from dimspot.runs.listing import registry_lines

        _section("\nRegistry", registry_lines())


@app.command()
def rollback(name: Annotated[str, typer.Argument(help="A registered model.")]) -> None:
    """Restore the previous champion. The present one is not promoted again."""
    from dimspot.runs import registry

    barred, restored = registry.rollback(name)
    typer.echo(f"The champion of {name} is version {restored} again. Version {barred} will not be promoted.")


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI for this project's runs and registry, to this machine only."""
    from dimspot.runs.ui import serve_ui

    serve_ui(port)


def _section(title: str, lines: Iterable[str]) -> None:
    typer.echo(title)
    for line in lines:
        typer.echo(f"  {line}")
