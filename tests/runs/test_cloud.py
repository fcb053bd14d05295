"""A real tracking server whose files lie in a real S3 server, and passing faults of both."""

import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.pipeline.stages import train
from dimspot.runs import registry, retry
from dimspot.runs.artifacts import ArtifactError, Artifacts
from dimspot.runs.listing import registry_lines
from dimspot.runs.store import open_store


class Gateway(BaseHTTPRequestHandler):
    """Passes requests on. Each (words, kind) of `faults` spoils one request whose line has the words."""

    protocol_version = "HTTP/1.1"  # Otherwise each upload to S3 waits a second for leave to begin.

    def forward(self):
        fault = next((each for each in self.server.faults if each[0] in self.requestline), ("", None))
        if fault[1]:
            self.server.faults.remove(fault)
        # Only an empty file comes in chunks.
        length = len(b"0\r\n\r\n") if "Transfer-Encoding" in self.headers else self.headers["Content-Length"]
        body = self.rfile.read(int(length or 0))
        if fault[1] != "busy":
            upstream = HTTPConnection("127.0.0.1", self.server.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            content = answer.read()
        if fault[1] in ("busy", "answer lost"):
            return self.send_error(503)
        self.send_response_only(answer.status)
        for header in answer.getheaders():
            self.send_header(*header)
        self.send_header("Connection", "close")
        self.end_headers()
        return self.wfile.write(content[: len(content) // 2] if fault[1] == "cut" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextmanager
def gateway(port, faults):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.upstream, server.faults = port, faults
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def faults():
    return []


@pytest.fixture
def bucket(project, faults, monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with gateway(server.get_host_and_port()[1], faults) as url:
        login = {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "none"))
        os.environ.update(login | files, MLFLOW_S3_ENDPOINT_URL=url, AWS_EC2_METADATA_DISABLED="true")
        os.environ.update(AWS_MAX_ATTEMPTS="1", MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR="0")
        os.environ.update(MLFLOW_HTTP_REQUEST_BACKOFF_JITTER="0", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
        monkeypatch.setattr(retry, "PAUSES", (0, 0))
        (bucket := boto3.resource("s3", endpoint_url=url).Bucket(f"runs-{url.rpartition(':')[2]}")).create()
        yield bucket
    server.stop()


@pytest.fixture(params=["proxied", "direct"])
def server(request, bucket, faults, serve, tmp_path):
    database, root = shutil.move(layout.STORE, tmp_path / "server.db"), f"s3://{bucket.name}/mlflow"
    options = {
        "proxied": [f"--artifacts-destination={root}"],
        "direct": ["--no-serve-artifacts", f"--default-artifact-root={root}"],
    }[request.param]
    command = ["mlflow", "server", "--workers=1", f"--backend-store-uri=sqlite:///{database}", *options]
    with serve(*command, cwd=tmp_path) as (url, _), gateway(int(url.rpartition(":")[2]), faults) as front:
        os.environ["MLFLOW_TRACKING_URI"] = front
        yield request.param


@pytest.mark.slow
def test_train_promote_load_and_rollback_through_passing_faults(project, server, bucket, faults, monkeypatch):
    project.train(3, entry={"settings": {"min_score": json.loads(project.model_text(3))["min_score"]}})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "boto3", None)
        if server == "direct":
            with pytest.raises(DimspotError, match=r"extra 's3'\. Run `pip install boto3`"):
                train.run(load_params(), "hat")
        else:
            train.run(load_params(), "hat")
    faults += [("runs/create", "busy"), ("runs/log-inputs", "answer lost")]
    train.run(load_params(), "hat")
    project.evaluate()
    # The first two are the taking and the giving up of the registry's lock.
    faults += [(f"registered-models/{action}", "answer lost") for action in ("create", "delete")]
    faults += [
        ("model-versions/create", "answer lost"),
        ("/model/MLmodel", "busy"),
        ("/artifacts/model.json", "cut"),
    ]
    assert project.promote()["promoted"]
    assert project.champion_finds() == 3
    assert not faults
    stored = {each.key.partition("/artifacts/")[2] for each in bucket.objects.all()}
    assert {"model/artifacts/model.json", "evaluation/roc.csv"} <= stored

    # For as long as the champion's file cannot be read, nothing is decided.
    with open_store() as store:
        faults += [
            (f"{registry.champion(store, 'hat').run_id}/artifacts/model/artifacts/model", "busy")
        ] * 999
    with pytest.raises(DimspotError, match="try again") as caught:
        project.promote(6)
    assert "lost" not in str(caught.value)
    assert project.decision()["version"] == 1
    assert "  2   undecided. " in registry_lines()
    del faults[2:]
    assert project.promote()["promoted"]
    assert project.champion_finds() == 6

    faults[:] = [("runs/get", "busy")] * 99
    with pytest.raises(DimspotError, match="Check that the server is up"):
        list(registry_lines())
    faults.clear()

    assert registry.rollback("hat") == (2, 1)
    assert project.champion_finds() == 3
    bucket.objects.delete()
    with pytest.raises(DimspotError, match="has lost its"):
        project.champion_finds()


@pytest.mark.parametrize(
    ("address", "module", "advice"),
    [
        ("s3://bucket/runs", "boto3", "extra 's3'. Run `pip install boto3`"),
        ("gs://bucket/runs", "google.cloud", "extra 'gs'. Run `pip install google-cloud-storage`"),
        ("wasbs://runs@account.blob.core.windows.net/x", "azure.storage.blob", "extra 'azure'"),
    ],
)
def test_a_missing_cloud_library_names_its_extra(monkeypatch, address, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ArtifactError, match=advice):
        Artifacts(address, "").check()


def test_a_missing_database_driver_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql+psycopg2://ada:s3cr3t@127.0.0.1:1/runs")
    with pytest.raises(DimspotError, match="pip install psycopg2-binary") as caught, open_store():
        pass
    assert "s3cr3t" not in str(caught.value)
