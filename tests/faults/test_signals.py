"""The pipeline is killed 30 times, at random moments of every stage, and ends as an unbroken run does."""

import os
import random
import re
import signal
import subprocess
import time
from itertools import cycle

import psutil
from mlflow import MlflowClient

from dimspot.files import file_hash

TWO_PROCESSES = ("epochs: 2, steps: 40", "epochs: 12, steps: 20, devices: 2")
KILLS = 30


class Repro:
    def __init__(self, folder, environment):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(
            ["dvc", "repro"], cwd=folder, env=environment, text=True, start_new_session=True, **streams
        )
        self.output = ""

    def stages(self):
        """Each stage's name, as it starts."""
        for line in self.process.stdout:
            self.output += line
            yield from re.findall(r"Running stage '(.+)'", line)

    def interrupt(self, number):
        """Ctrl-C reaches every process. The others are sent to the stage alone, as by a memory killer."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        stage = next((child for child in children if "python" in child.exe()), None)
        if stage and number == signal.SIGINT:
            os.killpg(self.process.pid, number)
        elif stage:
            stage.send_signal(number)
        return stage is not None

    def finish(self):
        """Reading to the end also proves that no rank is left, since each holds the pipe."""
        try:
            self.output += self.process.communicate(timeout=90)[0]
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            raise
        return self.process.returncode


def results(folder):
    files = [*folder.glob("models/*/*"), *folder.glob("reports/metrics/*"), *folder.glob("data/*/*/*")]
    return {file.relative_to(folder): file_hash(file) for file in files if file.is_file()}


def test_thirty_signals(tmp_path, small, environment):
    unbroken, broken = (small(tmp_path / name, TWO_PROCESSES) for name in ("unbroken", "broken"))
    run = Repro(unbroken, environment)
    names, starts = zip(*((name, time.monotonic()) for name in run.stages()), strict=True)
    seconds = {
        name: end - start
        for name, start, end in zip(names, starts, [*starts[1:], time.monotonic()], strict=True)
    }
    assert run.finish() == 0, run.output

    rng, signals = random.Random(0), cycle([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    # Latest last, and in training late enough to pass the imports.
    moments = {name: sorted(rng.uniform(0.1, 0.7) for _ in range(2)) for name in names}
    moments["train@fcnn"] = sorted(rng.uniform(0.35, 0.7) for _ in range(KILLS + 2 - 2 * len(names)))
    delivered, output = 0, ""
    while True:
        run = Repro(broken, environment)
        for name in run.stages():
            if moments[name]:
                time.sleep(moments[name].pop(0) * seconds[name])
                try:
                    sent = run.interrupt(next(signals))
                except psutil.NoSuchProcess:
                    sent = False
                if sent:
                    delivered += 1
                    assert run.finish() != 0, run.output
                    break
        else:
            assert run.finish() == 0, run.output
            break
        output += run.output

    print(f"{delivered} signals were delivered.")
    assert delivered >= KILLS // 2, "the stages ended before most signals"
    assert "Resuming after epoch" in output + run.output
    assert results(broken) == results(unbroken)
    assert not list(broken.rglob(".partial-*"))
    client = MlflowClient(uri := f"sqlite:///{broken}/mlflow.db", uri)
    statuses = [
        run.info.status for run in client.search_runs([client.get_experiment_by_name("spots").experiment_id])
    ]
    assert "KILLED" in statuses
    assert "RUNNING" not in statuses
    assert len(client.search_model_versions()) == 2
