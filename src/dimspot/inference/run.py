"""From sources to a folder of outputs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from dimspot.detector import Detector
from dimspot.errors import DimspotError, suggest
from dimspot.inference.folder import replacing
from dimspot.inference.names import Names
from dimspot.inference.pictures import map_writer, mask_writer, overlay_writer
from dimspot.inference.results import FrameResult
from dimspot.inference.sources import Sources
from dimspot.inference.stream import find_footage, run_clips
from dimspot.inference.tables import coco_writer, csv_writer
from dimspot.inference.tracks import Tracker
from dimspot.io.clips import Clip
from dimspot.io.machine import cores
from dimspot.io.progress import console, track
from dimspot.pixels.overlap import overlapped

OUTPUTS = ("masks", "maps", "overlay", "coco")
TABLE, COCO, MASKS, MAPS, OVERLAYS = map(Path, ("detections.csv", "coco.json", "masks", "maps", "overlays"))


@dataclass(frozen=True)
class Summary:
    table: Path
    """The CSV of all detections."""
    frames: int
    detections: int
    failures: list[str]
    """A message for each source or file that could not be used in full."""


def detect_files(
    sources: Sources,
    detector: Detector,
    out: str | os.PathLike[str],
    *,
    save: str | Iterable[str] = (),
    sequence: bool = False,
    min_track: int = 1,
    tracker: Callable[[], Tracker] = Tracker,
    threads: int | None = None,
    progress: bool = True,
) -> Summary:
    """Detect in files, folders and globs. Write `out/detections.csv`, and a mask for each image file.

    `save` adds any of "masks" (of video frames), "maps", "overlay" and "coco". `sequence` takes the images
    of each folder as consecutive frames, as a temporal detector always does. Tracks seen in fewer than
    `min_track` frames are dropped; `tracker` makes each video's tracker. `threads` frames are worked on at
    once. Bad files do not stop the run: see `Summary.failures`.
    """
    wanted, out = chosen_outputs(save), Path(out).expanduser()
    clips, failures = find_footage(sources, detector, sequence, min_track, out)
    names = Names.of(clips)
    inputs = names.moving | {file: f"{name}.png" for file, name in names.images.items()}
    frames = detections = 0
    with replacing(out, _planned(clips, names, wanted), inputs) as draft, ExitStack() as stack:
        writers = [
            stack.enter_context(csv_writer(draft / TABLE, with_tracks=bool(names.moving))),
            mask_writer(draft / MASKS, names, videos_too="masks" in wanted),
        ]
        if "maps" in wanted:
            writers.append(map_writer(draft / MAPS, names))
        if "overlay" in wanted:
            writers.append(stack.enter_context(overlay_writer(draft / OVERLAYS, names)))
        if "coco" in wanted:
            writers.append(stack.enter_context(coco_writer(draft / COCO, detector.classes)))

        def write(result: FrameResult) -> int:
            for writer in writers:
                writer(result)
            return len(result.detections)

        # Closed in reverse: the threads stop before the files close and the draft goes.
        results = run_clips(clips, detector, failures, min_track, tracker, threads or cores())
        counts = overlapped(write, stack.enter_context(closing(results)), 1, lambda result: result.mask.size)
        stack.enter_context(closing(counts))
        for count in _with_bar(counts, clips) if progress else counts:
            frames, detections = frames + 1, detections + count
        # So that `score` does not take a file that failed for one with no targets.
        for text in failures:
            for end in re.finditer(r": |, frame \d", text):  # The file's own name may hold either.
                inputs.pop(Path(text[: end.start()]), None)
    if "maps" in wanted and frames and not (out / MAPS).exists():
        console.print(f"{detector.name} finds boxes and has no score maps to save.")
    return Summary(out / TABLE, frames, detections, failures)


def chosen_outputs(save: str | Iterable[str]) -> set[str]:
    """The words of "masks,maps" or ["masks", "maps"], checked."""
    words = (save if isinstance(save, str) else ",".join(save)).replace(",", " ").lower().split()
    for word in words:
        if word not in OUTPUTS:
            raise DimspotError(f"Cannot save '{word}'. {suggest(word, OUTPUTS)}")
    return set(words)


def _with_bar(counts: Iterable[int], clips: Sequence[Clip]) -> Iterator[int]:
    lengths = [clip.length_hint() for clip in clips]
    return track(counts, "Detecting", sum(filter(None, lengths)) or None)


def _planned(clips: Sequence[Clip], names: Names, wanted: set[str]) -> Iterator[Path]:
    """The files, and folders of numbered frames, that the run will make."""
    videos = [name for file, name in names.moving.items() if file not in names.images]
    yield TABLE
    yield from (MASKS / f"{name}.png" for name in names.images.values())
    if "masks" in wanted:
        yield from (MASKS / name for name in videos)
    if "maps" in wanted:
        yield from (MAPS / name for name in (*videos, *(f"{name}.npy" for name in names.images.values())))
    if "overlay" in wanted:
        yield from (OVERLAYS / f"{names.images[clip.files[0]]}.png" for clip in clips if clip.kind == "still")
        yield from (OVERLAYS / f"{name}.mp4" for name in names.moving.values())
    if "coco" in wanted:
        yield COCO
