"""MLflow's web interface on the project's store."""

import os
import socket
import sys

from dimspot.errors import DimspotError
from dimspot.io.progress import console
from dimspot.runs.store import open_store
from dimspot.runs.tracking import close_abandoned_runs, experiments

HOST = "127.0.0.1"
_RUNS = "#/experiments/{}/runs?workflowType=machine_learning"
"""The UI otherwise opens on its pages for language models."""


def serve_ui(port: int) -> None:
    """Become MLflow's server, which then gets the signals that stop it. A remote store has its own."""
    with open_store(create=False) as store:
        close_abandoned_runs(store)
        pages = {each.name: _RUNS.format(each.experiment_id) for each in experiments(store)}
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
    console.print(f"Starting MLflow at http://{HOST}:{port} (Ctrl-C stops it)")
    for name, page in pages.items():
        console.print(f"  The runs of {name}: http://{HOST}:{port}/{page}")
    command = [sys.executable, "-m", "mlflow", "server", *options, *artifacts]
    os.execve(sys.executable, command, os.environ | settings)
