import pytest

from dimspot.detectors.catalog import model_settings
from dimspot.pipeline.commands import Commands
from dimspot.pipeline.stages import parallel


def entry(**keys):
    return model_settings({"detector": "fcnn", "dataset": "any"} | keys)


@pytest.mark.parametrize(
    ("keys", "shares"),
    [
        ({"detector": "mpcm"}, True),
        ({"threads": 2}, True),
        ({}, False),
        ({"threads": 1, "devices": 2}, False),
        ({"threads": 1, "start_from": "models/other/model.onnx"}, False),
    ],
)
def test_only_models_that_come_out_the_same_beside_others_are_taken(keys, shares):
    assert parallel._can_share(entry(**keys)) == shares


@pytest.mark.parametrize(("keys", "slots"), [({"threads": 1}, 3), ({"threads": 2}, 2), ({"cache": 99}, 0)])
def test_no_more_run_at_once_than_the_cores_and_the_memory_hold(monkeypatch, tmp_path, keys, slots):
    monkeypatch.setattr(parallel, "_CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    limit.write_text("max\n")
    memory = parallel.psutil.virtual_memory()._replace(available=16 << 30)
    monkeypatch.setattr(parallel.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(parallel, "cores", lambda: 4)
    assert parallel._slots([entry(**keys)] * 3) == slots
    limit.write_text(f"{3 << 30}\n")
    assert parallel._slots([entry(**keys)] * 3) == min(slots, 1)


def test_a_command_that_fails_says_so_under_its_name(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with Commands() as running:
        running.start(("train", "mine"))
        assert running.wait() == (("train", "mine"), False)
    assert "mine: Error: There is no params.yaml" in capfd.readouterr().err
