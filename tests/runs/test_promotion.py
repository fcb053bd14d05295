import shutil
from pathlib import Path

import pytest

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.runs import registry
from dimspot.runs.store import open_store


def versions(name="hat"):
    with open_store() as store:
        return registry.versions(store, name)


def stored_file(number):
    return next(Path("mlruns").glob(f"*/{versions()[number].run_id}/artifacts/model/artifacts/model.json"))


def test_only_a_better_model_becomes_champion(project):
    assert project.promote(5) | {"best": None} == {
        "version": 1,
        "metric": "target_recall",
        "value": 0.5,
        "champion_value": None,
        "promoted": True,
        "champion": True,
        "reason": "Its target_recall of 0.5 stands alone: there was no champion.",
        "best": None,
    }
    worse = project.promote(3)
    assert (worse["version"], worse["champion_value"], worse["champion"]) == (2, 0.5, False)
    assert project.champion_finds() == 5
    assert project.promote(8)["promoted"]
    assert project.champion_finds() == 8
    assert [(v.tags["decision"], v.tags["value"]) for v in versions().values()] == [
        ("promoted", "0.5"),
        ("refused", "0.3"),
        ("promoted", "0.8"),
    ]
    assert versions()[3].tags["reason"] == "Its target_recall of 0.8 beats version 1's 0.5."


def test_the_same_model_registers_once_and_changes_nothing(project):
    first = project.promote(5)
    before = file_hash(layout.STORE)
    again = project.promote()
    assert (again["version"], again["promoted"], again["champion"]) == (1, False, True)
    assert again["reason"] == first["reason"]
    assert file_hash(layout.STORE) == before


def test_the_champion_is_scored_on_todays_data(project):
    project.promote(10, metric="target_f1")
    project.write_data(labelled=4)
    decision = project.promote(5, metric="Target_F1")
    assert decision["promoted"]
    assert decision["champion_value"] == pytest.approx(2 * 4 / (4 + 10), abs=1e-4)


def test_an_unchanged_model_is_not_scored_again(project, capsys):
    project.train(4, "other")
    project.promote(5)
    assert "promote other" in capsys.readouterr().err
    project.promote(6)
    scored = [line.split()[1] for line in capsys.readouterr().err.splitlines() if line.startswith("promote")]
    assert [name for name in scored if name[0].isalpha()] == ["hat"]


def test_an_undefined_metric_is_refused(project, capsys):
    project.write_data(labelled=0)
    decision = project.promote(5)
    assert (decision["value"], decision["champion"]) == (None, False)
    assert "not promoted. Its target_recall is not defined" in capsys.readouterr().err
    with pytest.raises(DimspotError, match="No version was promoted"):
        project.champion_finds()


def test_other_classes_are_refused_until_the_rule_names_the_champion(project):
    project.promote(5)
    refused = project.promote(9, classes=["bird"])
    assert not refused["promoted"]
    assert "classes are spot, and this model's are bird" in refused["reason"]
    assert project.promote(9, classes=["bird"], replaces=1)["promoted"]


@pytest.mark.parametrize(
    ("damage", "words"), [(Path.unlink, "has lost"), (lambda f: f.write_text("{"), "changed")]
)
def test_a_champion_that_cannot_be_loaded_is_not_replaced(project, damage, words):
    project.promote(5)
    damage(stored_file(1))
    decision = project.promote(9)
    assert not decision["promoted"]
    assert words in decision["reason"]
    assert "/" not in decision["reason"]
    project.promote(5)
    assert project.champion_finds() == 5


def test_an_experiment_logs_but_neither_registers_nor_promotes(project, monkeypatch):
    project.promote(5)
    monkeypatch.setenv("DVC_EXP_NAME", "sweep-1")
    decision = project.promote(9)
    assert (decision["version"], decision["value"], decision["promoted"]) == (None, 0.9, False)
    assert "`dvc repro` would" in decision["reason"]
    assert list(versions()) == [1]
    with open_store() as store:
        (run,) = store.client.search_runs(["1"], "tags.`dvc.experiment` = 'sweep-1'")
    assert run.data.metrics["validation_target_recall"] == 0.9


def test_a_new_store_gets_the_run_back_from_the_stages_files(project):
    project.train(5)
    (layout.model("hat") / "history.csv").write_text("epoch,train_loss\n0,2.5\n1,1.5\n")
    layout.metrics("hat").parent.mkdir(parents=True)
    layout.metrics("hat").write_text('{"pd": 0.25, "parameters": 7}')
    project.promote()
    with open_store() as store:
        run = store.client.get_run(versions()[1].run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["data_hash"] == "d47a"
    assert {"train_loss": 1.5, "test_pd": 0.25, "parameters": 7}.items() <= run.data.metrics.items()


def test_a_champion_outlives_its_run(project):
    project.promote(5)
    with open_store() as store:
        store.client.delete_run(versions()[1].run_id)
    project.write_data(labelled=8)
    assert project.promote(4)["champion_value"] == 5 / 8


def test_a_moved_project_keeps_its_champion(project, tmp_path, monkeypatch):
    project.promote(5)
    monkeypatch.chdir(shutil.move(Path.cwd(), tmp_path / "élan #2 (copy)?"))
    assert project.champion_finds() == 5
    assert project.promote(6)["champion_value"] == 0.5
