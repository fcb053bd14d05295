import json
from dataclasses import replace

import numpy as np
import pytest

from dimspot.datasets.checks import validate
from dimspot.datasets.content import Content
from dimspot.datasets.remarks import remarks
from dimspot.datasets.store import Blob, Dataset, Frame, write_contents, write_index
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.images import write_image
from dimspot.pipeline.params import Params
from dimspot.pipeline.stages import extract, inject, split
from dimspot.pipeline.stages import validate as stage

SPLITS = {"a": "train", "b": "val", "c": "test", "d": "test"}


def blob(name, shape=(8, 10)):
    return Blob(name, 0, 1, shape, "uint8", name)


def check(folder, splits=SPLITS, known=("dot",), **changes):
    """Validate four good frames, after changing the last."""
    labels = {"labelled": True, "boxes": [[0, 0, 10, 8]], "classes": ["dot"], "mask": blob("mask")}
    frames = [Frame(f"{name}.png", name, 0, name, blob(name), **labels) for name in SPLITS]
    write_index(folder, [*frames[:-1], replace(frames[-1], **changes)], known)
    write_contents(folder, dict.fromkeys(SPLITS, Content()))
    return validate(Dataset(folder), splits)


@pytest.mark.parametrize(
    ("changes", "name", "others"),
    [
        ({"boxes": [[-1, 0, 2, 2]]}, "boxes inside frames", ""),
        ({"boxes": [[0, 7, 2, 2]]}, "boxes inside frames", ""),
        ({"boxes": [[1, 1, 0, 2]]}, "boxes inside frames", ""),
        ({"boxes": [[1, 1, 2, float("nan")]]}, "boxes inside frames", ""),
        ({"classes": ["cat"]}, "known classes", ""),
        ({"mask": blob("mask", (10, 8))}, "masks that fit", ""),
        ({"group": "new"}, "a split for every frame", ""),
        ({"clip": "a"}, "no leak by group", "a"),
        ({"base": blob("b")}, "no leak by group", "b"),
        ({"pixels": blob("a")._replace(offset=9)}, "no leak by duplicate frame", "a"),
    ],
)
def test_each_fault_fails_its_own_check_and_names_only_its_files(tmp_path, changes, name, others):
    with pytest.raises(DimspotError) as caught:
        check(tmp_path, **changes)
    _, heading, *places = str(caught.value).splitlines()
    assert heading.startswith(f"  - expected {name}.")
    assert sorted(place.strip().partition(".png")[0] for place in places) == [*others, "d"]


def test_a_class_that_a_split_lacks_is_remarked_on(tmp_path):
    said = list(remarks(check(tmp_path, known=["dot", "kite", "unlabelled"], classes=["kite"])))
    assert [sentence.partition(",")[0] for sentence in said] == [
        "The training split has no kite",
        "The validation split has no kite",
    ]


def test_an_empty_split_fails(tmp_path):
    with pytest.raises(DimspotError, match=r"expected no empty split.*\n +val$"):
        check(tmp_path, SPLITS | {"b": "train"})


def test_an_empty_data_set_fails(tmp_path):
    write_index(tmp_path, [], [])
    with pytest.raises(DimspotError, match=r"expected no empty split.*\s+train\s+val\s+test$"):
        validate(Dataset(tmp_path), {})


@pytest.mark.parametrize(("where", "flat", "scored"), [("test", True, 2), ("unused", False, 1)])
def test_a_flat_or_unused_twin_is_no_leak(tmp_path, where, flat, scored):
    result = check(tmp_path, SPLITS | {"d": where}, pixels=blob("a")._replace(offset=9), flat=flat)
    assert result["splits"]["test"] == {"frames": scored, "targets": scored}


def test_the_stages_run_from_files_to_a_repeatable_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(11):
        pixels = np.arange(100).reshape(10, 10) == index % 10
        write_image(tmp_path / "raw" / "images" / f"{index}.png", pixels)
        write_image(tmp_path / "raw" / "masks" / f"{index}.png", pixels)
    params = Params(datasets={"x": {"source": "raw"}})
    for module in (extract, inject, split, stage):
        module.run(params, "x")
    verdict = layout.validated("x").read_text()
    assert sum(size["targets"] for size in json.loads(verdict)["splits"].values()) == 11
    stage.run(params, "x")
    assert layout.validated("x").read_text() == verdict
    rows = layout.splits("x").read_text().splitlines()
    group, where = rows[-1].split(",")
    layout.splits("x").write_text("\n".join([*rows[:-1], f"{group},{'val' if where == 'test' else 'test'}"]))
    with pytest.raises(DimspotError, match=r"(?s)duplicate frame(?=.*images/0\.png)(?=.*images/10\.png)"):
        stage.run(params, "x")
    assert not layout.validated("x").exists()


def test_every_file_is_named_however_many_fail(tmp_path):
    frames = [Frame(f"{n}.png", str(n), 0, "new", blob(str(n))) for n in range(300)]
    write_index(tmp_path, frames, [])
    with pytest.raises(DimspotError) as caught:
        validate(Dataset(tmp_path), SPLITS)
    assert str(caught.value).count(".png") == 300


@pytest.fixture
def borrowing(tmp_path, monkeypatch):
    """Validate `mine`, which trains with `other`, and give the file that `train` depends on."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Dataset, "pixels", lambda *_: np.zeros((8, 10), np.uint8))
    labels = {"labelled": True, "boxes": [[0, 0, 2, 2]], "classes": ["dot"]}

    def run(*changes):
        for name, frames in {
            "mine": [Frame(f"{key}.png", key, 0, key, blob(key), **labels) for key in SPLITS],
            "other": [replace(Frame("e.png", "e", 0, "e", blob("e"), **labels), **each) for each in changes],
        }.items():
            layout.dataset(name).mkdir(parents=True, exist_ok=True)
            write_index(layout.dataset(name), frames, ["dot"])
            write_text(layout.splits(name), "group,split\na,train\nb,val\nc,test\nd,test\ne,train\n")
        datasets = {"mine": {"source": "x", "train_with": {"other": 0.1}}, "other": {"source": "y"}}
        stage.run(Params(datasets=datasets), "mine")
        return layout.validated("mine").read_text()

    return run


def test_train_runs_again_when_borrowed_pixels_labels_or_neighbours_change(borrowing):
    neighbour = {"index": 1, "sampled": False, "pixels": blob("next")}
    cases = [[{}], [{"pixels": blob("f")}], [{"boxes": [[1, 1, 2, 2]]}], [{}, neighbour]]
    assert len({borrowing(*case) for case in cases}) == len(cases)


@pytest.mark.parametrize("changes", [{"pixels": blob("b")}, {"base": blob("c")}])
def test_a_borrowed_frame_may_not_be_one_that_is_scored(borrowing, changes):
    assert "no leak through train_with" in borrowing({"pixels": blob("a")})
    with pytest.raises(
        DimspotError, match=r"no leak through train_with.*\s+data/splits/other.csv: group 'e'$"
    ):
        borrowing(changes)
