import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dimspot.cli import app
from dimspot.detectors.catalog import SHIPPED, load
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.runs.registry import rollback


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_addresses(project):
    project.promote(5)
    project.promote(3)
    for address, finds in {"hat/1": 5, "hat/2": 3, "hat/latest": 3, "hat@champion": 5}.items():
        assert len(load(f"models:/{address}").detect(project.image())) == finds
    mistakes = {
        "hats@champion": "Did you mean 'hat'",
        "Hat/1": "Did you mean 'hat'",
        "x' OR '1/1": "no registered model",
        "hat@champ": "Did you mean 'champion'",
        "hat/3": "It has: 1, 2",
        "hat/0": "It has: 1, 2",
        "hat": "Write models:/NAME@champion",
    }
    for address, words in mistakes.items():
        with pytest.raises(DimspotError, match=words):
            load(f"models:/{address}")


def test_loading_leaves_the_programs_environment_as_it_was(project):
    before = dict(os.environ)
    with pytest.raises(DimspotError, match="no registered model"):
        load("models:/hat@champion")
    assert dict(os.environ) == before


def test_loading_runs_none_of_the_stores_code(project):
    project.promote(5)
    next(Path("mlruns").rglob("served.py")).write_text("open('ran', 'w').close()")
    assert project.champion_finds() == 5
    assert not Path("ran").exists()


def test_rollback_walks_back_through_champions_and_stays(project):
    for finds in (3, 5, 4, 8):
        project.promote(finds)
    assert "version 2 again" in command("rollback", "hat")
    assert not layout.RECEIPT.exists()
    decision = project.promote()
    assert (decision["champion"], decision["reason"][:24]) == (False, "Rolled back to version 2")
    assert project.champion_finds() == 5
    assert rollback("hat") == (2, 1)
    with pytest.raises(DimspotError, match="no champion before version 1"):
        rollback("hat")
    assert project.promote(6)["promoted"]
    assert rollback("hat") == (5, 1)


def test_models_says_why_the_champion_won(project, monkeypatch):
    for finds in (3, 8, 5):
        project.promote(finds)
    monkeypatch.chdir("data")
    text = command("models")
    assert "mpcm" in text
    assert f"{read_info(SHIPPED['spotter-space']).parameters:,} parameters" in text
    assert str(Path("../models/hat/model.json")) in text
    assert "models:/hat@champion is version 2" in text
    assert "2   champion. Its target_recall of 0.8 beats version 1's 0.3." in text
    assert "3   refused." in text
    assert "1   former champion." in text
    assert "validation target_recall 0.8" in text
    assert text.count("data d47a") == 3


def test_reading_makes_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Registry" not in command("models")
    for reader in (lambda: load("models:/hat/1"), lambda: rollback("hat"), lambda: command("ui")):
        with pytest.raises(DimspotError, match="no MLflow store"):
            reader()
    assert not list(tmp_path.iterdir())
