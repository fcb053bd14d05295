"""The `dimspot` command. Each command imports its library when it runs, so that `--help` answers at once."""

import atexit
import gc
import signal
import sys
import threading
import warnings
from functools import cache

import typer

from dimspot.cli import detect, pipeline, project, registry, retraining, review, score, study, theory
from dimspot.errors import DimspotError
from dimspot.io.machine import reuse_freed_memory

app = typer.Typer(
    help="Find dim, small targets in images and video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (project, detect, review, score, pipeline, registry, retraining):
    app.add_typer(module.app)
app.add_typer(theory.app, name="theory")
app.add_typer(study.app, name="study")


@cache
def _warn(message: str) -> None:
    """Say each warning once, without the place in the code that it came from."""
    typer.echo(f"Warning: {message}", err=True)


def _repeat_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what a signal raises inside a destructor, and the command would then carry on."""
    if number := {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(lost.exc_type):
        threading.Timer(0.05, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    # As an exception, so that partial outputs are removed and runs are closed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _repeat_lost_signal
    reuse_freed_memory()
    # Python would otherwise spend up to a second on collecting what the system is about to free.
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_: _warn(str(message))
    try:
        app()
    except (DimspotError, OSError) as error:
        sys.exit(f"Error: {error}")
