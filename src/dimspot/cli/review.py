"""`dimspot review`."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from dimspot.errors import DimspotError

app = typer.Typer()

USUAL_PORT = 8765


@app.command()
def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder of `dimspot detect`.")],
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {USUAL_PORT}, or any free port if that is taken."),
    ] = None,
    footage: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, help="Where the footage is, if it has moved."
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Whether to open the page. Over SSH it never is.")] = True,
) -> None:
    """Confirm, reject and rename a run's events in the browser, and add the targets that it missed."""
    import webbrowser

    from dimspot.inference.review.api import Api
    from dimspot.inference.review.server import Server

    api = Api(folder.expanduser(), footage)
    try:
        server = Server(api, USUAL_PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise DimspotError(
                f"Port {port} cannot be used ({error.strerror}). Give another --port."
            ) from error
        server = Server(api, 0)
    with server, suppress(KeyboardInterrupt):
        typer.echo(f"Reviewing {folder} at {server.url}")
        typer.echo("Each verdict is saved at once. Press Ctrl-C when you are done.")
        if browser and "SSH_CONNECTION" not in os.environ:
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    typer.echo(f"To train on the verdicts, run: dimspot init PROJECT --data {folder}")
