"""Making sure that the processes of one training end, and do not wait for each other for ever."""

import os
import signal
import threading
import time
from types import FrameType

import psutil

GRACE_SECONDS = 20.0
"""Closing a run and removing a partial output take about a second."""


def end_with_first_rank() -> None:
    """The ranks that it starts would otherwise wait half an hour for it, if it is killed before they meet."""
    if os.environ.get("LOCAL_RANK", "0") == "0":
        os.environ["DIMSPOT_FIRST_RANK"] = str(os.getpid())
        return

    def watch() -> None:
        while psutil.pid_exists(int(os.environ["DIMSPOT_FIRST_RANK"])):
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
