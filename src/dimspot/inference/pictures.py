"""The outputs that have a picture for each frame: masks, score maps and overlays."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.events import FOLDER as EVENTS
from dimspot.inference.names import Names
from dimspot.inference.overlay import draw, steady_limits
from dimspot.inference.results import FrameResult
from dimspot.io.clips import chip_name
from dimspot.io.images import write_image

MASKS, MAPS, OVERLAYS = "masks", "maps", "overlays"
SEQUENCE_FPS = 10
_REORDER_DELAY = 2
"""H.264 is decoded this many frames ahead. A very short reel needs fewer, but a video has one delay."""


def planned_pictures(names: Names, save: frozenset[str]) -> Iterator[str]:
    """The files, and the folders of numbered files, that one clip will make."""
    stems = list(names.images.values())
    yield from (f"{MASKS}/{stem}.png" for stem in stems)
    if "masks" in save and not stems:
        yield f"{MASKS}/{names.clip}"
    if "maps" in save:
        yield from [f"{MAPS}/{stem}.npy" for stem in stems] or [f"{MAPS}/{names.clip}"]
    if "overlay" in save:
        yield f"{OVERLAYS}/{names.clip}.mp4" if names.clip else f"{OVERLAYS}/{stems[0]}.png"
    if names.clip:
        yield f"{EVENTS}/{names.clip}"


def write_pictures(folder: Path, result: FrameResult, names: Names, save: frozenset[str]) -> Iterator[str]:
    """Write one frame's own files, and yield their paths from `folder`."""
    image = names.images.get(chip_name(result.source, result.clip.chip))
    stem = image or f"{names.clip}/{result.frame:06d}"
    if image or "masks" in save:
        write_image(folder / (name := f"{MASKS}/{stem}.png"), result.mask)
        yield name
    if "maps" in save and result.score_map is not None:
        path = folder / (name := f"{MAPS}/{stem}.npy")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, result.score_map.astype(np.float32, copy=False))
        yield name
    if "overlay" in save and not names.clip:
        write_image(folder / (name := f"{OVERLAYS}/{stem}.png"), draw(result.image, result.detections))
        yield name


class Film:
    """A clip's overlay video. An encoder cannot be resumed, so each checkpoint ends a reel.

    Args:
        folder: Where the video, and until then its reels, are written.
        stem: The clip's name.
        fps: Frames a second.
        state: What `end_reel` gave, to carry on from there.
    """

    def __init__(self, folder: Path, stem: str, fps: float | None, state: dict[str, Any] | None) -> None:
        self._folder, self._stem, self._fps = folder, stem, fps or SEQUENCE_FPS
        self._state = state or {"reels": 0, "size": None, "limits": None}
        self._reel = ExitStack()
        self._video: Any = None

    def _reel_path(self, number: int) -> Path:
        return self._folder / "reels" / self._stem / f"{number}.mp4"

    def write(self, result: FrameResult) -> None:
        from dimspot.io.video import VideoWriter  # Still images do not wait for PyAV.

        deep = result.image.dtype != np.uint8
        limits = steady_limits(result.image, self._state["limits"]) if deep else None
        picture = _even(draw(result.image, result.detections, result.tracks, limits))
        size = tuple(self._state["size"] or picture.shape[1::-1])
        self._state = self._state | {"size": size, "limits": limits}
        if self._video is None:
            self._video = self._reel.enter_context(
                VideoWriter(self._reel_path(self._state["reels"]), self._fps)
            )
        if picture.shape[1::-1] != size:  # The writer would crop a larger frame, and its targets with it.
            picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        self._video.write(picture)

    def end_reel(self) -> dict[str, Any]:
        """Put the frames so far on disk, and give the state as plain data."""
        self._reel.close()
        self._state = self._state | {"reels": self._state["reels"] + (self._video is not None)}
        self._video = None
        return self._state

    def join(self) -> Iterator[str]:
        """Copy the reels into one video without encoding them again, and yield its path if there is one."""
        import av

        if not (reels := self.end_reel()["reels"]):
            return
        path = self._folder / (name := f"{OVERLAYS}/{self._stem}.mp4")
        path.parent.mkdir(exist_ok=True)
        with av.open(f"file:{path.absolute()}", "w", container_options={"fflags": "+bitexact"}) as film:
            joined, frames = None, 0
            for number in range(reels):
                with av.open(f"file:{self._reel_path(number).absolute()}") as reel:
                    stream: Any = reel.streams.video[0]
                    joined = joined or film.add_stream_from_template(stream)
                    tick, first = 1 / Fraction(self._fps).limit_denominator(1001) / stream.time_base, frames
                    packets: Iterator[Any] = reel.demux(stream)
                    for packet in filter(lambda packet: packet.size, packets):
                        packet.pts += round(first * tick)
                        packet.dts, packet.stream = round((frames - _REORDER_DELAY) * tick), joined
                        film.mux(packet)
                        frames += 1
        yield name


def _even(picture: Array) -> Array:
    """Many players show H.264 only if its sides are even."""
    return cv2.copyMakeBorder(picture, 0, picture.shape[0] % 2, 0, picture.shape[1] % 2, cv2.BORDER_CONSTANT)
