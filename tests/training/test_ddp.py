import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import torch

from dimspot.datasets.subset import open_subsets
from dimspot.errors import DimspotError
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.training.callbacks import History
from dimspot.training.data import TrainingData
from dimspot.training.fit import make_trainer
from dimspot.training.loading import EpochNumbers, PatchDataModule
from dimspot.training.ranks import find_launch
from dimspot.training.settings import NetworkSettings

TRAIN = ["-m", "dimspot", "train"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def own_processes(name):
    entry = f"detector: {name},"
    layout.PARAMS.write_text(layout.PARAMS.read_text().replace(entry, f"{entry} devices: 2,"))
    return [subprocess.Popen([sys.executable, *TRAIN, name])]


def torchrun_nodes(name):
    options = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options]
    return [subprocess.Popen([*command, f"--node-rank={node}", *TRAIN, name]) for node in (0, 1)]


# `salloc --nodes 3 --ntasks 6`, and in it `srun --nodes 2 --ntasks 2` on the job's later nodes.
JOB = {"SLURM_JOB_NAME": "interactive", "SLURM_NODELIST": "127.0.0.[2,1]", "SLURM_NNODES": "3"}
JOB |= {"SLURM_NTASKS": "6"}
STEP = JOB | {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NODELIST": "127.0.0.1"}
STEP |= {"SLURM_LOCALID": "0", "SLURM_STEP_TASKS_PER_NODE": "1(x2)"}


def slurm_nodes(name):
    step = os.environ | STEP | {"MASTER_PORT": str(free_port())}
    tasks = [step | {"SLURM_PROCID": node, "SLURM_NODEID": node} for node in "01"]
    return [subprocess.Popen([sys.executable, *TRAIN, name], env=env) for env in tasks]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launch", "name"), [(own_processes, "sti"), (torchrun_nodes, "spotter"), (slurm_nodes, "debris-fcn")]
)
def test_two_processes_train_and_validate_as_one_does_on_their_weights(tiny, monkeypatch, launch, name):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    params, single = load_params(), layout.model_file(name).read_bytes()
    splits_file = layout.splits(params.models[name].dataset)
    splits_file.write_text(splits_file.read_text().replace(",val", ",train", 1))
    processes = launch(name)
    try:
        assert [process.wait(300) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.terminate()
    assert layout.model_file(name).read_bytes() != single

    settings = params.models[name]
    splits = open_subsets(settings.dataset)
    task = settings.make_task(TrainingData(splits["train"], splits["val"]), params.seed)
    assert len(splits["val"]) % 2, "an odd count makes the ranks repeat a frame"
    task.load_state_dict(torch.load(layout.model(name) / "weights.pt", weights_only=True)["state_dict"])
    trainer, validated = make_trainer(settings), History()
    trainer.callbacks.append(validated)
    trainer.validate(task, PatchDataModule(task), verbose=False)
    metrics = validated.metrics
    history = read_curve(layout.model(name) / "history.csv")
    assert metrics[task.metric] == pytest.approx(max(history[task.metric]), rel=1e-4)
    assert metrics[task.metric] > 0


@pytest.mark.slow
def test_two_processes_train_several_seeds(untrained, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    text = layout.PARAMS.read_text().replace("epochs: 3, steps: 40", "epochs: 1, steps: 2, seeds: 2")
    layout.PARAMS.write_text(text)
    (process,) = own_processes("fcnn")
    assert process.wait(300) == 0
    assert len({file.read_bytes() for file in layout.model_files("fcnn")}) == 2


def test_ranks_share_out_the_patches_that_one_process_would_see():
    samplers = [EpochNumbers(6, 0, 1), EpochNumbers(3, 0, 2), EpochNumbers(3, 1, 2)]
    for sampler in samplers:
        sampler.set_epoch(2)
    assert list(samplers[0]) == sorted([*samplers[1], *samplers[2]]) == list(range(12, 18))


def set_variables(monkeypatch, variables):
    for key, value in variables.items():
        monkeypatch.setenv(key, value)


@pytest.mark.parametrize("job", ["interactive", "bash", "train"])
def test_a_task_of_srun_knows_its_rank_whatever_the_job_is_called(monkeypatch, job):
    set_variables(monkeypatch, STEP | {"SLURM_JOB_NAME": job, "SLURM_PROCID": "1", "SLURM_NODEID": "1"})
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Or pytest would be left with a rank's handler.
    trainer = make_trainer(NetworkSettings(detector="any", dataset="any"))
    assert (trainer.global_rank, trainer.world_size, trainer.is_global_zero) == (1, 2, False)


@pytest.mark.parametrize("job", ["interactive", "train"])
def test_a_plain_command_in_an_allocation_waits_for_no_other_task(monkeypatch, job):
    set_variables(monkeypatch, JOB | {"SLURM_JOB_NAME": job, "SLURM_PROCID": "0"})
    assert make_trainer(NetworkSettings(detector="any", dataset="any")).world_size == 1


@pytest.mark.parametrize(("terminal", "peers"), [("/dev/pts/0", False), (None, True)])
def test_the_shell_of_srun_pty_has_no_peers_but_a_step_started_from_it_has(monkeypatch, terminal, peers):
    set_variables(monkeypatch, STEP | {"SLURM_PTY_PORT": "40000", "SLURM_TASK_PID": str(os.getppid())})
    monkeypatch.setattr(psutil.Process, "terminal", lambda _: terminal)
    assert bool(find_launch()) == peers


def test_tasks_that_are_spread_unevenly_are_refused(monkeypatch):
    set_variables(monkeypatch, STEP | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_TASKS_PER_NODE": "3,1"})
    with pytest.raises(DimspotError, match="--ntasks-per-node"):
        find_launch()
