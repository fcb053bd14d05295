import re
from pathlib import Path

import pytest

from dimspot import DimspotError
from dimspot.detectors.catalog import NETWORKS, SHIPPED, model_settings
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.pipeline.fingerprints import PACKAGE, sources
from dimspot.pipeline.params import load_params
from dimspot.pipeline.stages import fingerprint
from dimspot.pipeline.stages.fingerprint import model_files, stage_files

ROOT = Path(__file__).parents[2]
PARAMS = """
datasets:
  night: {source: raw/night}
  day: {source: raw/day}
models:
  mine: {detector: "mynet:Tiny", dataset: night}
  packaged: {detector: "lab.nets.unet:UNet", dataset: night}
  tuned: {detector: spotter, dataset: night, start_from: base.onnx}
  fresh: {detector: spotter, dataset: night, seeds: 2}
  mpcm: {detector: mpcm, dataset: day}
"""
FILES = {
    "params.yaml": PARAMS,
    "mynet.py": "import torch\nimport blocks\nraise SystemExit('Hashing a file must not run it.')",
    "blocks.py": "",
    "notes.py": "",
    "site/lab/__init__.py": "",
    "site/lab/layers.py": "",
    "site/lab/plots.py": "",
    "site/lab/nets/__init__.py": "",
    "site/lab/nets/parts.py": "",
    "site/lab/nets/unet.py": "from . import parts\nfrom ..layers import Block",
    "base.onnx": "",
    "raw/night/a.png": "",
    "raw/day/a.png": "",
}


@pytest.mark.parametrize(
    ("stage", "used", "spared"),
    [
        ("simulate", ["simulate/stars.py", "simulate/settings.py", "io/video.py"], ["datasets/store.py"]),
        ("extract", ["io/labels/coco.py", "io/fits.py", "datasets/settings.py"], ["simulate/stars.py"]),
        (
            "train",
            ["training/fit.py", "training/settings.py"],
            ["pipeline/report/curves.py", "runs/tracking.py", "inference/run.py"],
        ),
        (
            "evaluate",
            ["evaluation/metrics/box.py", "runs/rules.py"],
            ["training/fit.py", "pipeline/report/page.html", "runs/tracking.py"],
        ),
        (
            "promote",
            ["runs/tracking.py", "evaluation/metrics/box.py", "detectors/spotter/detector.py"],
            ["training/fit.py"],
        ),
        ("report", ["pipeline/report/page.html"], ["training/fit.py"]),
    ],
)
def test_a_stage_depends_on_the_code_that_it_uses_and_no_more(stage, used, spared):
    files = set(stage_files(stage))
    assert all((PACKAGE / name).is_file() for name in spared)
    assert files >= {PACKAGE / name for name in used}
    assert not files & {PACKAGE / name for name in spared}


def test_a_package_does_not_bring_its_submodules():
    files = sources("dimspot.pixels")
    assert PACKAGE / "pixels/__init__.py" in files
    assert PACKAGE / "pixels/motion.py" not in files


@pytest.mark.parametrize(
    ("file", "retrained"),
    [
        ("detectors/papers/fcnn.py", {"fcnn"}),
        ("detectors/spotter/loss.py", {"spotter", "tuned"}),
        ("detectors/spotter/detector.py", {"spotter", "tuned", *SHIPPED}),
        ("detectors/statistical/cfar.py", {"cfar"}),
        ("detectors/filters/rank.py", {"mpcm"}),
        ("detectors/spotter/shipped/spotter-aerial.onnx", {"spotter-aerial", "tuned"}),
        ("datasets/augment.py", {*NETWORKS, "tuned"}),
    ],
)
def test_a_file_of_a_family_retrains_only_the_models_that_use_it(file, retrained):
    entries = {name: {"detector": name} for name in (*NETWORKS, *SHIPPED, "mpcm", "cfar")}
    entries["tuned"] = {"detector": "spotter", "start_from": "spotter-aerial"}
    used = {name: model_files(model_settings(entry | {"dataset": "any"})) for name, entry in entries.items()}
    assert {name for name, files in used.items() if PACKAGE / file in files} == retrained
    if file.startswith("detectors"):
        assert PACKAGE / file not in stage_files("train") + stage_files("evaluate")


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    """Runs the stage in a project with classes of its own, and gives what it wrote."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write_text(Path(name), text)
    monkeypatch.syspath_prepend(tmp_path / "site")

    def run():
        fingerprint.run(load_params())
        files = (file for file in layout.FINGERPRINTS.rglob("*") if file.is_file())
        return {file.relative_to(layout.FINGERPRINTS).as_posix(): file.read_text() for file in files}

    return run


def test_an_edit_changes_the_hash_of_what_uses_it_alone(hashes):
    edits = {
        "mynet.py": {"models/mine"},
        "blocks.py": {"models/mine"},
        "notes.py": set(),
        "site/lab/nets/parts.py": {"models/packaged"},
        "site/lab/layers.py": {"models/packaged"},
        "site/lab/plots.py": set(),
        "base.onnx": {"models/tuned"},
        "raw/night-clips.csv": {"datasets/night"},
        "params.yaml": {"evaluate"},
    }
    before = hashes()
    for name, changed in edits.items():
        write_text(Path(name), FILES.get(name, "") + "\npromote: {fresh: {metric: iou}}\n")
        after = hashes()
        assert {key for key in after if after[key] != before[key]} == changed, name
        before = after


def test_an_old_dvc_yaml_cannot_name_a_users_class(hashes):
    write_text(layout.PIPELINE, "deps: [.dimspot/code/detectors/x]")
    with pytest.raises(DimspotError, match=r"mynet:Tiny.*dimspot upgrade"):
        hashes()


@pytest.mark.parametrize(
    "pipeline", sorted(ROOT.glob("pipelines/*/dvc.yaml")), ids=lambda path: path.parent.name
)
def test_the_code_that_a_study_watches_exists(pipeline):
    watched = re.findall(r"\.\./\.\./(src[\w/.]+)", pipeline.read_text())
    assert watched
    assert [path for path in watched if not (ROOT / path).exists()] == []
