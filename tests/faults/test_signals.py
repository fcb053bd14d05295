"""Up to 30 signals, at random moments of every stage, each stop the run, which still ends as if unbroken."""

import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from dimspot.io.files import file_hash

pytestmark = pytest.mark.slow

TWO_PROCESSES = ("epochs: 2, steps: 40", "epochs: 12, steps: 20, devices: 2")
SIDE_BY_SIDE = ("promote:", "  log: {detector: log, dataset: spots}\npromote:")
KILLS = 30
MID_TRAINING = "epoch 3 "
# The `dimspot` command, which leaves a mark as it returns. A signal after that comes too late to stop it.
COMMAND = f"""#!{sys.executable}
import os, pathlib
from dimspot.cli import main
try:
    main()
finally:
    pathlib.Path(__file__).with_name(str(os.getpid())).touch()
"""


class Repro:
    def __init__(self, folder, environment):
        self.marks = Path(tempfile.mkdtemp(dir=folder.parent))
        (self.marks / "dimspot").write_text(COMMAND)
        (self.marks / "dimspot").chmod(0o755)
        environment = environment | {"PATH": f"{self.marks}{os.pathsep}{environment['PATH']}"}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(
            ["dvc", "repro"], cwd=folder, env=environment, text=True, start_new_session=True, **streams
        )
        self.output = ""

    def events(self):
        """Each stage's name as it starts, and MID_TRAINING. They end when no rank holds the pipe any more."""
        watchdog = threading.Timer(300, os.killpg, (self.process.pid, signal.SIGKILL))
        watchdog.daemon = True
        watchdog.start()
        for line in self.process.stdout:
            self.output += line
            yield from re.findall(rf"(?<=Running stage ').+(?=')|^{MID_TRAINING}", line)
        assert watchdog.is_alive(), f"It hung.\n{self.output}"
        watchdog.cancel()

    def interrupt(self, number):
        """Signal the stage that is at work, and return whether there is one.

        Ctrl-C reaches every process. The others are sent to the stage alone, as by a memory killer.
        """
        sent = False
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children(recursive=True)
            if stage := next(
                (each for each in children if str(self.marks / "dimspot") in each.cmdline()), None
            ):
                # Held still, so that it cannot end between the look and the signal.
                stage.suspend()
                while (status := stage.status()) not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.001)
                sent = status == psutil.STATUS_STOPPED and not (self.marks / str(stage.pid)).exists()
                if sent and number == signal.SIGINT:
                    os.killpg(self.process.pid, number)
                elif sent:
                    stage.send_signal(number)
                stage.resume()
        return sent


def results(folder):
    files = [*folder.glob("models/*/*"), *folder.glob("reports/metrics/*"), *folder.glob("data/*/*/*")]
    return {file.relative_to(folder): file_hash(file) for file in files if file.is_file()}


def test_thirty_signals(tmp_path, small, environment):
    unbroken, broken = (
        small(tmp_path / name, TWO_PROCESSES, SIDE_BY_SIDE) for name in ("unbroken", "broken")
    )
    run = Repro(unbroken, environment)
    names, starts = zip(*((name, time.monotonic()) for name in run.events()), strict=True)
    seconds = {
        name: end - start
        for name, start, end in zip(names, starts, [*starts[1:], time.monotonic()], strict=True)
    }
    assert run.process.wait() == 0, run.output

    rng, signals = random.Random(0), cycle([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    moments = {name: [rng.uniform(0.1, 0.7) for _ in range(2)] for name in names}
    moments[MID_TRAINING] = [rng.uniform(0, 0.1) for _ in range(3)]
    moments["parallel"] += [rng.uniform(0.7, 0.9) for _ in range(3)]  # Its jobs come after its imports.
    moments["train@fcnn"] += [rng.uniform(0.3, 0.9) for _ in range(KILLS - sum(map(len, moments.values())))]
    delivered, output, status = 0, "", 1
    while status:
        run, sent = Repro(broken, environment), False
        for name in run.events():
            if moments.get(name) and not sent:
                time.sleep(moments[name].pop() * seconds[name])
                sent = run.interrupt(number := next(signals))
        status, output = run.process.wait(), output + run.output
        assert bool(status) == sent, f"{number!r}\n{run.output}"
        delivered += bool(status)

    print(f"{delivered} signals stopped the pipeline.")
    assert delivered >= KILLS // 2, "the stages ended before most signals"
    assert "Resuming after epoch" in output
    assert results(broken) == results(unbroken)
    assert not list(broken.rglob(".partial-*"))
    client = MlflowClient(uri := f"sqlite:///{broken}/mlflow.db", uri)
    statuses = [
        run.info.status for run in client.search_runs([client.get_experiment_by_name("spots").experiment_id])
    ]
    assert "KILLED" in statuses
    assert "RUNNING" not in statuses
    assert len(client.search_model_versions()) == 3
