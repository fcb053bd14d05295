"""`evaluate` and `promote` together: on which frames, under which class names, and against whom."""

import json
import shutil
from pathlib import Path

import pytest

from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash, write_text
from dimspot.io.model_info import ModelInfo
from dimspot.pipeline.candidates import Candidate
from dimspot.runs import registry
from dimspot.runs.decisions import read_best
from dimspot.runs.store import open_store
from dimspot.runs.tracking import HASH_TAG
from dimspot.training.settings import ModelSettings


def test_a_model_that_finds_nothing_is_neither_champion_nor_best(project):
    decision = project.promote(0, metric="target_f1")
    assert (decision["champion"], decision["reason"]) == (
        False,
        "It finds no target in the validation split.",
    )
    assert read_best() == {}


def test_the_best_model_is_named_with_its_lead(project):
    project.train(5, "fair")
    project.train(8, "good")
    project.promote(2, "poor")
    best = read_best()["spots"]
    assert (best.model, best.value, best.runner_up, best.runner_up_value) == ("good", 0.8, "fair", 0.5)
    assert best.reason == (
        "good is the best model of spots on validation: its Recall of 0.8 beats fair's 0.5 by 0.3."
    )


@pytest.mark.parametrize("rule", [{"metric": "target_precision"}, {}], ids=["another", "the default"])
def test_models_whose_rules_differ_are_ranked_by_f1(project, rule):
    project.write_data(labelled=4)
    project.train(3, "careful")
    project.params["promote"]["careful"] = rule
    project.promote(10, "eager")
    best = read_best()["spots"]
    assert (best.model, best.metric, best.value) == ("careful", "target_f1", pytest.approx(6 / 7, abs=1e-4))


ALL_BIRDS = """
import dimspot
from dimspot.detector import Prediction

class AllBirds(dimspot.Detector):
    classes, min_score = ("bird", "drone"), 8

    def _predict(self, window, missing):
        found = dimspot.load("top-hat", min_score=8).detect(window[0])
        return Prediction(dimspot.Detections.from_boxes(found.boxes, "bird", found.scores))
"""


def test_a_filter_is_not_ranked_first_for_never_naming_a_class(project):
    """One model finds all ten targets and names half of them wrongly. The filter finds seven."""
    project.write_data(names=("bird", "drone"))
    Path("all_birds.py").write_text(ALL_BIRDS)
    project.train(10, "namer", entry={"detector": "all_birds:AllBirds"})
    info = ModelInfo("all_birds:AllBirds", "built-in", ["bird", "drone"], 8)
    write_text(layout.model_file("namer"), info.to_json())
    project.promote(7, classes=["target"])
    best = read_best()["spots"]
    assert (best.model, best.value, best.runner_up_value) == ("namer", 1, 0.7)
    assert "That is without classes" in best.reason
    assert project.decision("namer")["value"] == 0.5
    assert project.evaluate().notes == [
        "hat is scored without classes, so its hits need not name the right one."
    ]


def test_validation_is_scored_once(project, capsys):
    project.train(5)
    assert project.evaluate().seeds[0].validation["target_recall"] == 0.5
    assert "evaluate hat" in capsys.readouterr().err
    assert project.promote()["value"] == 0.5
    assert "promote hat" not in capsys.readouterr().err


class TestWhatAModelTrainedOn:
    """On clip a, a model that finds n spots has a recall of n / 10. On clip b, it has n / 4."""

    @pytest.fixture(autouse=True)
    def _two_clips(self, project):
        project.write_data(clips={"a": 10, "b": 4})

    def test_it_is_left_out_for_both_champion_and_challenger(self, project):
        assert project.promote(2, saw="b")["value"] == 2 / 10
        decision = project.promote(3)
        assert (decision["value"], decision["champion_value"]) == (3 / 10, 2 / 10)

    def test_with_nothing_in_common_the_champion_stays_until_the_rule_names_it(self, project):
        project.promote(2, saw="b")
        decision = project.promote(3, saw="a")
        assert not decision["promoted"]
        assert "nothing is left to compare on" in decision["reason"]
        assert project.promote(3, saw="a", replaces=1)["promoted"]

    def test_evaluate_leaves_it_out_and_says_so(self, project):
        project.train(3, saw="az")
        results = project.evaluate()
        assert results.seeds[0].validation["target_recall"] == 3 / 4
        assert results.seeds[0].test == {"frames": 0, "targets": 0}
        assert results.notes[0] == "1 of the 2 validation frames are left out, because hat trained on them."
        assert results.notes[1].startswith("hat has no test score")

    def test_the_best_model_is_chosen_without_it(self, project):
        project.train(10, "all-seeing", saw="ab")
        project.train(2, "poor", saw="b")
        project.promote(3, "good")
        best = read_best()["spots"]
        assert (best.model, best.value, best.frames) == ("good", 0.3, 1)
        assert best.reason.endswith("Left out for having trained on these frames: all-seeing.")
        assert "nothing is left" in project.decision("all-seeing")["reason"]


@pytest.mark.parametrize(
    ("classes", "entry"),
    [(["SPOT"], {}), (["dot"], {"rename": {"Dot": "spot"}}), (["dot"], {"ignore_classes": True})],
)
def test_a_champion_with_another_name_for_the_class_is_still_compared(project, classes, entry):
    project.promote(5)
    decision = project.promote(8, classes=classes, entry=entry)
    assert (decision["promoted"], decision["value"], decision["champion_value"]) == (True, 0.8, 0.5)


def test_the_best_seed_on_validation_is_the_one_registered(project):
    # Seed 2 is the best on the test clip, which has ten targets.
    project.write_data(clips={"a": 6})
    project.train(2, metric="target_f1")
    folders = {seed: layout.model("hat") / layout.SEED_FOLDER.format(seed) for seed in (1, 2)}
    for seed, finds in {1: 6, 2: 10}.items():
        write_text(folders[seed] / "model.json", project.model_text(finds, seed=seed))
    with pytest.raises(DimspotError, match="dimspot evaluate hat"):
        project.promote()
    results = project.evaluate()
    assert results.chosen == 1
    assert [each.test["target_recall"] for each in results.seeds.values()] == [0.2, 0.6, 1]
    assert json.loads(layout.metrics("hat").read_text())["target_recall"] == 0.6
    assert project.promote()["value"] == 1
    with open_store() as store:
        (version,) = registry.versions(store, "hat").values()
        run = store.client.get_run(version.run_id).data
        files = [file.path for file in store.client.list_artifacts(version.run_id, "evaluation")]
    assert version.tags[HASH_TAG] == file_hash(folders[1] / "model.json")
    assert (run.metrics["validation_target_f1"], run.metrics["test_target_recall"]) == (1, 0.6)
    assert run.metrics["latency_ms"] > 0
    assert "evaluation/roc.png" in files


@pytest.mark.parametrize(("finds", "promoted"), [(2, False), (10, True)])
def test_a_tuned_model_is_compared_with_its_start(project, monkeypatch, finds, promoted):
    """The start stands at its best threshold, at which it finds all ten spots."""
    monkeypatch.setattr(layout, "starting_model", lambda name: layout.model(name) / "start.json")
    project.train(1)
    shutil.copy(layout.model_file("hat"), layout.starting_model("hat"))
    decision = project.promote(finds)
    assert decision["promoted"] is promoted
    assert promoted or decision["reason"] == (
        "Training made it worse: its target_recall of 0.2 loses to its starting model's 1."
    )


def test_a_file_with_no_record_has_that_of_the_shipped_model_that_it_started_from():
    info = ModelInfo(
        "spotter", "spots", ["target"], 0.5, origin={"params": {"start_from": "spotter-infrared"}}
    )
    tuned = Candidate("", Path(), info, ModelSettings(detector="spotter", dataset="any"))
    assert tuned.trained_on
    assert tuned.trained_on == read_info(SHIPPED["spotter-infrared"]).trained_on
