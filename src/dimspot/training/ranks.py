"""The processes of one training: who started them, and that they never wait for each other for ever."""

import os
import signal
import threading
import time
from types import FrameType
from typing import NamedTuple

import psutil
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from dimspot.errors import DimspotError
from dimspot.io.machine import cores

GRACE_SECONDS = 20.0
"""Closing a run and removing a partial output take about a second."""
_FIRST_RANK = "DIMSPOT_FIRST_RANK"


class Launch(NamedTuple):
    """The processes that torchrun or srun has started, of which this is one."""

    per_node: int
    nodes: int
    local_rank: int
    environment: ClusterEnvironment


def find_launch() -> Launch | None:
    """None if this process was started alone, and so has no peers to wait for."""
    env = os.environ
    environment: ClusterEnvironment
    if "TORCHELASTIC_RUN_ID" in env:
        environment = TorchElasticEnvironment()
        nodes = environment.world_size() // int(env["LOCAL_WORLD_SIZE"])
    # A batch script has SLURM_NTASKS too, but only the tasks of an srun step have peers.
    elif int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not _typed_in_a_step():
        environment, nodes = _SrunStep(), int(env["SLURM_STEP_NUM_NODES"])
        if "," in env.get("SLURM_STEP_TASKS_PER_NODE", ""):
            raise DimspotError(
                f"srun put {env['SLURM_STEP_TASKS_PER_NODE']} tasks on its nodes, and training needs equally "
                "many on each. Give it --ntasks-per-node."
            )
    else:
        return None
    return Launch(environment.world_size() // nodes, nodes, environment.local_rank(), environment)


def _typed_in_a_step() -> bool:
    """Whether the step's task is the shell of `srun --pty bash`, whose other tasks run nothing.

    A step that is started from that shell inherits its variables, but not its terminal.
    """
    in_shell = "SLURM_PTY_PORT" in os.environ and os.environ.get("SLURM_TASK_PID") != str(os.getpid())
    return in_shell and psutil.Process().terminal() is not None


class _SrunStep(SLURMEnvironment):
    """Lightning's own is not chosen in a job named `interactive` or `bash`, and describes the whole job.

    A step may take fewer tasks or other nodes than its job has.
    """

    def world_size(self) -> int:
        return int(os.environ["SLURM_STEP_NUM_TASKS"])

    @property
    def main_address(self) -> str:
        if nodes := os.environ.get("SLURM_STEP_NODELIST"):
            os.environ.setdefault("MASTER_ADDR", self.resolve_root_node_address(nodes))
        return super().main_address

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """Both numbers come from the step."""

    @staticmethod
    def _validate_srun_variables() -> None:
        """Lightning would refuse `srun --ntasks 2`."""


def cores_per_rank(per_node: int) -> int:
    """This process's share of the cores. Under srun, it may be bound to that share already."""
    if per_node > 1 and "SLURM_CPUS_PER_TASK" in os.environ and find_launch():
        return min(cores(), int(os.environ["SLURM_CPUS_PER_TASK"]))
    return max(cores() // per_node, 1)


def is_spawned() -> bool:
    """Whether the first rank started this process, after it had chosen the devices."""
    return os.environ.get(_FIRST_RANK, str(os.getpid())) != str(os.getpid()) and "LOCAL_RANK" in os.environ


def end_with_first_rank() -> None:
    """The ranks that it starts would otherwise wait half an hour for it, if it is killed before they meet."""
    if not is_spawned():
        os.environ[_FIRST_RANK] = str(os.getpid())
        return

    def watch() -> None:
        while psutil.pid_exists(int(os.environ[_FIRST_RANK])):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def end_soon_after_sigterm(grace: float = GRACE_SECONDS) -> None:
    """Give the handler `grace` seconds to end the process. Ranks that stop apart can deadlock."""
    if not callable(handler := signal.getsignal(signal.SIGTERM)):
        return

    def bounded(number: int, frame: FrameType | None) -> None:
        timer = threading.Timer(grace, os._exit, [128 + number])
        timer.daemon = True
        timer.start()
        handler(number, frame)

    signal.signal(signal.SIGTERM, bounded)
