"""The `extract` command beside ffmpeg writing the same frames to PNG, on the public bird and drone clips."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import Row, python, timed

from dimspot.io.machine import cores

AERIAL = Path(__file__).parents[2] / "shared" / "data" / "aerial"
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def _row(job: str, videos: list[Path], step: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        source, pictures = Path(folder, "source"), Path(folder, "png")
        source.mkdir()
        pictures.mkdir()
        for video in videos:
            for file in video.parent.glob(f"{video.stem}.*"):
                shutil.copy(file, source)
        params = {"datasets": {"clips": {"source": "source", "step": step}}}
        Path(folder, "params.yaml").write_text(json.dumps(params))

        ours = python("-m", "dimspot", "extract", folder=Path(folder))

        def to_png(video: Path) -> None:
            select = ["-vf", f"select=not(mod(n\\,{step}))", "-fps_mode", "passthrough"]
            subprocess.run([*FFMPEG, "-i", video, *select, pictures / f"{video.stem}-%06d.png"], check=True)

        def theirs() -> None:
            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(to_png, videos))

        times = min(timed(ours), timed(ours)), timed(theirs)
        sizes = f"{_megabytes(Path(folder, 'data')):.0f} MB against {_megabytes(pictures):.0f} MB"
        return Row(job, "ffmpeg to PNG, one per core", *times, goal=2, note=sizes)


def rows() -> Iterator[Row]:
    if not (AERIAL.is_dir() and shutil.which("ffmpeg")):
        print("Skipped: this needs ffmpeg, and the public data beside the checkout.", file=sys.stderr)
        return
    visible, infrared = (sorted((AERIAL / kind).glob("*.mp4")) for kind in ("visible", "infrared"))
    yield _row("`extract`, 18 clips of 640 x 512, every 10th frame", visible[::8], 10)
    yield _row("`extract`, 42 clips of 320 x 256, every 10th frame", infrared[::5], 10)
    yield _row("`extract`, 2 clips of 640 x 512, every frame", visible[::72], 1)
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder, "long.mp4")
        subprocess.run([*FFMPEG, "-stream_loop", "29", "-i", visible[-1], "-c", "copy", long], check=True)
        yield _row("`extract`, one video of five minutes, every 10th frame", [long], 10)
