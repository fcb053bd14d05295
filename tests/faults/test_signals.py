"""The pipeline is killed 30 times, at random moments of every stage, and ends as an unbroken run does."""

import os
import random
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress
from itertools import cycle

import psutil
from mlflow import MlflowClient

from dimspot.io.files import file_hash

TWO_PROCESSES = ("epochs: 2, steps: 40", "epochs: 12, steps: 20, devices: 2")
KILLS = 30
MID_TRAINING = "epoch 3 "


class Repro:
    def __init__(self, folder, environment):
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
        """Ctrl-C reaches every process. The others are sent to the stage alone, as by a memory killer."""
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            for stage in psutil.Process(self.process.pid).children(recursive=True):
                if "python" in stage.exe():
                    os.killpg(self.process.pid, number) if number == signal.SIGINT else stage.send_signal(
                        number
                    )
                    return True
        return False


def results(folder):
    files = [*folder.glob("models/*/*"), *folder.glob("reports/metrics/*"), *folder.glob("data/*/*/*")]
    return {file.relative_to(folder): file_hash(file) for file in files if file.is_file()}


def test_thirty_signals(tmp_path, small, environment):
    unbroken, broken = (small(tmp_path / name, TWO_PROCESSES) for name in ("unbroken", "broken"))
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
    moments["train@fcnn"] += [rng.uniform(0.3, 0.9) for _ in range(KILLS - sum(map(len, moments.values())))]
    delivered, output, status = 0, "", 1
    while status:
        run, sent = Repro(broken, environment), False
        for name in run.events():
            if moments[name]:
                time.sleep(moments[name].pop() * seconds[name])
                # One that comes as a stage ends can be too late to stop it.
                sent |= run.interrupt(next(signals))
        status, output = run.process.wait(), output + run.output
        assert sent or not status, run.output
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
    assert len(client.search_model_versions()) == 2
