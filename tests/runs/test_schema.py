"""Stores that another version of MLflow wrote."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from alembic import command
from mlflow.store.db import utils
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import create_engine

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.runs.location import sqlite_uri
from dimspot.runs.store import open_store

MLFLOW_3_1 = "bda7b8c39065"


def sql(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def write_older_store(database, source):
    """With the tables that MLflow's own migrations made at the time, and the rows of `source`."""
    with (engine := create_engine(sqlite_uri(database))).begin() as connection:
        Base.metadata.create_all(connection)
        config = utils._get_alembic_config(sqlite_uri(database))
        config.attributes["connection"] = connection
        command.upgrade(config, MLFLOW_3_1)
    engine.dispose()
    with closing(sqlite3.connect(database)) as old, old:
        old.execute("ATTACH ? AS source", [str(source)])
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        for (table,) in old.execute(tables).fetchall():
            columns = ", ".join(f'"{row[1]}"' for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM source.{table}")


@pytest.mark.slow
def test_an_older_store_is_backed_up_and_migrated_with_its_champions(project, tmp_path, forked, monkeypatch):
    project.promote(7)
    source = layout.STORE.absolute()
    os.chdir(shutil.copytree(".", tmp_path / "older", ignore=shutil.ignore_patterns("mlflow.db")))
    write_older_store(layout.STORE.absolute(), source)
    before = dump(layout.STORE)

    def fail_half_way(config, _):
        config.attributes["connection"].exec_driver_sql("DROP TABLE registered_model_aliases")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", fail_half_way)
        with pytest.raises(DimspotError, match="which is unchanged"):
            project.champion_finds()
    assert dump(layout.STORE) == before

    assert forked([project.champion_finds] * 2) == [0, 0]
    assert dump(f"mlflow.db.{MLFLOW_3_1}.backup") == before
    assert project.champion_finds() == 7
    assert not project.promote(4)["promoted"]


@pytest.mark.parametrize(
    ("header", "of_a_model", "wanted"),
    [
        (3_121_002, "3.1.0", "==3.121.2"),
        (0, "3.120.1", "==3.120.1"),
        (3_001_000, "3.1.0", f">{mlflow.__version__}"),
    ],
)
def test_a_newer_store_names_the_version_to_install_and_stays_as_it_is(project, header, of_a_model, wanted):
    sql(layout.STORE, f"UPDATE alembic_version SET version_num = 'later'; PRAGMA user_version = {header}")
    (folder := Path("mlruns/spots/run/artifacts/model")).mkdir(parents=True)
    (folder / "MLmodel").write_text(f"flavors: {{}}\nmlflow_version: {of_a_model}\n")
    before = layout.STORE.read_bytes()
    with pytest.raises(DimspotError, match=f"pip install 'mlflow{wanted}'"), open_store():
        pass
    assert layout.STORE.read_bytes() == before


def test_a_store_tells_an_older_mlflow_which_one_made_it(project, monkeypatch):
    made_by = mlflow.__version__
    sql(layout.STORE, "UPDATE alembic_version SET version_num = 'later'")
    monkeypatch.setattr(mlflow, "__version__", "3.0.0")
    with pytest.raises(DimspotError, match=f"'mlflow=={made_by}'"), open_store():
        pass
