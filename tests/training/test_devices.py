"""No GPU is needed: torch is told that the driver lists some, which is all that it asks before using one."""

import os

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import NETWORKS
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.training import devices, probe
from dimspot.training.data import TrainingData
from dimspot.training.devices import choose_device
from dimspot.training.fit import make_trainer
from dimspot.training.loading import PatchDataModule
from dimspot.training.ranks import Launch

pytestmark = pytest.mark.skipif(
    not torch.version.cuda or torch.cuda.device_count() > 0, reason="needs torch for CUDA, and no real GPU"
)
TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpus(monkeypatch):
    """List a GPU for each failure, where "" is one that works. With None, it is really tried."""

    def install(*failures):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(failures)))))
        monkeypatch.setattr(torch.cuda, "_raw_device_count_nvml", lambda: 8)
        if None not in failures:
            monkeypatch.setattr(devices, "_failures", lambda names: [failures[int(n[-1])] for n in names])

    return install


@pytest.mark.slow
def test_a_listed_gpu_that_cannot_run_costs_one_line_and_not_the_training(
    gpus, untrained, train_entry, capsys
):
    gpus(None)
    assert torch.cuda.is_available()
    assert train_entry("brief", detector="fcnn", epochs=1, steps=2, seeds=2).is_file()
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "cuda" in line]
    assert line.startswith("Training on the processor, because cuda:0 cannot run: ")
    assert "driver" in line


def test_the_trial_passes_where_torch_works():
    assert probe.failure("cpu") == ""


def test_working_gpus_are_used_in_silence_unless_the_processor_is_asked_for(gpus, capsys):
    gpus("", "")
    assert (choose_device("auto"), torch.cuda.device_count()) == ("cuda", 2)
    assert (choose_device("cpu"), torch.cuda.is_available()) == ("cpu", False)
    assert not capsys.readouterr().err


def test_an_old_card_beside_good_ones_is_left_out(gpus, monkeypatch, capsys):
    gpus("", TOO_OLD, "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3,4")
    assert choose_device("cuda") == "cuda"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "5,4"
    assert capsys.readouterr().err == f"Training without cuda:1, which cannot run: {TOO_OLD}\n"


@pytest.mark.parametrize(
    ("failures", "arguments", "message"),
    [
        ([], ["cuda"], "finds no such GPU"),
        ([""], ["mps"], "finds no such GPU"),
        ([TOO_OLD], ["cuda"], "no kernel image"),
        (["", TOO_OLD], ["auto", None, Launch(2, 1, 1, None)], "cuda:1 cannot run"),
        ([""], ["auto", None, Launch(2, 1, 1, None)], "--gpus-per-node"),
        ([""], ["auto", 2], "need a GPU each"),
        ([], ["mps", 2], "one process only"),
    ],
)
def test_what_cannot_be_had_is_an_error(gpus, failures, arguments, message):
    gpus(*failures)
    with pytest.raises(DimspotError, match=message):
        choose_device(*arguments)


def test_apples_gpu_is_used_only_when_asked_for(gpus, monkeypatch):
    gpus()
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_failures", lambda names: [""])
    assert [choose_device(asked) for asked in ("mps", "auto")] == ["mps", "cpu"]


def test_the_projects_device_holds_unless_the_entry_has_its_own(gpus, untrained, train_entry):
    gpus()
    layout.PARAMS.write_text(layout.PARAMS.read_text() + "device: cuda\n")
    with pytest.raises(DimspotError, match="finds no such GPU"):
        train_entry("plain", detector="fcnn")
    assert make_trainer(load_params().models["plain"].model_copy(update={"device": "cpu"}), "cuda")


class NoDoubles(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        tensors = [each for each in tree_leaves([args, result]) if isinstance(each, torch.Tensor)]
        assert not any(each.dtype == torch.float64 and each.ndim for each in tensors), function
        return result


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_no_network_needs_the_float64_that_apples_gpus_lack(tiny_data, monkeypatch, name):
    monkeypatch.chdir(tiny_data)
    settings = load_params().models[name].model_copy(update={"epochs": 1, "steps": 1, "precision": "float32"})
    splits = open_subsets(settings.dataset)
    task, trainer = (
        settings.make_task(TrainingData(splits["train"], splits["val"]), 0),
        make_trainer(settings),
    )
    trainer.limit_val_batches = 1
    with NoDoubles():
        trainer.fit(task, PatchDataModule(task))
    assert trainer.global_step == 1
