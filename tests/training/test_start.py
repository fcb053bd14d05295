"""Starting models, seeds, and what a model records of its training data."""

import pickle
from pathlib import Path

import pytest
import torch

import dimspot
from dimspot.cli import app
from dimspot.datasets.content import join_records
from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.training.data import TrainingData

FROZEN = {"epochs": 1, "steps": 1, "learning_rate": 1e-12}


def weights(folder):
    return torch.load(Path(folder, "weights.pt"), weights_only=True)["state_dict"]


def swap_train_and_val(dataset):
    path = layout.splits(dataset)
    text = path.read_text().replace(",train", ",was").replace(",val", ",train").replace(",was", ",val")
    path.write_text(text)


@pytest.mark.parametrize(
    ("name", "dataset", "file"), [("fcnn", "infrared", "weights.pt"), ("sti", "aerial", "model.onnx")]
)
def test_any_network_takes_the_weights_and_shape_of_its_start(tiny, train_entry, name, dataset, file):
    train_entry("tuned", detector=name, dataset=dataset, start_from=f"models/{name}/{file}", **FROZEN)
    ours, theirs = weights("models/tuned"), weights(f"models/{name}")
    # A bias that no step has moved equals others, and ONNX keeps one of equal tensors.
    for key in (key for key in theirs if key.endswith("weight")):
        torch.testing.assert_close(ours[key], theirs[key], msg=key)
    assert (
        read_info(layout.starting_model("tuned")).trained_on == read_info(layout.model_file(name)).trained_on
    )


@pytest.mark.slow
def test_it_may_start_from_a_registered_model(untrained, train_entry):
    text = layout.PARAMS.read_text()
    layout.PARAMS.write_text(text[: text.index("models:\n")] + "models:\n")
    first = train_entry("first", detector="fcnn", width=0.125, epochs=1, steps=60)
    for stage in ("evaluate", "promote"):
        app([stage], standalone_mode=False)
    tuned = train_entry("tuned", detector="fcnn", start_from="models:/first/1", epochs=1, steps=1)
    assert layout.starting_model("tuned").read_bytes() == first.read_bytes()
    assert read_info(tuned).origin["params"].items() >= {"width": 0.125, "learning_rate": 0.0005}.items()


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("spotter-infrared", r"do not fit fcnn: 0% .* is \(16, 16, 3, 3\) here, and missing there"),
        ("mpcm", "has no weights"),
        ("spotter-infra", "Did you mean 'spotter-infrared'"),
        ("params.yaml", "has no weights to start from"),
    ],
)
def test_a_start_that_is_of_no_use_is_refused(untrained, train_entry, start, message):
    with pytest.raises(DimspotError, match=message):
        train_entry("tuned", detector="fcnn", start_from=start)


def test_a_starting_file_runs_no_code(untrained, train_entry):
    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    Path("start.pt").write_bytes(pickle.dumps(Payload(), protocol=2))
    with pytest.raises(DimspotError, match="no weights to start from"):
        train_entry("tuned", detector="fcnn", start_from="start.pt")
    assert not Path("ran").exists()


def test_classes_keep_the_starting_models_order_in_any_letter_case(untrained):
    data = TrainingData(open_subsets("aerial")["train"], known_classes=["Plane", "DRONE"])
    assert data.classes == ["drone", "bird"]


def test_a_tuned_model_gives_the_names_that_rename_pairs_with_the_labels(untrained, train_entry):
    entry = {"detector": "ssd", "dataset": "aerial", "width": 0.06, "size": 64, "crop": 0} | FROZEN
    assert read_info(train_entry("one", rename={"UAV": "Drone"}, **entry)).classes == ["bird", "UAV"]
    with pytest.raises(DimspotError, match="No prediction has the class 'kite'"):
        train_entry("other", rename={"kite": "balloon"}, **entry)
    assert not layout.training_state("other").exists()


def test_each_seed_gives_the_model_that_it_would_alone(untrained, train_entry):
    entry = {"detector": "fcnn", "width": 0.125, "epochs": 1, "steps": 2}
    train_entry("three", seeds=3, **entry)
    files = layout.model_files("three")
    assert [read_info(file).origin["seed"] for file in files] == [0, 1, 2]
    layout.PARAMS.write_text(layout.PARAMS.read_text().replace("seed: 0", "seed: 2"))
    train_entry("alone", **entry)
    key = "net.recursion.0.weight"
    same = [torch.equal(weights(file.parent)[key], weights("models/alone")[key]) for file in files]
    assert same == [False, False, True]


def test_a_model_records_its_own_its_companions_and_its_starts_frames(tiny, train_entry):
    layout.PARAMS.write_text(
        layout.PARAMS.read_text().replace("space, step: 1", "space, step: 1, train_with: {aerial: 0.5}")
    )
    file = train_entry(
        "tuned", detector="fcnn", dataset="space", start_from="models/fcnn/model.onnx", **FROZEN
    )
    parts = [open_subsets(name)["train"].content() for name in ("space", "aerial", "infrared")]
    assert read_info(file).trained_on == join_records(parts)


def test_nothing_is_chosen_on_frames_that_a_model_trained_on(tiny, train_entry, capsys):
    swap_train_and_val("infrared")
    start = layout.model_file("spotter")
    given = train_entry("given", detector=str(start))
    tuned = train_entry("tuned", detector="spotter", start_from=str(start), epochs=2, steps=1)
    assert {dimspot.load(each).min_score for each in (start, given, tuned)} == {read_info(start).min_score}
    assert list(read_curve(layout.history("tuned"))) == ["epoch", "train_loss"]
    assert capsys.readouterr().err.count("training data covers") == 2


def test_a_shipped_model_keeps_its_cost_and_record(untrained, train_entry):
    stored = read_info(train_entry("shipped", detector="spotter-infrared"))
    own = read_info(SHIPPED["spotter-infrared"])
    assert (stored.parameters, stored.flops, stored.trained_on) == (own.parameters, own.flops, own.trained_on)
    assert own.trained_on
