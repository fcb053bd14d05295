"""What `init` and `upgrade` leave for a runner."""

import re
import sys
import tarfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from dimspot.io.files import write_json, write_text
from dimspot.pipeline.project.create import TEMPLATE
from dimspot.pipeline.retraining.runner import (
    WORKFLOWS,
    add_runner_files,
    upgrade_runner_files,
    warn_of_another_mlflow,
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    add_runner_files(folder := tmp_path_factory.mktemp("project"), TEMPLATE)
    return folder


def test_the_pins_are_this_environment_without_cuda_and_without_dimspots_name(made):
    pins = (made / "pinned/constraints.txt").read_text().splitlines()[1:]
    assert {f"{name}=={version(name)}" for name in ("mlflow", "dvc", "numpy")} <= set(pins)
    assert [pin for pin in pins if re.match("dimspot|nvidia|cuda|triton", pin) or "+" in pin] == []
    assert (made / "pinned/python-version").read_text() == "{}.{}\n".format(*sys.version_info)
    assert (made / (made / "requirements.txt").read_text().splitlines()[1]).is_file()


def test_a_package_is_pinned_as_the_index_knows_it_and_no_address_is_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, release, installer, origin in (
        ("mlflow", "3.20.1", "conda", {"dir_info": {}, "url": "file:///feedstock/work"}),
        ("opencv_python_headless", "5.0.0", "conda", None),
        ("torch", "2.14.1+cpu", "pip", {"archive_info": {}, "url": "https://ada:s3cr3t@index/torch.whl"}),
        ("timm", "9.dev0", "pip", {"vcs_info": {}, "url": "https://ada:s3cr3t@host/timm"}),
    ):
        write_text(
            (folder := Path(f"site/{name}-1.dist-info")) / "METADATA", f"Name: {name}\nVersion: {release}"
        )
        write_text(folder / "INSTALLER", f"{installer}\n")
        if origin:
            write_json(folder / "direct_url.json", origin)
    monkeypatch.syspath_prepend("site")
    add_runner_files(Path(), TEMPLATE)
    pins = Path("pinned/constraints.txt").read_text()
    assert {"mlflow==3.20.1.*", "opencv-python-headless==5.0.0.*", "torch==2.14.1"} <= set(pins.split())
    assert not re.search("timm|s3cr3t|://", pins)
    warn_of_another_mlflow()
    assert not capsys.readouterr().err


@pytest.mark.parametrize("name", WORKFLOWS)
def test_the_workflows_install_the_pins_and_paste_nothing_into_a_shell(made, name):
    jobs = YAML(typ="safe").load(made / name)["jobs"].values()
    scripts = "\n".join(step.get("run", "") for job in jobs for step in job["steps"]).replace("\\\n", "")
    installs = [line for line in scripts.splitlines() if "pip install" in line]
    assert all("--constraint pinned/constraints.txt" in line for line in installs)
    assert any(line.endswith("pinned/dimspot-*.whl") for line in installs)
    assert not re.search(r"\$\{\{|make |\.ci/", scripts)
    assert "python-version-file: pinned/python-version" in (made / name).read_text()


@pytest.mark.slow
def test_the_wheel_installs_and_makes_the_same_project_again(made, tmp_path, sh):
    (wheel,) = made.glob("pinned/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert (
            "Requires-Dist: mlflow"
            in archive.read(f"dimspot-{version('dimspot')}.dist-info/METADATA").decode()
        )
    sh("uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", tmp_path / "site", wheel)
    sh(tmp_path / "site/bin/dimspot", "init", tmp_path / "new", env={"PYTHONPATH": str(tmp_path / "site")})
    assert (tmp_path / "new/pinned" / wheel.name).read_bytes() == wheel.read_bytes()


def test_upgrade_pins_a_released_project_and_keeps_what_is_the_users(made, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parents[2] / "released/project.tar.xz") as archive:
        archive.extractall(members=[each for each in archive if ".github" in each.name], filter="data")
    old = Path(WORKFLOWS[1]).read_text()
    own = (
        "dimspot-plugin==2\nboto3\n--find-links https://host/dimspot/\ngit+https://host/dimspot/extras.git\n"
    )
    ours = (
        "# For GitHub Actions, give an address",
        "dimspot @ file:///src",
        " Dimspot==0.1",
        "git+https://host/ada/dimspot.git@v0.1  # Our fork.",
        "git+https://host/ada/fork#egg=dimspot",
        "-e ../dimspot/",
        "wheels/dimspot-0.1.0-py3-none-any.whl",
        "https://host/dimspot-0.1.0.tar.gz",
    )
    Path("requirements.txt").write_text("\n".join([*ours, own]))
    upgrade_runner_files(Path(), TEMPLATE)
    assert [Path(name).read_text() for name in WORKFLOWS] == [(made / name).read_text() for name in WORKFLOWS]
    assert Path(f"{WORKFLOWS[1]}.old").read_text() == old

    Path(WORKFLOWS[1]).write_text(edited := Path(WORKFLOWS[1]).read_text().replace("17 3", "0 4"))
    Path("pinned/dimspot-0.0.1-py3-none-any.whl").touch()
    Path("pinned/constraints.txt").write_text("mlflow==3.1.0\n")
    warn_of_another_mlflow()
    upgrade_runner_files(Path(), TEMPLATE)
    warn_of_another_mlflow()
    assert capsys.readouterr().err.count("Warning") == 1
    assert Path(WORKFLOWS[1]).read_text() == edited
    assert Path("requirements.txt").read_text() == (made / "requirements.txt").read_text() + own
