"""Running several `dimspot` commands at once, in processes that end with this one."""

import io
import multiprocessing
import os
import re
import runpy
import signal
import sys
import threading
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from dimspot.io.progress import console

Arguments = tuple[str, ...]


class Commands:
    """The commands that are at work. Leaving its `with` block stops them."""

    def __init__(self) -> None:
        # A fork starts with all that is imported here. Elsewhere than on Linux, forking is not safe.
        self._context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._running: dict[int, tuple[Arguments, BaseProcess]] = {}

    def __len__(self) -> int:
        return len(self._running)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _arguments, process in self._running.values():
            process.terminate()
        while self._running:
            self.wait()

    def start(self, arguments: Arguments) -> None:
        """Start `dimspot ARGUMENTS`. Each line that it shows is headed by its last argument."""
        process = self._context.Process(target=_main, args=[arguments])
        process.start()
        self._running[process.sentinel] = arguments, process

    def wait(self) -> tuple[Arguments, bool]:
        """The arguments of the next command to end, and whether it succeeded."""
        ended: Any = connection.wait(list(self._running))[0]
        arguments, process = self._running.pop(ended)
        process.join()
        return arguments, process.exitcode == 0


def _main(arguments: Arguments) -> None:
    # Ctrl-C reaches the parent too, which sends SIGTERM. A second signal would break off the cleaning up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Several live bars would draw over each other.
    sys.stderr, console.is_interactive = _Headed(arguments[-1]), False
    sys.argv = ["dimspot", *arguments]
    runpy.run_module("dimspot", run_name="__main__")


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


class _Headed(io.TextIOWrapper):
    """Standard error, with a name before each line."""

    def __init__(self, name: str) -> None:
        super().__init__(open(2, "wb", closefd=False), sys.stderr.encoding, "replace", line_buffering=True)  # noqa: SIM115
        self._name = name

    def isatty(self) -> bool:
        return False

    def write(self, text: str) -> int:
        super().write(re.sub(r"(?m)^(?=.)", f"{self._name}: ", text))
        return len(text)
