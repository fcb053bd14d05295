import signal
import subprocess
import sys

import pytest

SIGNALLED_IN_A_DESTRUCTOR = """
import signal, time
from dimspot.cli import app, main

class Garbage:
    def __del__(self):
        signal.raise_signal({number})

@app.command()
def work():
    Garbage()
    for _ in range(1000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_arrives_in_a_destructor_still_ends_the_command(number):
    program = SIGNALLED_IN_A_DESTRUCTOR.format(number=int(number))
    ended = subprocess.run([sys.executable, "-c", program, "work"], capture_output=True, text=True)
    assert ended.returncode == 128 + number, ended.stderr
