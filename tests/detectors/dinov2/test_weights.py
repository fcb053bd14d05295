"""Getting DINOv2's weights, with small files in place of the published ones and a hub on this machine."""

import hashlib
import multiprocessing
import socket
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import cloudpickle
import numpy as np
import onnx
import pytest
from onnx import helper
from safetensors.numpy import save

import dimspot
from dimspot.detectors.dinov2 import weights
from dimspot.detectors.dinov2.weights import cache_file, dinov2_weights
from dimspot.detectors.networks.runtime import load_graph, read_info
from dimspot.io.model_info import ModelInfo

QKV = np.arange(3000, dtype=np.float32)
NAME = "dinov2/blocks.0.attn.qkv.bias"
TIMM = save({"blocks.0.attn.qkv.bias": QKV})
_PARTS = zip(("query", "key", "value"), np.split(QKV, 3), strict=True)
FACEBOOK = save({f"encoder.layer.0.attention.attention.{part}.bias": values for part, values in _PARTS})


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Serves `content` and lists the `requests`, to a process that has no weights yet."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            time.sleep(server.delay)
            self.send_response(200 if server.content else 404)
            self.end_headers()
            self.wfile.write(server.content)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.content, server.requests, server.delay = FACEBOOK, [], 0
    Thread(target=server.serve_forever, args=[0.01]).start()
    published = {len(each): hashlib.sha256(each).hexdigest() for each in (FACEBOOK, TIMM)}
    monkeypatch.setattr(weights, "PUBLISHED", published)
    monkeypatch.setattr(weights, "_loaded", {})
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.delenv("DIMSPOT_DINOV2", raising=False)
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def in_a_new_run(folder=None):
    weights._loaded.clear()
    return dinov2_weights(folder)[NAME].tolist()


def written(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def adding(name, initializers=()):
    """An ONNX file that adds the tensor `name` to its input."""
    x, y, other = (helper.make_tensor_value_info(each, 1, QKV.shape) for each in ("x", "y", name))
    node = helper.make_node("Add", ["x", name], ["y"])
    graph = helper.make_graph([node], "sum", [x] if initializers else [x, other], [y], initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])


def test_the_hub_is_asked_once(hub):
    assert in_a_new_run() == in_a_new_run() == QKV.tolist()
    assert hub.requests == [f"/facebook/dinov2-small/resolve/{weights.REVISION}/model.safetensors"]


@pytest.mark.parametrize("content", [FACEBOOK, TIMM], ids=["facebook", "timm"])
@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("a b/model.safetensors", "a b"),
        ("a/snapshots/1f/model.safetensors", "a"),
        ("a/dino.bin", "a/dino.bin"),
    ],
)
def test_a_folder_is_named_once(hub, content, file, named):
    written(file, content)
    dimspot.load("top-hat", dinov2=named)
    Path(file).unlink()
    assert (in_a_new_run(), hub.requests) == (QKV.tolist(), [])


def test_the_environment_names_a_folder(hub, monkeypatch):
    monkeypatch.setenv("DIMSPOT_DINOV2", "mine")
    with pytest.raises(dimspot.DimspotError, match=r"There is no mine.model\.safetensors"):
        in_a_new_run()
    written("mine/model.safetensors", TIMM)
    assert (in_a_new_run(), hub.requests) == (QKV.tolist(), [])


@pytest.mark.parametrize("content", [FACEBOOK[:-1] + b"!", FACEBOOK[:-1], b""], ids=["bit", "short", "none"])
def test_other_content_is_never_used_or_kept(hub, content):
    written("mine/model.safetensors", content)
    with pytest.raises(dimspot.DimspotError, match="safetensors is another model, or damaged"):
        in_a_new_run("mine")
    hub.content = content
    with pytest.raises(dimspot.DimspotError, match="could not be downloaded"):
        in_a_new_run()
    assert not cache_file().exists()
    written(cache_file(), content)
    hub.content = FACEBOOK
    assert (in_a_new_run(), cache_file().read_bytes()) == (QKV.tolist(), FACEBOOK)


@pytest.mark.parametrize("fault", ["refused", "timed out", "HF_HUB_OFFLINE"])
def test_with_no_network_the_message_gives_the_fix(monkeypatch, fault):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if fault == "timed out":
            silent.listen()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.1")
        monkeypatch.setenv("HF_HUB_OFFLINE", str(int(fault == "HF_HUB_OFFLINE")))
        with pytest.raises(dimspot.DimspotError, match=f"{fault}.*--set dinov2=FOLDER"):
            in_a_new_run()


def test_it_runs_where_there_can_be_no_cache():
    written("cache", b"a file in the folder's place")
    assert in_a_new_run() == QKV.tolist()


def test_processes_that_start_together_share_one_download(hub):
    hub.delay = 0.2
    with multiprocessing.get_context("fork").Pool(4) as pool:
        results = pool.map(in_a_new_run, [None] * 4)
    assert (results, len(hub.requests)) == ([QKV.tolist()] * 4, 1)
    assert cache_file().read_bytes() == FACEBOOK


def test_a_graph_is_handed_the_weights_and_pickles_without_them():
    pickled = cloudpickle.dumps(load_graph(adding(NAME).SerializeToString(), "sum", 1))
    weights._loaded.clear()
    assert cloudpickle.loads(pickled)(QKV)[0].tolist() == (2 * QKV).tolist()
    assert QKV.tobytes() not in pickled
    with pytest.raises(dimspot.DimspotError, match="dinov2/other, which DINOv2-small lacks"):
        load_graph(adding("dinov2/other").SerializeToString(), "sum", 1)


def test_metadata_is_read_without_the_weights(hub):
    info = ModelInfo("sum", "masks", ["target"], 0.5)
    written("sum.onnx", info.stored_in(adding(NAME).SerializeToString()))
    assert (read_info(Path("sum.onnx")), hub.requests) == (info, [])


def test_a_model_file_cannot_have_another_file_read():
    model = adding("stored", [onnx.numpy_helper.from_array(QKV, "stored")])
    onnx.save(model, "sum.onnx", save_as_external_data=True, location="other.bin")
    with pytest.raises(dimspot.DimspotError, match="holds its own weights"):
        dimspot.load("sum.onnx", mean=0, std=1)
    written("mine/model.safetensors", TIMM)
    written(
        "model.json", ModelInfo("top-hat", "built-in", ["target"], 5, {"dinov2": "mine"}).to_json().encode()
    )
    with pytest.raises(dimspot.DimspotError, match="no setting 'dinov2'"):
        dimspot.load("model.json")
