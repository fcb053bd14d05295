import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import dimspot  # Switches the libraries' telemetry off before any test imports them.

# Tests run side by side, and OpenMP threads that wait for a busy core slow training tenfold.
os.environ["OMP_NUM_THREADS"] = "1"
# A shell makes its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

LONGEST = (
    "faults/test_signals.py",
    "tests/test_pipeline.py",
    "test_rehearsal.py",
    "released/test_project.py",
)


def pytest_collection_modifyitems(items):
    """The longest files go first, or one worker would still be on them when the other has finished."""
    items.sort(key=lambda item: not item.path.as_posix().endswith(LONGEST))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def dinov2():
    """DINOv2's weights, from the cache or else the hub. Mark a test that takes them as slow."""
    from dimspot.detectors.dinov2.weights import dinov2_weights

    try:
        return dinov2_weights()
    except dimspot.DimspotError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _own_store(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(autouse=True)
def _denormal_numbers():
    """Training switches them off for its whole process, and Hypothesis needs them."""
    yield
    if "torch" in sys.modules:
        sys.modules["torch"].set_flush_denormal(False)


@pytest.fixture(scope="session")
def environment():
    """For a command: this environment's programs first, no store but its own, and a name for git."""
    own = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW_TRACKING")}
    git = {f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    return own | git | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{own['PATH']}"}


@pytest.fixture(scope="session")
def sh(environment):
    """Run a command, which must succeed or, with `fails`, must fail. Gives all that it printed."""

    def run(*command, cwd=None, env=None, fails=False):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            list(map(str, command)), cwd=cwd, env=environment | (env or {}), text=True, **streams
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def serve():
    """Start a command that takes --port, wait until /health answers, and yield its address and process."""

    @contextmanager
    def started(*command, **options):
        port = _free_port()
        url = f"http://127.0.0.1:{port}"
        process = subprocess.Popen([*command, "--port", str(port)], start_new_session=True, **options)
        try:
            for _ in range(2000):  # A served model first installs its environment.
                assert process.poll() is None
                try:
                    urllib.request.urlopen(f"{url}/health").close()
                    break
                except OSError:
                    time.sleep(0.3)
            else:
                pytest.fail(f"{command} did not answer in 10 minutes.")
            yield url, process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return started


SMALL = """
seed: 0
simulate:
  spots: {scene: infrared, clips: 10, frames: 3, width: 64, height: 64, targets: [1, 2], scr: [8, 12]}
datasets:
  spots: {source: data/simulated/spots, step: 1}
inject:
  spots: {kind: points}
split: {}
priors: {}
models:
  fcnn: {detector: fcnn, dataset: spots, width: 0.125, crop: 24, epochs: 2, steps: 40, learning_rate: 0.004}
  mpcm: {detector: mpcm, dataset: spots}
promote:
  fcnn: {metric: iou, floor: 0.02}
"""


@pytest.fixture(scope="session")
def small(sh):
    """Make a project of one tiny data set, a network and a filter, with `changes` to its params."""

    def create(folder, *changes):
        sh("dimspot", "init", folder)
        (folder / "params.yaml").write_text(
            reduce(lambda text, change: text.replace(*change), changes, SMALL)
        )
        return folder

    return create


TINY = """
seed: 0
simulate:
  infrared: {scene: infrared, clips: 10, frames: 3, width: 64, height: 64, targets: [1, 2], scr: [8, 12]}
  aerial: {scene: aerial, clips: 10, frames: 3, width: 96, height: 64, targets: [2, 3], size: [12, 20]}
  space: {scene: space, clips: 10, frames: 3, width: 96, height: 64}
datasets:
  infrared: {source: data/simulated/infrared, step: 1}
  aerial: {source: data/simulated/aerial, step: 1}
  space: {source: data/simulated/space, step: 1}
inject: {}
split: {}
priors: {}
models:
  fcnn: {detector: fcnn, dataset: infrared, width: 0.125, crop: 24, batch_size: 8, epochs: 3, steps: 40}
  sti: &sti
    {detector: sti, dataset: aerial, width: 0.06, size: 96, crop: 64, batch_size: 4, epochs: 2, steps: 30}
  ssd: {<<: *sti, detector: ssd}
  faster-rcnn: {<<: *sti, detector: faster-rcnn}
  debris-fcn:
    {detector: debris-fcn, dataset: space, width: 0.06, crop: 32, batch_size: 8, epochs: 2, steps: 40}
  spotter: {detector: spotter, dataset: infrared, crop: 64, batch_size: 8, epochs: 2, steps: 70}
promote: {}
"""


def _made_once(tmp_path_factory, name, make):
    """A folder that `make` fills as the working directory, once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"), pytest.MonkeyPatch.context() as patch:
        if not (done := Path(f"{folder}.done")).exists():
            folder.mkdir(exist_ok=True)
            patch.chdir(folder)
            patch.delenv("MLFLOW_TRACKING_URI", raising=False)
            make()
            done.touch()
    return folder


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A project with three tiny data sets, in which nothing is trained. Do not change it."""
    from dimspot.cli import app

    def make():
        Path("params.yaml").write_text(TINY)
        for command in ("simulate", "extract", "inject", "split", "priors"):
            app([command], standalone_mode=False)

    return _made_once(tmp_path_factory, "tiny-data", make)


@pytest.fixture(scope="session")
def _tiny_with_store(tmp_path_factory, tiny_data):
    """Making MLflow's tables takes longer than a short training, so tests copy them."""
    from dimspot.runs.store import open_store

    def make():
        shutil.copytree(tiny_data, Path.cwd(), dirs_exist_ok=True)
        with open_store():
            pass

    return _made_once(tmp_path_factory, "tiny-store", make)


@pytest.fixture(scope="session")
def tiny_original(tmp_path_factory, _tiny_with_store):
    """The same project with each network trained for a few seconds. Do not change it."""
    from dimspot.cli import app
    from dimspot.detectors.catalog import NETWORKS

    def make():
        shutil.copytree(_tiny_with_store, Path.cwd(), dirs_exist_ok=True)
        for name in NETWORKS:
            app(["train", name], standalone_mode=False)

    return _made_once(tmp_path_factory, "tiny-trained", make)


@pytest.fixture
def tiny(tiny_original, tmp_path, monkeypatch):
    """A copy of the trained project, as the working directory."""
    monkeypatch.chdir(shutil.copytree(tiny_original, tmp_path / "tiny"))
    return Path.cwd()


@pytest.fixture
def untrained(_tiny_with_store, tmp_path, monkeypatch):
    """A copy of the project in which nothing is trained, as the working directory."""
    monkeypatch.chdir(shutil.copytree(_tiny_with_store, tmp_path / "untrained"))
    return Path.cwd()


@pytest.fixture
def train_entry():
    """Add an entry under `models:` in the working directory's params, train it, and give its model file."""
    from dimspot.io import layout
    from dimspot.pipeline.params import load_params
    from dimspot.pipeline.stages import train

    def run(name, **entry):
        line = f"models:\n  {name}: {json.dumps({'dataset': 'infrared'} | entry)}\n"
        layout.PARAMS.write_text(layout.PARAMS.read_text().replace("models:\n", line))
        train.run(load_params(), name)
        return layout.model_file(name)

    return run
