"""Running DVC, and stopping it in good order when time is up."""

import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from dimspot.errors import DimspotError

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 60
"""For a stage to close its run. Several training processes may take 20 s to do so."""


def dvc(*arguments: str, deadline: float = math.inf) -> bool:
    """Run a command of DVC's. Returns False if it was stopped at `deadline`, a time of `time.monotonic`."""
    # The stages call `dimspot`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    process = subprocess.Popen([sys.executable, "-m", "dvc", *arguments], env=os.environ | {"PATH": path})
    try:
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    finally:
        if late := process.poll() is None:
            _stop_stages(process)
    if process.returncode and not late:
        raise DimspotError(f"`dvc {arguments[0]}` failed, as it says above.")
    return not process.returncode


def _stop_stages(process: "subprocess.Popen[bytes]") -> None:
    """DVC passes no signal on. It ends when its stage fails, with dvc.lock and its cache in order."""
    told: set[psutil.Process] = set()
    end = time.monotonic() + _GRACE_SECONDS
    while process.poll() is None and time.monotonic() < end:
        with suppress(psutil.NoSuchProcess):
            for each in set(psutil.Process(process.pid).children(recursive=True)) - told:
                told.add(each)
                each.terminate()
        time.sleep(_POLL_SECONDS)
    _, running = psutil.wait_procs(list(told), max(end - time.monotonic(), 0))
    for each in running:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.kill()
    process.wait()
