import re
from pathlib import Path

import pytest

from dimspot import DimspotError
from dimspot.datasets.settings import DatasetSettings, PriorSettings, SplitSettings
from dimspot.detectors.networks.settings import OwnSettings
from dimspot.pipeline.params import Params, load_params
from dimspot.runs.settings import PromotionRule

CLEAN = """datasets:
  mine: {source: data/raw/mine}
models:
  a: {detector: fcnn, dataset: mine, learning_rate: 0.001}
"""


def read(tmp_path, text):
    (tmp_path / "params.yaml").write_bytes(text.encode())
    return load_params(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"---\n# Mine\n\n{CLEAN}inject:\nsplit:\n",
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.replace("data/raw/mine", "./data/raw/mine/"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "learning_rate",
            "learnig_rate",
            "models.a: unknown key 'learnig_rate'. Did you mean 'learning_rate'",
        ),
        ("fcnn", "F-CNN", "Did you mean 'fcnn'"),
        ("fcnn", "spotter, crop: 32", "at least 64"),
        ("dataset: mine", "dataset: Mine", "Did you mean 'mine'"),
        ("models:", "promote: {a: {metric: ap_50}}\nmodels:", "promote.a.metric: .* Did you mean 'ap50'"),
        ("models:", "promote: {a: {metric: frames}}\nmodels:", "not a metric to promote by"),
        ("models:", "simulate: {sky: {scene: space, like: ski}}\nmodels:", "sky.like: .* Did you mean 'sky'"),
        ("0.001", "-1", "models.a.learning_rate"),
        ("0.001", "0,001", "models.a: learning_rate has a comma"),
        ("  mine", "\tmine", "Indent with spaces"),
        ("models:", "datasets:", "duplicate key"),
        ("  a:", "  a; rm:", "should match pattern"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(DimspotError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "block", [Params, DatasetSettings, SplitSettings, PriorSettings, OwnSettings, PromotionRule]
)
def test_the_manual_explains_every_key(block):
    page = (Path(__file__).parents[2] / "docs/params.md").read_text()
    assert block.model_fields.keys() <= set(re.findall(r"(\w+)`", page))
