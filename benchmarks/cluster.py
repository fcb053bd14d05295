"""What `detect --cluster` costs for each source: `python benchmarks/cluster.py [SOURCES]`.

The sources are so short that nearly all the time is overhead. The command and the scheduler each work in one
process, so the busier of the two limits how many workers they can feed.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import dimspot
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter


def footage(folder: Path, suffix: str, count: int) -> Path:
    frame = np.full((48, 64), 20, np.uint8)
    frame[20:23, 30:33] = 220
    (folder := folder / f"{suffix}-{count}").mkdir()
    if suffix == "png":
        write_image(folder / "0.png", frame)
    else:
        with VideoWriter(folder / "0.mp4", 10) as video:
            for step in range(5):
                video.write(np.roll(frame, step, axis=1))
    for number in range(1, count):
        shutil.copy(folder / f"0.{suffix}", folder / f"{number}.{suffix}")
    return folder


def main(most: int) -> None:
    detector = dimspot.load("top-hat", threads=1)
    # The scheduler runs in this process, so its processor time is counted with the command's.
    local = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, Client(local) as client, tempfile.TemporaryDirectory() as scratch:

        def costs(sources: Path, cluster: str | None) -> np.ndarray:
            def clocks() -> np.ndarray:
                return np.array([time.process_time(), sum(client.run(time.process_time).values())])

            before = clocks()
            out = tempfile.mkdtemp(dir=scratch)
            dimspot.detect_files(sources, detector, out, threads=1, progress=False, cluster=cluster)
            return clocks() - before

        for address in (None, local.scheduler_address):  # Imports.
            costs(footage(Path(tempfile.mkdtemp(dir=scratch)), "mp4", 1), address)
        print("Processor time for each source, in ms.\n")
        print("| Sources | One machine | Command and scheduler | Worker | Overhead |\n|---|---|---|---|---|")
        for suffix, kind in (("mp4", "videos"), ("png", "still images")):
            for count in (most // 10, most):
                sources = footage(Path(scratch), suffix, count)
                alone = costs(sources, None)[0] * 1e3 / count
                central, worker = costs(sources, local.scheduler_address) * 1e3 / count
                cells = (f"{each:.1f}" for each in (alone, central, worker, central + worker - alone))
                print(f"| {count:,} {kind} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
