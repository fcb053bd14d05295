import os
import socket
import subprocess
import sys

import pytest
import torch

from dimspot.datasets.subset import open_subsets
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.training.callbacks import History
from dimspot.training.data import TrainingData
from dimspot.training.fit import make_trainer, topology
from dimspot.training.loading import EpochNumbers, PatchDataModule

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


def slurm_nodes(name):
    job = {"MASTER_PORT": free_port(), "SLURM_NODELIST": "127.0.0.1", "SLURM_JOB_NAME": "train"}
    job |= {"SLURM_NTASKS": 2, "SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_NUM_NODES": 2, "SLURM_LOCALID": 0}
    job |= {"SLURM_NTASKS_PER_NODE": 1}
    tasks = [job | {"SLURM_PROCID": node, "SLURM_NODEID": node} for node in (0, 1)]
    environments = [os.environ | {key: str(value) for key, value in task.items()} for task in tasks]
    return [subprocess.Popen([sys.executable, *TRAIN, name], env=env) for env in environments]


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


def test_a_batch_script_does_not_wait_for_tasks_that_nobody_started(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "8")
    assert topology(2) == (2, 1, False)
