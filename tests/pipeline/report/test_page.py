import base64
import csv
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.errors import DimspotError
from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.metrics.scorer import Scorer
from dimspot.evaluation.tables import rounded
from dimspot.io import layout
from dimspot.io.files import write_json, write_text
from dimspot.io.model_info import ModelInfo
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.folder import write_evaluation
from dimspot.pipeline.report.page import write_score_report
from dimspot.pipeline.report.table import results_table, write_tables
from dimspot.pipeline.results import Results, SeedScores, write_results
from dimspot.pipeline.stages import report
from dimspot.runs.decisions import Best, Decision, write_decisions

ODD = r"=<b>$\frac$ 鳥"
CLIP = "=<i>" + "a_very_long_folder_name/" * 4
MODELS = ("blind", "keen_and_with_a_name_that_is_far_too_long_for_a_phone", "leaky")
BLIND, KEEN, LEAKY = MODELS
PARAMS = Params.model_validate(
    {
        "datasets": {"sky": {"source": "raw"}},
        "models": {name: {"detector": "top-hat", "dataset": "sky"} for name in MODELS},
    }
)


def scored(min_score):
    """Eight clips, each with a bird that is found and a target of another class that is taken for a bird."""
    scorer, breakdown = Scorer(min_score, probabilities=True, classes={"bird": "bird"}), Breakdown()
    truth = Detections.from_boxes([[10, 20, 3, 3], [60, 20, 7, 7]], ["bird", ODD])
    image = np.random.default_rng(0).normal(80, 2, (48, 96)) + 20 * truth.to_mask((48, 96))
    found = Prediction(Detections.from_boxes(truth.boxes, "bird", [0.9, 0.8]))
    for clip in range(8):
        breakdown.add(f"{CLIP}{clip}.mp4", 12, scorer.add(truth, None, found, image), image)
    return scorer.result(), breakdown


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A model that finds nothing, a good one with three seeds, and one that trained on every test frame."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        for name, threshold in zip(MODELS, (0.95, 0.5, 0.5), strict=True):
            write_text(
                layout.model(name) / "model.json", ModelInfo("top-hat", "built-in", ["dot"], 1).to_json()
            )
            epochs = "1,0.9,0.1\n2,0.5,0.6\n" * (name == KEEN)
            write_text(layout.history(name), f"epoch,train_loss,val_iou\n{epochs}")
            metrics, notes = {"frames": 0}, ["It trained on every test frame."]
            if name != LEAKY:
                scores, breakdown = scored(threshold)
                write_evaluation(layout.evaluation(name), name, scores, breakdown)
                metrics, notes = rounded(scores.metrics), []
            changes = [{"target_f1": f1} for f1 in (0.4, 0.5, 0.6)] if name == KEEN else [{}]
            seeds = {seed: SeedScores({}, metrics | change) for seed, change in enumerate(changes)}
            write_results(layout.evaluation(name), Results("target_f1", 0, seeds, notes))
            cost = {"parameters": 51_300, "flops": 96_000_000} if name == KEEN else {}
            write_json(layout.metrics(name), metrics | {"min_score": threshold} | cost)
        best = Best("sky", KEEN, "target_f1", 0.5, BLIND, 0, 8, "It is the best by 0.5.")
        decision = Decision(1, "target_f1", 0.5, 0.5, False, True, "<script> beat it.", best)
        write_decisions({KEEN: decision, "retired": Decision(1, "ap", 0, 0, False, False, "")})
        copies = {
            "val": {"frames": 0, "example": None},
            "test": {"frames": 3, "example": ["<i>.png", "b.png"]},
        }
        write_json(layout.validated("sky"), {"near_copies": copies, "splits": {"test": {"frames": 8}}})
        report.run(PARAMS)
        yield


def opened(browser, path, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(path.resolve().as_uri())
    return page


def test_the_page_says_what_is_best_what_was_left_out_and_what_went_wrong(project, browser):
    page = opened(browser, layout.REPORT, 1280)
    assert page.locator("p").first.inner_text() == "It is the best by 0.5."
    assert page.locator(".warning").inner_text().startswith("3 of the 8 test frames are near-copies")
    text = page.inner_text("body")
    for part in ("It trained on every test frame.", "<script> beat it.", "<i>.png looks like b.png"):
        assert part in text
    assert "retired" not in text
    row = page.locator(".results tr", has_text=KEEN)
    # Student's t for two degrees of freedom is 4.303, and the standard error is 0.1 / sqrt(3).
    assert row.locator(".best").first.inner_text().split() == ["0.500", "±", "0.248"]
    assert row.inner_text().split()[-4:] == ["51.3", "k", "96", "M"]

    shown = page.locator("details[open]")
    assert shown.locator(".misses, .false_alarms").count() == 0
    lines = shown.locator(".wrong_classes figcaption").first.inner_text().splitlines()
    assert (lines[0], lines[1][:-5], lines[2][:19]) == (f"{ODD} taken for bird", CLIP, "frame 12, score 0.8")
    assert shown.locator(".confusion tbody td").all_inner_texts() == ["8", "0", "8", "0", "0", ""]
    assert shown.locator(".by-class td:last-child").all_inner_texts() == ["0.000", "1.000"]
    assert (layout.REPORT.parent / shown.locator("a").get_attribute("href")).is_file()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_on_a_phone_the_name_stays_in_view_and_crops_wrap(project, browser):
    page = opened(browser, layout.REPORT, 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("document.querySelector('.scroll').scrollLeft = 9999")
    row = page.locator(".results tr", has_text=KEEN)
    name, last = row.locator("th").bounding_box(), row.locator("td").last.bounding_box()
    assert 0 <= name["x"] < name["x"] + name["width"] < last["x"] < 390 - last["width"]
    crops = [each.bounding_box() for each in page.locator("details[open] .hits img").all()]
    assert len({crop["y"] for crop in crops}) == 4
    assert all(crop["width"] > 120 and crop["x"] + crop["width"] < 390 for crop in crops)


def test_plots_give_each_bin_its_range_and_keep_text_as_text(project):
    html = layout.REPORT.read_text(encoding="utf-8")
    plots = {
        title: base64.b64decode(data) for data, title in re.findall(r'xml;base64,(\S*)" alt="(.*?)"', html)
    }
    assert re.findall(r">(\d+\N{EN DASH}\d+)<", plots["Pd by size"].decode()) == [
        "3\N{EN DASH}4",
        "6\N{EN DASH}8",
    ]
    assert r">blind: =&lt;b&gt;$\frac$ 鳥 (AP 0.00)<" in plots["Boxes at IoU 0.5"].decode()
    assert [title for title in plots if "Loss" in title] == [f"Loss of {KEEN}"]
    assert all(link.startswith("data:") for link in re.findall(r'src="([^"]*)"', html))


def test_every_mistake_is_listed_as_text(project):
    rows = list(csv.DictReader((layout.evaluation(BLIND) / "mistakes.csv").read_text("utf-8").splitlines()))
    assert [row["kind"] for row in rows] == ["miss"] * 16
    assert (rows[1]["clip"], rows[1]["frame"], rows[1]["label"]) == (f"'{CLIP}0.mp4", "12", f"'{ODD}")


def test_a_second_run_writes_the_same_bytes(project):
    def outputs():
        return {path: path.read_bytes() for path in Path("reports").rglob("*") if path.is_file()}

    first = outputs()
    write_evaluation(Path("again"), KEEN, *scored(0.5))
    report.run(PARAMS)
    assert outputs() == first
    assert {path.name for path in layout.TABLES.iterdir()} == {"sky.md", "sky.csv", "sky.tex"}
    assert all(
        path.read_bytes() == first[layout.evaluation(KEEN) / path.name] for path in Path("again").iterdir()
    )


def test_a_model_that_was_not_evaluated_is_named(project):
    params = PARAMS.model_copy(update={"models": {"new": PARAMS.models[KEEN]}})
    with pytest.raises(DimspotError, match="dvc repro evaluate@new"):
        report.run(params)


def test_the_tables_for_a_paper_keep_a_name_as_text_and_rank_only_like_with_like(tmp_path):
    name = r"=a_b_ | *<i>* 5% & \x"
    models = {
        name: [{"frames": 9, "iou": 0.5, "fa": fa} for fa in (1.0, 3.0)],
        "other": [{"frames": 9, "iou": 0.25, "fa": 4.0}],
        "fewer": [{"frames": 2, "iou": 0.9}],
    }
    write_tables(tmp_path, "t", results_table(models))
    html = MarkdownIt().enable("table").render((tmp_path / "t.md").read_text("utf-8"))
    assert re.findall(r"<td[^>]*>(.*)</td>", html)[:4] == [
        r"=a_b_ | *&lt;i&gt;* 5% &amp; \x",
        "9",
        "<strong>0.500 ± 0.000</strong>",
        "<strong>2 ± 12.7</strong>",
    ]
    latex = (tmp_path / "t.tex").read_text("ascii")
    assert r"=a\_b\_ \textbar{} *\ensuremath{<}i\ensuremath{>}* 5\% \& \textbackslash{}x" in latex
    assert r"\textbf{2 $\pm$ 12.7}" in latex
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "model,seeds,frames,iou,iou_margin,fa,fa_margin",
        f"'{name},2,9,0.5,0.0,2.0,12.706",
        "other,1,9,0.25,,4.0,",
        "fewer,1,2,0.9,,,",
    ]


def test_a_score_report_replaces_only_an_earlier_one_and_keeps_what_was_added(tmp_path):
    mine = tmp_path / "index.html"
    mine.write_text("mine")
    with pytest.raises(DimspotError, match="holds no earlier report"):
        write_score_report(tmp_path, "theirs", *scored(0.5), [])
    assert mine.read_text() == "mine"
    mine.unlink()
    write_score_report(tmp_path, "theirs", *scored(0.95), [])
    (tmp_path / "paper.tex").write_text("mine")
    write_score_report(tmp_path, "theirs", *scored(0.5), ["a note"])
    page = mine.read_text("utf-8")
    assert "theirs hit 8 of 16 targets, give 8 the wrong class and miss 0." in page
    assert "a note" in page
    assert (tmp_path / "paper.tex").read_text() == "mine"
