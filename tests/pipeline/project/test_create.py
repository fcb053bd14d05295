import shutil
from pathlib import Path

import pytest

from dimspot import DimspotError
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import TEMPLATE, create


@pytest.mark.parametrize(
    "path", ["params.yaml", "pipelines/presets/paper.yaml", "pipelines/presets/real.yaml"]
)
def test_each_preset_is_valid_and_promotes_its_networks(path):
    assert load_params(TEMPLATE / path).promote.keys() >= {"fcnn", "sti", "debris-fcn"}


@pytest.mark.parametrize(("scene", "classes"), [("infrared", "target"), ("aerial", "bird, drone")])
def test_init_says_what_it_found_and_writes_params_for_it(tiny_data, tmp_path, capsys, scene, classes):
    data = shutil.copytree(tiny_data / "data/simulated" / scene, tmp_path / "data/raw/Night 3")
    create(tmp_path, "default", data)
    params = load_params(tmp_path / "params.yaml")
    assert (
        f"10 videos; csv labels{' with masks' * (scene == 'infrared')} of {classes}"
        in capsys.readouterr().err
    )
    assert params.datasets["Night-3"].source == Path("data/raw/Night 3")
    assert {model.dataset for model in params.models.values()} == {"Night-3"}
    assert not params.inject


def test_unlabelled_footage_gets_planted_targets(tiny_data, tmp_path):
    unwanted = shutil.ignore_patterns("*.csv", "masks")
    create(
        tmp_path / "new",
        "default",
        shutil.copytree(tiny_data / "data/simulated/space", tmp_path / "sky", ignore=unwanted),
    )
    assert load_params(tmp_path / "new/params.yaml").inject["sky"].kind == "points"


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("seed: 7")
    create(tmp_path, "default", None)
    with pytest.raises(DimspotError, match="would be lost"):
        create(tmp_path, "paper", None)
    assert (tmp_path / "params.yaml").read_text() == "seed: 7"


def test_git_ignores_the_store_and_the_footage_beside_a_users_own_rules(tiny_data, tmp_path, sh):
    (tmp_path / ".gitignore").write_bytes(b"notes\r\n*.log")
    data = shutil.copytree(tiny_data / "data/simulated/aerial", tmp_path / "night [2]")
    create(tmp_path, "default", data)
    ignored = ["a.log", "mlflow.db", "mlruns", "data/raw/clip.mp4", "night [2]/clip0000.mp4"]
    assert sh("git", "check-ignore", "params.yaml", *ignored, cwd=tmp_path).splitlines() == ignored
    first = (tmp_path / ".gitignore").read_bytes()
    create(tmp_path, "default", None)
    assert (tmp_path / ".gitignore").read_bytes() == first
    assert first.startswith(b"notes\r\n*.log\n")


def test_the_real_preset_names_the_data_that_it_lacks(tmp_path):
    with pytest.raises(DimspotError, match="infrared/sirst"):
        create(tmp_path / "new", "real", shutil.copytree(TEMPLATE / "pipelines/presets", tmp_path / "other"))
    assert not (tmp_path / "new").exists()


def test_data_that_several_entries_need_is_named_once(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(DimspotError) as refusal:
        create(tmp_path / "new", "spotter", tmp_path / "empty")
    assert [str(refusal.value).count(name) for name in ("video/aerial", "tycho2")] == [1, 1]


def test_a_preset_does_without_data_that_is_only_borrowed(tmp_path):
    preset = load_params(TEMPLATE / "pipelines/presets/spotter.yaml")
    needed = {model.dataset for model in preset.models.values()}
    for name in needed:
        (tmp_path / preset.datasets[name].source).mkdir(parents=True, exist_ok=True)
    (tmp_path / "data/raw/space/tycho2.csv.gz").touch()
    create(tmp_path / "new", "spotter", tmp_path / "data/raw")
    datasets = load_params(tmp_path / "new/params.yaml").datasets
    assert needed <= datasets.keys()
    assert all(each.source.is_dir() or "simulated" in each.source.parts for each in datasets.values())
