"""Writers of the outputs that have a picture for each frame: masks, score maps and overlays."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.names import Names
from dimspot.inference.overlay import Limits, draw, steady_limits
from dimspot.inference.results import FrameResult
from dimspot.inference.tables import Write
from dimspot.io.clips import Clip
from dimspot.io.images import write_image

SEQUENCE_FPS = 10


def mask_writer(folder: Path, names: Names, videos_too: bool) -> Write:
    def write(result: FrameResult) -> None:
        if videos_too or result.source in names.images:
            write_image(_frame_path(folder, names, result, ".png"), result.mask)

    return write


def map_writer(folder: Path, names: Names) -> Write:
    def write(result: FrameResult) -> None:
        if result.score_map is not None:
            path = _frame_path(folder, names, result, ".npy")
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, result.score_map.astype(np.float32, copy=False))

    return write


def _frame_path(folder: Path, names: Names, result: FrameResult, suffix: str) -> Path:
    if result.source in names.images:
        return folder / f"{names.images[result.source]}{suffix}"
    return folder / names.moving[result.source] / f"{result.frame:06d}{suffix}"


@contextmanager
def overlay_writer(folder: Path, names: Names) -> Iterator[Write]:
    with ExitStack() as playing:
        films: dict[Path, Write] = {}

        def write(result: FrameResult) -> None:
            first = result.clip.files[0]
            if result.clip.kind == "still":
                write_image(folder / f"{names.images[first]}.png", draw(result.image, result.detections))
                return
            if first not in films:
                playing.close()
                films.clear()
                films[first] = playing.enter_context(
                    _film(folder / f"{names.moving[first]}.mp4", result.clip)
                )
            films[first](result)

        yield write


@contextmanager
def _film(path: Path, clip: Clip) -> Iterator[Write]:
    from dimspot.io.video import VideoWriter  # Still images do not wait for PyAV.

    limits: Limits | None = None
    size: tuple[int, ...] = ()

    def write(result: FrameResult) -> None:
        nonlocal limits, size
        limits = None if result.image.dtype == np.uint8 else steady_limits(result.image, limits)
        picture = _even(draw(result.image, result.detections, result.tracks, limits))
        size = size or picture.shape[1::-1]
        # The writer would crop a larger frame, and its targets with it.
        video.write(
            picture
            if picture.shape[1::-1] == size
            else cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        )

    with VideoWriter(path, clip.fps() or SEQUENCE_FPS) as video:
        yield write


def _even(picture: Array) -> Array:
    """Many players show H.264 only if its sides are even."""
    return cv2.copyMakeBorder(picture, 0, picture.shape[0] % 2, 0, picture.shape[1] % 2, cv2.BORDER_CONSTANT)
