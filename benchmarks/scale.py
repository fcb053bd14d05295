"""Time and memory at a tenth of a size and at all of it: `python benchmarks/scale.py`. It takes a while."""

import csv
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

AERIAL = Path(__file__).parents[2] / "shared" / "data" / "aerial"


def measure(job: str, *command: object, folder: Path) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors.decode()
    seconds = time.perf_counter() - start
    disk = sum(file.lstat().st_size for file in folder.rglob("*"))
    print(f"| {job} | {seconds:.1f} | {usage.ru_maxrss / 2**20:.2f} | {disk / 2**30:.2f} |", flush=True)


def pipeline(folder: Path, step: int) -> None:
    """Every step-th clip, linked. Training is short, since its length is a param and not the data's."""
    subprocess.run(["dimspot", "init", folder], check=True, capture_output=True)
    (raw := folder / "data/raw/aerial").mkdir()
    frames = 0
    for table in sorted(AERIAL.glob("*-clips.csv")):
        for row in list(csv.DictReader(table.read_text().splitlines()))[::step]:
            frames += int(row["frames"])
            for file in (AERIAL / table.name.removesuffix("-clips.csv")).glob(f"{Path(row['clip']).stem}.*"):
                (raw / file.name).symlink_to(file.resolve())
    model = {"detector": "spotter", "dataset": "aerial", "epochs": 1, "steps": 9000 // step // 10}
    params = {"seed": 0, "datasets": {"aerial": {"source": "data/raw/aerial"}}, "models": {"spotter": model}}
    empty = {block: {} for block in ("simulate", "inject", "split", "priors", "promote")}
    (folder / "params.yaml").write_text(json.dumps(params | empty))
    measure(f"`dvc repro`, {frames:,} frames of birds and drones", "dvc", "repro", folder=folder)


def video(folder: Path, minutes: int) -> None:
    source = sorted((AERIAL / "infrared").glob("*.mp4"))[0]
    loop = ["-stream_loop", "-1", "-i", source, "-t", str(60 * minutes), "-c", "copy", folder / "long.mp4"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *loop], check=True)
    command = [
        "dimspot",
        "detect",
        "long.mp4",
        "--model",
        "spotter-thermal-video",
        "--out",
        "found",
        "--fresh",
    ]
    measure(f"`detect`, {minutes} minutes of 320x256 video", *command, folder=folder)


def image(folder: Path, side: int) -> None:
    pixels = np.random.default_rng(0).integers(7000, 7030, (side, side), np.uint16)
    pixels[100::200, 100::200] += 900
    cv2.imwrite(str(folder / "large.tif"), cv2.GaussianBlur(pixels, (3, 3), 0))
    for model in ("spotter-infrared", "mpcm"):
        command = ["dimspot", "detect", "large.tif", "--model", model, "--out", "found", "--fresh"]
        measure(f"`detect`, {model}, {side:,} x {side:,} pixels", *command, folder=folder)


print("| Job | Seconds | Memory, GB | Disk, GB |\n|---|---|---|---|")
for job, sizes in ((image, (3162, 10_000)), (video, (6, 60)), (pipeline, (10, 1))):
    for size in sizes:
        job(scratch := Path(tempfile.mkdtemp()), size)
        shutil.rmtree(scratch)
