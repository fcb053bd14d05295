"""Making DVC run `promote` again. The registry is outside DVC, which sees only these outputs of the stage."""

from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.runs.provenance import dvc_experiment


def write_receipt() -> None:
    """Write the outputs by which DVC knows that `promote` has decided."""
    # With a server, or in an experiment's copy of the project, the store is elsewhere, yet DVC wants a file.
    if not layout.STORE.exists():
        layout.STORE.touch()
    write_text(layout.RECEIPT, f"experiment {dvc_experiment()}\n" if dvc_experiment() else "decided\n")


def void_experiment_receipt() -> None:
    """An experiment decides nothing, so the next `dvc repro` must not take its `promote` as done.

    DVC hashes a stage's outputs as the stage ends, so only a later stage can call this to any effect.
    """
    if dvc_experiment():
        write_text(layout.RECEIPT, "owed\n")
