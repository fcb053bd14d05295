"""A limit on the size of files makes writes fail as a full disk does, and needs no special rights."""

from pathlib import Path

import pytest

from dimspot.io import layout

pytestmark = pytest.mark.slow

LIMITED = ("bash", "-c", 'ulimit -f "$0" && exec "$@"')


def contents():
    files = [*Path("data").rglob("*"), *Path("models").rglob("*")]
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize(
    "command", ["simulate", "extract aerial", "inject aerial", "priors aerial", "train fcnn"]
)
def test_a_stage_that_cannot_write_says_so_and_loses_nothing(tiny, sh, command):
    before = contents()
    output = sh(*LIMITED, 2, "dimspot", *command.split(), fails=True)
    assert "Error: " in output
    assert "Traceback" not in output
    assert contents() == before


def test_a_finished_training_outlives_a_failure_to_save_it(tiny, sh):
    expected = layout.model_file("fcnn").read_bytes()
    Path("models").rename("elsewhere")
    Path("models").touch()
    sh("dimspot", "train", "fcnn", fails=True)
    Path("models").unlink()
    assert "epoch 3" in sh("dimspot", "train", "fcnn").partition("Resuming after epoch 3")[2]
    assert layout.model_file("fcnn").read_bytes() == expected
