"""The backgrounds that targets are planted in."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.errors import raise_together
from dimspot.io.labels import read_footage
from dimspot.io.progress import console
from dimspot.pixels import grey

SIDE = 256
MARGIN = 15
"""Half the largest window. Pixels this near an edge are not counted."""
TARGET_GUARD = 9
"""The side of the square around each pixel of a real target that is not counted."""
ROUNDING_VARIANCE = 1 / 12
"""That of whole grey levels, and so the least that a flat patch can have."""
INFRARED, HYPERSPECTRAL = Path("infrared/sirst"), Path("multiband/sandiego.npz")


@dataclass(frozen=True)
class Scene:
    pixels: Array
    """(H, W, J)"""
    counted: Array
    """(H, W) the pixels that are away from the edges and from real targets."""
    deviation: Array
    """(J, H, W) what a target's SNR is measured against."""


def backgrounds(data: Path, bands: int, frames: int, seed: int) -> dict[str, list[Scene]]:
    """Gaussian noise, and a real background of `bands` bands if `data` holds one, each by its name."""
    noise = np.random.default_rng(seed).normal(size=(frames, SIDE, SIDE, bands))
    clear, unit = _counted(np.zeros((SIDE, SIDE), bool)), np.ones((bands, SIDE, SIDE))
    found = {"Gaussian noise": [Scene(frame, clear, unit) for frame in noise]}
    if bands == 1 and (data / INFRARED).is_dir():
        found["Infrared scenes (SIRST)"] = _infrared(data / INFRARED, frames)
    if (data / HYPERSPECTRAL).is_file():
        found["An airport in AVIRIS bands"] = _hyperspectral(data / HYPERSPECTRAL, bands)
    return found


def say_what_is_missing(data: Path) -> None:
    """Name each real background that the folder `data` lacks."""
    for path in (data / INFRARED, data / HYPERSPECTRAL):
        if not path.exists():
            console.print(f"There is no {path}, so that background is left out. See `data` in params.yaml.")


def _infrared(folder: Path, frames: int) -> list[Scene]:
    footage = read_footage(folder)
    raise_together(f"The labels in {folder} need correcting", footage.problems)
    clips, scenes = [each for each in footage.clips if each.labels and each.split != "test"], []
    for each in clips[:: max(len(clips) // frames, 1)][:frames]:
        pixels = next(each.clip.frames()).pixels
        targets = each.labels[0].resolve(pixels.shape)[0].to_mask(pixels.shape)
        scenes.append(_scene(np.atleast_3d(grey(pixels)), targets))
    return scenes


def _hyperspectral(file: Path, bands: int) -> list[Scene]:
    """Neighbouring channels are averaged into `bands` bands."""
    with np.load(file) as stored:
        cube = np.dstack([part.mean(axis=2) for part in np.array_split(stored["cube"], bands, axis=2)])
        return [_scene(cube, stored["truth"] > 0)]


def _scene(pixels: Array, targets: Array) -> Scene:
    """The deviation is that of the square that reaches MARGIN pixels from a target, as in its SCR."""
    planes, square = np.moveaxis(pixels, 2, 0).astype(np.float64), (2 * MARGIN + 1,) * 2
    variance = [cv2.blur(plane**2, square) - cv2.blur(plane, square) ** 2 for plane in planes]
    return Scene(pixels, _counted(targets), np.sqrt(np.maximum(variance, ROUNDING_VARIANCE)))


def _counted(targets: Array) -> Array:
    counted = np.zeros(targets.shape, bool)
    counted[MARGIN:-MARGIN, MARGIN:-MARGIN] = True
    return counted & ~cv2.dilate(
        targets.astype(np.uint8), np.ones((TARGET_GUARD, TARGET_GUARD), np.uint8)
    ).astype(bool)
