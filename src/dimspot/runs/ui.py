"""MLflow's web interface on the project's store."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection

from dimspot.errors import DimspotError
from dimspot.io.progress import console
from dimspot.runs.store import open_store
from dimspot.runs.tracking import close_abandoned_runs, experiments

HOST = "127.0.0.1"
_RUNS = "#/experiments/{}/runs?workflowType=machine_learning"
"""The UI otherwise opens on its pages for language models."""
_POLL_SECONDS = 0.5


def serve_ui(port: int) -> None:
    """Run MLflow's server on `port` until a signal stops it, and print its links once they work."""
    with open_store(create=False) as store:
        close_abandoned_runs(store)
        pages = {f"The runs of {each.name}": _RUNS.format(each.experiment_id) for each in experiments(store)}
    pages["The registry"] = "#/models"
    if store.uri.startswith(("http:", "https:")):
        console.print(f"The store is a server with its own interface. Open {store.uri.partition('?')[0]}")
        return
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise DimspotError(f"Cannot listen on port {port}: {error.strerror}. Give another --port.") from None
    # By default it starts four workers and a pool of job runners, which take 1.85 GB.
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    artifacts = ["--no-serve-artifacts", "--default-artifact-root", store.artifacts.as_uri()]
    # The address of a database may hold a password, and every user can read a command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options, *artifacts]
    console.print("Starting MLflow. Ctrl-C stops it.")
    with subprocess.Popen(command, env=os.environ | settings) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: server.send_signal(number))
        if _wait_until_it_answers(server, port):
            for title, page in pages.items():
                console.print(f"  {title}: http://{HOST}:{port}/{page}")
    if server.returncode > 0:
        raise DimspotError("MLflow's server failed, as it says above.")


def _wait_until_it_answers(server: "subprocess.Popen[bytes]", port: int) -> bool:
    """False if it ends first."""
    while server.poll() is None:
        # Unlike urllib, this never goes through a proxy.
        with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=_POLL_SECONDS)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == HTTPStatus.OK:
                return True
        time.sleep(_POLL_SECONDS)
    return False
