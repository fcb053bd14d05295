"""Simulated clips as ordinary videos, label tables and masks."""

import csv
from pathlib import Path

import numpy as np

from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter
from dimspot.simulate.planting import seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings
from dimspot.simulate.stars import Catalogue

FPS = 25


def write_clip(
    folder: Path, number: int, settings: SceneSettings, seed: int, catalogue: Catalogue | None = None
) -> None:
    """Write one clip's video, its table of boxes and, unless its targets are flyers, their masks.

    Args:
        folder: Has the name of the entry under `simulate:`. With `number` and `seed`, that decides the clip.
        number: Of the clip, from 0.
        settings: That entry.
        seed: The project's.
        catalogue: The stars of a space scene.
    """
    clip = f"clip{number:04d}"
    # Lossy coding would smear or erase a dim target; birds and drones are filmed through it.
    dim = settings.kind != "flyers"
    masks = folder / "masks" / clip
    (masks if dim else folder).mkdir(parents=True, exist_ok=True)
    shots = simulate_clip(seeded(seed, settings.like or folder.name, number), settings, catalogue)
    with (
        VideoWriter(folder / f"{clip}.{'mkv' if dim else 'mp4'}", FPS, lossless=dim) as video,
        (folder / f"{clip}.csv").open("w", encoding="utf-8", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["frame", "x", "y", "w", "h", "class"])
        for index, (frame, truth, mask) in enumerate(shots):
            video.write(frame)
            rows = zip(
                truth.boxes.astype(int) + settings.margin * np.array([-1, -1, 2, 2]),
                truth.classes,
                strict=True,
            )
            table.writerows([index, *box, name] for box, name in rows)
            if dim:
                write_image(masks / f"{index:06d}.png", mask * np.uint8(255))
