import csv
import os
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from packaging.requirements import Requirement
from typer.testing import CliRunner

import dimspot
from dimspot.cli import app
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter

ROOT = Path(__file__).parents[2]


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


def test_the_same_command_is_skipped_and_other_settings_are_not():
    commands = [
        "",
        "--threads 1",
        "--set polarity=dark",
        "--set polarity=dark",
        "--set polarity=dark --fresh",
    ]
    outputs = [detect("one.png", "--model", "mpcm", *words.split()).stdout for words in commands]
    assert ["Skipped 1 source" in output for output in outputs] == [False, True, False, True, False]
    assert [round(float(row["cx"])) for row in rows()] == [60]


def test_a_model_that_needs_motion_says_so_in_one_line():
    write_image(Path("other/two.png"), dimspot.read_image("one.png"))
    command = [sys.executable, "-m", "dimspot", "detect", "one.png", "other", "--model", "spotter-aerial"]
    done = subprocess.run([*command, "--out", "out"], capture_output=True, text=True, check=True)
    (line,) = [line for line in done.stderr.splitlines() if "motion" in line.lower()]
    assert line.startswith("Warning: ")
    assert ".py" not in done.stderr


def _requirements(lines):
    return {each.name: each.specifier for each in map(Requirement, lines)}


def test_the_list_for_detection_asks_for_no_less_than_the_package():
    lines = (ROOT / "requirements-detect.txt").read_text().splitlines()
    package = _requirements(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    for name, versions in _requirements(line for line in lines if not line.startswith("#")).items():
        assert next(each.version for each in versions if each.operator == ">=") in package[name], name


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("uv"), reason="It installs with uv.")
def test_detection_alone_installs_in_under_600_mb_and_runs():
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    run = partial(subprocess.run, check=True, env=environment)
    run(["uv", "venv", "--python", sys.executable, "small"])
    install = ["uv", "pip", "install", "--python", "small"]
    run([*install, "-r", ROOT / "requirements-detect.txt"])
    run([*install, "--no-deps", ROOT])
    files = (path for path in Path("small").rglob("*") if path.is_file() and not path.is_symlink())
    assert sum(path.stat().st_size for path in files) < 600e6

    image = dimspot.read_image("one.png")
    fits.writeto("two.fits", image)
    tifffile.imwrite("three.tif", image, compression="zlib")
    with VideoWriter(Path("four.mp4"), 25) as video:
        for step in range(12):
            video.write(np.roll(image, step, axis=1))
    sources = ["one.png", "two.fits", "three.tif", "four.mp4"]
    for model in ("cfar", "spotter-infrared"):
        run(["small/bin/dimspot", "detect", *sources, "--model", model, "--out", "out", "--save", "clips"])
        assert {row["source"] for row in rows()} == set(sources)
        assert "four.mp4" in {row["source"] for row in rows("out/tracks.csv")}
    # This ONNX Runtime is older than the locked one, and has refused graphs that the other opens.
    for model in ("spotter-aerial", "spotter-thermal-video", "spotter-space"):
        run(["small/bin/dimspot", "detect", "four.mp4", "--model", model, "--out", "out"])


@pytest.mark.parametrize("source", ["night", "v.mkv"])
def test_mover_gives_a_faint_targets_velocity_and_snr(source):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:48, :64]
    Path("night").mkdir()
    with VideoWriter(Path("v.mkv"), 25, lossless=True) as video:
        for i in range(40):
            spot = 14 * np.exp(-((x - 10 - i) ** 2 + (y - 34 + i / 2) ** 2) / 2)
            video.write(frame := (rng.normal(100, 5, spot.shape) + spot).round().astype(np.uint8))
            fits.writeto(f"night/{i}.fits", frame, fits.Header({"DATE-OBS": f"2025-03-14T21:{i:02d}:00"}))
    assert detect(source, "--model", "mover", "--set", "frames=16").exit_code == 0
    middle = next(row for row in rows() if row["frame"] == "20")
    assert [float(middle[name]) for name in ("cx", "cy")] == pytest.approx([30, 24], abs=1.5)
    assert [float(middle[name]) for name in ("vx", "vy")] == pytest.approx([1, -0.5], abs=0.2)
    assert 2 < float(middle["snr"]) < 8
    assert len(rows("out/tracks.csv")) == 1
