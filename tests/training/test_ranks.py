import subprocess
import sys

STUCK = """
import signal, threading
from dimspot.training.ranks import end_soon_after_sigterm

signal.signal(signal.SIGTERM, lambda *_: (print("handled", flush=True), threading.Event().wait()))
end_soon_after_sigterm(1)
signal.raise_signal(signal.SIGTERM)
"""


def test_a_rank_that_is_stuck_while_it_stops_still_ends():
    done = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (143, "handled\n")
