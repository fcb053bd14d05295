"""One command per DVC stage. Each calls `run` in the file of its name under `stages/`."""

import importlib
import subprocess
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dimspot.pipeline.startup import quick_imports

if TYPE_CHECKING:
    from dimspot.pipeline.params import AnyParams

app = typer.Typer()

# Stage: (the block of params.yaml whose entries it works on, or None for the whole project; help).
STAGES = {
    "fingerprint": (None, "Check params.yaml, and hash the code that each stage and each model uses."),
    "simulate": (None, "Write simulated videos and labels to data/simulated."),
    "extract": ("datasets", "Pack footage and labels into a data set."),
    "inject": ("datasets", "Plant targets, with exact masks and boxes, in a data set's frames."),
    "split": ("datasets", "Assign new groups of frames to train, val and test."),
    "validate": ("datasets", "Check a data set and its split with Great Expectations."),
    "priors": ("datasets", "Cluster the training boxes into prior shapes and sizes."),
    "parallel": (None, "Train and evaluate small models side by side, for DVC to take from its cache."),
    "train": ("models", "Train a network, or choose a built-in detector's threshold."),
    "evaluate": ("models", "Score a model on whole frames of the validation and test splits."),
    "promote": (None, "Register the models, and promote those that beat their champion."),
    "report": (None, "Write reports/index.html."),
}


def begin_stage(kind: "type[AnyParams]") -> "AnyParams":
    """Read params.yaml as `kind`, and clear away the partial outputs of stages that were killed."""
    from dimspot.io import layout
    from dimspot.io.files import remove_abandoned
    from dimspot.pipeline.params import read_params

    params = read_params(kind, layout.PARAMS)
    remove_abandoned(layout.output_folders())
    return params


def _add(stage: str, block: str | None, summary: str) -> None:
    def run(names: list[str] | None) -> None:
        from dimspot.pipeline.params import Params, entry

        params = begin_stage(Params)
        entries = getattr(params, block) if block else {}
        names = [name for name in names or entries if entry(entries, name)]
        if stage == "train" and len(names) > 1:
            # DDP starts its other ranks by running the command again, so each model needs its own.
            for name in names:
                if status := subprocess.call([sys.executable, "-m", "dimspot", stage, name]):
                    raise typer.Exit(abs(status))
            return
        with quick_imports():
            module = importlib.import_module(f"dimspot.pipeline.stages.{stage}")
        if block is None:
            module.run(params)
        for name in names:
            module.run(params, name)

    def for_entries(
        names: Annotated[
            list[str] | None, typer.Argument(help="Entries of params.yaml. Default: all.")
        ] = None,
    ) -> None:
        run(names)

    app.command(stage, help=summary)(for_entries if block else lambda: run(None))


for _stage, (_block, _summary) in STAGES.items():
    _add(_stage, _block, _summary)
