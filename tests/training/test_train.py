from pathlib import Path

import numpy as np
import pytest
import torch
from mlflow import MlflowClient

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.score import evaluate
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import TEMPLATE
from dimspot.pipeline.stages import train
from dimspot.runs.tracking import Run

MODELS = ["fcnn", "sti", "debris-fcn"]


def changed(name, **changes):
    params = load_params()
    return params.model_copy(update={"models": {name: params.models[name].model_copy(update=changes)}})


def history(name):
    return read_curve(layout.model(name) / "history.csv")


def runs(name):
    client = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db")
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiments, f"run_name = '{name}'")


def interrupt(name, params, monkeypatch):
    def stop(*_):
        raise SystemExit(143)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(Run, "log_metrics", lambda run, metrics, step=0: metrics and stop())
        train.run(params, name)
    (state,) = layout.training_state(name).iterdir()
    return state


@pytest.mark.parametrize(
    ("name", "metric"), [("fcnn", "iou"), ("sti", "ap50"), ("faster-rcnn", "ap50"), ("debris-fcn", "iou")]
)
def test_the_exported_model_scores_what_its_best_epoch_did(tiny, name, metric):
    val = open_subsets(load_params().models[name].dataset)["val"]
    best = max(history(name)[f"val_{metric}"])
    assert best > 0
    assert history(name)["train_loss"][-1] < history(name)["train_loss"][0]
    scored = evaluate(dimspot.load(layout.model_file(name)), val, name).metrics[metric]
    assert scored == pytest.approx(best, abs=0.01)


def test_the_run_holds_params_seed_data_hash_and_curves(tiny):
    (run,), origin = runs("fcnn"), read_info(layout.model_file("fcnn")).origin
    assert run.info.status == "FINISHED"
    assert (
        run.data.params.items() >= {"width": "0.125", "seed": "0", "data_hash": origin["data_hash"]}.items()
    )
    assert run.data.metrics["val_iou"] == pytest.approx(history("fcnn")["val_iou"][-1], abs=1e-4)


@pytest.mark.parametrize("name", ["fcnn", "spotter"])
def test_a_given_threshold_goes_into_the_model_file(tiny, name):
    train.run(changed(name, epochs=1, steps=1, min_score=0.321), name)
    assert dimspot.load(layout.model_file(name)).min_score == 0.321


def test_flops_count_every_convolution_over_a_whole_frame(tiny):
    # Eight channels throughout: 5 feature layers, and 4 times the recursion and the reconstruction.
    multiply_adds = 9 * (8 + 4 * 64 + 4 * (64 + 3 * 64 + 8))
    assert read_info(layout.model_file("fcnn")).flops == 2 * multiply_adds * 64 * 64


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, "faster-rcnn", "spotter"])
def test_an_interrupted_training_resumes_to_the_same_bytes(tiny, name, monkeypatch, capsys):
    unbroken = layout.model_file(name).read_bytes()
    interrupt(name, load_params(), monkeypatch)
    train.run(load_params(), name)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert layout.model_file(name).read_bytes() == unbroken
    assert [run.info.status for run in runs(name)] == ["FINISHED", "KILLED", "FINISHED"]
    assert not layout.training_state(name).exists()


def test_other_params_do_not_resume(tiny, monkeypatch, capsys):
    interrupt("fcnn", changed("fcnn", steps=2, learning_rate=0.1), monkeypatch)
    train.run(changed("fcnn", steps=2), "fcnn")
    assert "Resuming" not in capsys.readouterr().err


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("damage", ["cut", "flipped", "payload"])
def test_a_damaged_checkpoint_starts_training_again(tiny, monkeypatch, capsys, damage):
    state = interrupt("fcnn", changed("fcnn", steps=2), monkeypatch)
    data = state.read_bytes()
    state.write_bytes(data[:-99] if damage == "cut" else data[:999] + bytes(99) + data[1098:])
    if damage == "payload":
        torch.save(Payload(), state)
    train.run(changed("fcnn", steps=2), "fcnn")
    assert "is damaged" in capsys.readouterr().err
    assert history("fcnn")["epoch"] == [1, 2, 3]
    assert not Path("ran").exists()


def test_a_diverging_loss_fails_the_run_and_keeps_the_old_model(tiny):
    before = layout.model_file("fcnn").read_bytes()
    with pytest.raises(DimspotError, match="Lower its learning_rate"):
        train.run(changed("fcnn", learning_rate=1e12), "fcnn")
    assert runs("fcnn")[0].info.status == "FAILED"
    assert layout.model_file("fcnn").read_bytes() == before


def test_a_misspelt_setting_is_named(tiny):
    with pytest.raises(DimspotError, match="Did you mean 'dice_weight'"):
        train.run(changed("fcnn", settings={"dice_wieght": 2}), "fcnn")


def test_a_temporal_network_refuses_frames_without_neighbours(tiny):
    from dimspot.cli import app

    layout.PARAMS.write_text(layout.PARAMS.read_text().replace("space, step: 1", "space, step: 2"))
    for stage in ("extract", "inject"):
        app([stage, "space"], standalone_mode=False)
    with pytest.raises(DimspotError, match="neighbours: 1"):
        train.run(load_params(), "debris-fcn")


@pytest.mark.parametrize(("name", "dataset"), [("fcnn", "aerial"), ("sti", "infrared")])
def test_masks_are_learned_from_boxes_and_boxes_from_masks(tiny, name, dataset):
    train.run(changed(name, dataset=dataset, epochs=2, steps=15), name)
    assert history(name)["train_loss"][1] < history(name)["train_loss"][0]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_one_step_of_the_paper_preset(tiny, name):
    """At full width. The batch is cut, and the download left to the test of the pretrained weights."""
    paper = load_params(TEMPLATE / "pipelines/presets/paper.yaml").models[name]
    short = {"epochs": 1, "steps": 1, "batch_size": 2, "pretrained": False}
    train.run(changed(name, **dict(paper) | short), name)
    assert np.isfinite(history(name)["train_loss"]).all()
    assert read_info(layout.model_file(name)).parameters > (200_000 if name == "fcnn" else 20_000_000)


@pytest.mark.parametrize("given", [{}, {"min_score": 77.0}])
def test_a_built_in_detector_gets_a_threshold_unless_it_has_one(tiny, given):
    entry = f"models:\n  filter: {{detector: mpcm, dataset: infrared, settings: {given}}}\n"
    layout.PARAMS.write_text(layout.PARAMS.read_text().replace("models:\n", entry))
    train.run(load_params(), "filter")
    chosen, default = dimspot.load(layout.model_file("filter")), dimspot.load("mpcm")
    if given:
        assert chosen.min_score == 77
    else:
        val = open_subsets("infrared")["val"]
        assert chosen.min_score != default.min_score
        ours, untuned = (evaluate(each, val, "").metrics["target_f1"] for each in (chosen, default))
        assert ours >= untuned
