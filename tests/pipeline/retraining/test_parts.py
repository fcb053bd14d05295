import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dimspot import DimspotError
from dimspot.datasets.split import adopt_splits, read_splits
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import create
from dimspot.pipeline.retraining import snapshots
from dimspot.pipeline.retraining.overrides import override
from dimspot.pipeline.retraining.summary import summary
from dimspot.runs.decisions import Decision
from dimspot.runs.store import open_store


@pytest.fixture
def project(tmp_path, monkeypatch):
    create(tmp_path, "default", None)
    monkeypatch.chdir(tmp_path)


def test_overrides_keep_the_comments(project):
    override("seed=3  models.sti.learning_rate=1e-4\n'models.mpcm.settings.sizes=[3, 5]'")
    params = load_params()
    assert (params.seed, params.models["sti"].learning_rate) == (3, 1e-4)
    assert params.models["mpcm"].settings == {"sizes": [3, 5]}
    assert "# The default project" in Path("params.yaml").read_text()


@pytest.mark.parametrize(
    "changes", ["seed=1 models.sti.epoch=2", "seed", "seed.x=1", "seed=[", "seed='", "seed=$(id)"]
)
def test_a_wrong_override_changes_nothing(project, changes):
    before = Path("params.yaml").read_bytes()
    with pytest.raises(DimspotError, match="overrides"):
        override(changes)
    assert Path("params.yaml").read_bytes() == before


def test_class_names_stay_text_in_the_summary():
    reason = "<img src=x> | [a](b) **c** __f__ `d`\n# e"
    decision = Decision(2, "ap50", None, 0.5, promoted=False, champion=False, reason=reason)
    page = MarkdownIt().enable("table").render(summary({"sti": decision}))
    assert re.findall("<td.*?>(.*)</td>", page)[2:] == [
        "0.5",
        "none",
        "version 2 not promoted",
        "&lt;img src=x&gt; | [a](b) **c** __f__ `d` # e",
    ]


def test_splits_of_an_unmerged_run_are_adopted_and_move_nothing(tmp_path, capsys):
    (tmp_path / "theirs.csv").write_text("group,split\na,val\nb,train\nc,train\n")
    (tmp_path / "ours.csv").write_text("split;group\ntest;a\nval;c\n")
    adopt_splits(tmp_path / "theirs.csv", tmp_path / "ours.csv")
    assert read_splits(tmp_path / "ours.csv") == {"a": "test", "b": "train", "c": "val"}
    assert "ours.csv scores c, which" in capsys.readouterr().err


@pytest.mark.slow
def test_a_store_that_was_made_anew_does_not_replace_the_remotes(project, tmp_path, sh):
    sh("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    with open_store() as store:
        store.client.create_experiment("precious")
    snapshots.push()
    layout.STORE.unlink()
    # In a process of its own, as MLflow keeps its connections to the deleted file.
    sh(sys.executable, "-c", "from dimspot.runs.store import open_store\nwith open_store(): pass")
    with pytest.raises(DimspotError, match="would lose its champions"):
        snapshots.push()
    Path("mlflow.db-journal").write_text("of the store that is set aside")
    snapshots.pull()
    assert not Path("mlflow.db-journal").exists()
    with closing(sqlite3.connect(layout.STORE)) as pulled:
        assert ("precious",) in pulled.execute("SELECT name FROM experiments").fetchall()
