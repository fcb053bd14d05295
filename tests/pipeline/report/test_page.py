import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest

from dimspot.datasets.store import Frame, Shard, write_index
from dimspot.errors import DimspotError
from dimspot.evaluation.tables import read_curve, write_curve
from dimspot.io import layout
from dimspot.io.files import file_hash, write_json
from dimspot.io.model_info import ModelInfo
from dimspot.pipeline.params import Params
from dimspot.pipeline.stages import evaluate, report
from dimspot.runs.store import open_store
from dimspot.runs.tracking import find_run

THRESHOLDS = {"keen": 10, "blind": 1e9}
PARAMS = Params.model_validate(
    {
        "datasets": {"sky": {"source": "raw"}},
        "models": {name: {"detector": "top-hat", "dataset": "sky"} for name in THRESHOLDS},
    }
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Two evaluated models. Only `keen` reaches the one bright target of each frame."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        folder, rng = layout.dataset("sky"), np.random.default_rng(0)
        folder.mkdir(parents=True)
        frames = []
        with Shard(folder, "all") as shard:
            for group in "abc":
                pixels = rng.normal(80, 2, (48, 64)).astype(np.uint8)
                pixels[20:23, 30:33] = 200
                labels = {"labelled": True, "boxes": [[30, 20, 3, 3]], "classes": ["dot"]}
                frames.append(Frame(group, group, 0, group, shard.put(pixels), **labels))
        write_index(folder, frames, ["dot"])
        layout.splits("sky").parent.mkdir()
        layout.splits("sky").write_text("group,split\na,train\nb,test\nc,test\n")
        for name, threshold in THRESHOLDS.items():
            layout.model(name).mkdir(parents=True)
            info = ModelInfo("top-hat", "built-in", ["dot"], threshold)
            (layout.model(name) / "model.json").write_text(info.to_json())
            (layout.model(name) / "history.csv").write_text("epoch,train_loss,val_iou\n")
            evaluate.run(PARAMS, name)
        yield


def outputs():
    return {path: path.read_bytes() for path in Path("reports").rglob("*") if path.is_file()}


def page():
    report.run(PARAMS)
    return layout.REPORT.read_text(encoding="utf-8")


def test_evaluate_writes_flat_metrics_and_logs_them_with_the_latency(project):
    metrics = json.loads(layout.metrics("keen").read_text())
    assert (metrics["frames"], metrics["target_f1"], metrics["iou"]) == (2, 1, 1)
    assert json.loads(layout.metrics("blind").read_text())["target_f1"] == 0
    assert None not in metrics.values()
    with open_store() as store:
        run = find_run(store, "keen", file_hash(layout.model_file("keen")))
        files = {file.path for file in store.client.list_artifacts(run.info.run_id, "evaluation")}
    assert run.data.metrics["test_target_f1"] == 1
    assert run.data.metrics["latency_ms"] > 0
    assert {"evaluation/roc.png", "evaluation/misses.png", "evaluation/pd_by_scr.csv"} <= files


def test_a_second_run_writes_the_same_bytes(project):
    page()
    first = outputs()
    evaluate.run(PARAMS, "keen")
    page()
    assert outputs() == first


def test_the_page_marks_the_best_shows_only_params_models_and_keeps_text_as_text(project):
    name = r"=<b>$\frac$ 鳥"
    path = layout.evaluation("blind") / "pr.csv"
    write_curve(path, {"class": [name, name, "x", "x"], "recall": [0, 1] * 2, "precision": [1, 0] * 2})
    assert path.read_text(encoding="utf-8").splitlines()[1].startswith("'=")
    assert read_curve(path)["class"][0] == name
    (layout.model("keen") / "history.csv").write_text("epoch,train_loss,val_iou\n1,0.9,\n2,0.5,0.6\n")
    decision = dict.fromkeys(("value", "champion_value", "version"))
    decision |= {"promoted": False, "champion": False, "metric": "ap", "reason": "<script>"}
    layout.PROMOTION.write_text(json.dumps({"keen": decision, "retired": decision}))
    write_json(layout.validated("sky"), {"warning": "<i>.png looks alike"})
    html = page()
    assert '<p class="warning">&lt;i&gt;.png looks alike' in html
    assert re.search(r'<th>keen</th>\s*<td class="best">1.000', html)
    assert re.search(r"<th>blind</th>\s*<td>0.000", html)
    assert "&lt;script&gt;" in html
    assert "retired" not in html
    assert re.findall(r'alt="Loss of (\w+)"', html) == ["keen"]
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html))
    plot = re.search(r'base64,([^"]*)" alt="Boxes at IoU 0.5"', html)[1]
    assert r">blind: =&lt;b&gt;$\frac$ 鳥 (AP 0.50)<" in base64.b64decode(plot).decode()


def test_a_model_that_was_not_evaluated_is_named(project):
    params = PARAMS.model_copy(update={"models": {"new": PARAMS.models["keen"]}})
    with pytest.raises(DimspotError, match="dvc repro evaluate@new"):
        report.run(params)
