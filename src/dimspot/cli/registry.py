"""`dimspot models`, `rollback` and `ui`."""

import os
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def models() -> None:
    """List what --model can load: built-in detectors, shipped models, model files and the registry."""
    from dimspot.detectors.catalog import BUILT_IN, SHIPPED
    from dimspot.io import layout
    from dimspot.runs.location import has_registry, project_root

    root = project_root()
    _section("Built-in detectors", [", ".join(name for name in BUILT_IN if name not in SHIPPED)])
    _section("\nShipped models (FLOPs are for one frame of the size that each was trained on)", _shipped())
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


def _shipped() -> Iterator[str]:
    from dimspot.detectors.catalog import SHIPPED
    from dimspot.detectors.networks.runtime import read_info

    for name, file in SHIPPED.items():
        info = read_info(file)
        cost = f"{info.parameters:>9,} parameters {info.flops / 1e9:>6.2f} GFLOPs"
        yield f"{name:<{max(map(len, SHIPPED))}} {cost}  finds {', '.join(info.classes)}"


def _section(title: str, lines: Iterable[str]) -> None:
    typer.echo(title)
    for line in lines:
        typer.echo(f"  {line}")
