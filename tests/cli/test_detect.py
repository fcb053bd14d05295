import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import dimspot
from dimspot.cli import app
from dimspot.io.images import write_image


@pytest.fixture(autouse=True)
def _image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = np.random.default_rng(0).normal(120, 2, (64, 80))
    image[19:22, 29:32] += 60
    image[39:42, 59:62] -= 60
    write_image(tmp_path / "one.png", image.astype(np.uint8))


def detect(*arguments):
    return CliRunner().invoke(app, ["detect", *map(str, arguments), "--out", "out"], catch_exceptions=False)


def rows(path="out/detections.csv"):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_one_image_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "dimspot", "detect", "one.png", "--model", "mpcm"]
    done = subprocess.run([*command, "--out", "out"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cv2" in imported
    heavy = {
        "torch",
        "pandas",
        "mlflow",
        "scipy.stats",
        "scipy.spatial",
        "matplotlib",
        "astropy",
        "av",
    }
    assert not imported & heavy
    assert Path("out/masks/one.png").exists()


def test_every_video_as_a_player_shows_it(shared):
    folder = shared / "formats" / "videos"
    command = [sys.executable, "-m", "dimspot", "detect", folder, "--model", "mpcm", "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count("  - ") == done.stderr.count("truncated.mp4") == 1
    best = {}
    for row in rows():
        best.setdefault((Path(row["source"]).name, row["frame"]), row)
    expected = {(row["file"], row["frame"]): row for row in rows(folder / "expected.csv")}
    assert best.keys() == expected.keys()
    for key, row in expected.items():
        centre = float(best[key]["cx"]), float(best[key]["cy"])
        assert centre == pytest.approx((float(row["x"]), float(row["y"])), abs=1), key
    assert len({(name, row["track"]) for (name, _), row in best.items()}) == 11


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        ("--model cfar --set pfa=1e-2", {"model": "cfar", "pfa": 1e-2}),
        (
            "--model mpcm --set sizes=[3,5] --set polarity=dark",
            {"model": "mpcm", "sizes": [3, 5], "polarity": "dark"},
        ),
        ("--model mpcm --set sizes=3,5 --min-score 3", {"model": "mpcm", "sizes": [3, 5], "min_score": 3}),
    ],
)
def test_settings_reach_the_detector(arguments, settings):
    assert detect("one.png", *arguments.split()).exit_code == 0
    expected = dimspot.load(**settings).detect(dimspot.read_image("one.png"))
    assert len(expected)
    assert [float(row["score"]) for row in rows()] == pytest.approx(expected.scores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one.png --save masks,overlays", "Did you mean 'overlay'"),
        ("one.png --set pfa", "key=value"),
        ("one.png --set pfaa=0.1", "Did you mean 'pfa'"),
        ("one.png --set pfa=often", "pfa"),
        ("one.png --set min_score=high", "min_score"),
        ("one.png --set threads=2", "--threads"),
        ("one.png --min-score nan", "--min-score"),
        ("*.jpg", "no image or video"),
    ],
)
def test_mistakes_fail_before_any_work(arguments, message):
    with pytest.raises(dimspot.DimspotError, match=message):
        detect("--model", "cfar", *arguments.split())
    assert not Path("out").exists()
