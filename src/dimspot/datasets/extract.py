"""Footage and its labels, packed into a stored data set."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from threading import Event

from dimspot.datasets.sampling import Part, plan_shards
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.store import Frame, Packed, Shard, pack, pixel_facts, write_index
from dimspot.datasets.truth import frame_truth, other_faults
from dimspot.detections import Array
from dimspot.errors import DimspotError, raise_together, some
from dimspot.io.files import atomic
from dimspot.io.labels import read_footage
from dimspot.io.machine import cores
from dimspot.io.progress import bar, console
from dimspot.pixels.tiles import Region


def extract(settings: DatasetSettings, folder: Path) -> None:
    """Write the data set `folder`, or else leave it as it is and raise one error that lists every fault."""
    source = settings.source
    if not source.is_dir():
        raise DimspotError(f"{source}: there is no such folder. Put the footage there, or correct `source`.")
    footage = read_footage(
        source, **settings.model_dump(include={"include", "labels", "classes", "sequences", "clips"})
    )
    console.print(footage.describe())
    if unwatched := _unwatched(settings):
        console.print(f"Warning: DVC sees no change in {some(unwatched)}. Move the files into {source}.")
    shards = list(plan_shards(footage.clips, settings))
    problems, stop = list(footage.problems), Event()
    with (
        atomic(folder) as draft,
        bar() as progress,
        ThreadPoolExecutor(cores()) as packers,
        ThreadPoolExecutor(cores()) as readers,
    ):
        draft.mkdir()
        task = progress.add_task(f"extract {folder.name}", total=sum(map(len, shards)))
        # With a shard for every core, handing work to further threads would only cost time.
        threads = max(1, cores() // max(1, len(shards)))
        writer = _Writer(settings, draft, packers, threads, stop, partial(progress.advance, task))

        def frames() -> Iterator[Frame]:
            for written, faults in readers.map(writer.write_shard, shards):
                problems.extend(faults)
                yield from written

        try:
            write_index(draft, frames(), footage.classes)
        finally:
            stop.set()  # Or Ctrl-C would wait for the end of every video.
        raise_together(f"{source} cannot be extracted", list(dict.fromkeys(problems)))


def _unwatched(settings: DatasetSettings) -> list[Path]:
    """What is read although it is no part of the source for DVC: linked folders, and a table beside it."""
    source = settings.source
    folders = (Path(here, name) for here, names, _ in os.walk(source) for name in names)
    beside = source.parent / f"{source.name}-clips.csv"
    read = beside.is_file() and not (settings.include or settings.clips)
    return [folder for folder in folders if folder.is_symlink()] + [beside] * read


@dataclass(frozen=True)
class _Piece:
    """A frame or one tile of it, compressed but not yet written."""

    frame: Callable[..., Frame]
    pixels: Packed
    mask: Packed | None


@dataclass(frozen=True)
class _Writer:
    settings: DatasetSettings
    folder: Path
    packers: ThreadPoolExecutor
    threads: int
    stop: Event
    advance: Callable[[], None]

    def write_shard(self, parts: list[Part]) -> tuple[list[Frame], list[str]]:
        frames: list[Frame] = []
        problems: list[str] = []
        with Shard(self.folder, f"{parts[0].labelled.clip.name} {parts[0].span.start}") as shard:
            for job in self._in_turn(parts, problems):
                try:
                    for piece in job():
                        pixels, mask = shard.write(piece.pixels), piece.mask and shard.write(piece.mask)
                        frames.append(piece.frame(pixels=pixels, mask=mask))
                except DimspotError as error:
                    problems.append(str(error))
        return frames, problems

    def _in_turn(self, parts: list[Part], problems: list[str]) -> Iterator[Callable[[], list[_Piece]]]:
        """For each kept frame, a function that gives its pieces. Only a few frames are in memory at once."""
        ahead: deque[Future[list[_Piece]]] = deque()
        for part in parts:
            for index, file, pixels in self._read(part, problems):
                job = partial(_pack_frame, self.settings, part, index, file, pixels)
                if self.threads == 1:
                    yield job
                    continue
                ahead.append(self.packers.submit(job))
                if len(ahead) > self.threads:
                    yield ahead.popleft().result
            self.advance()
        yield from (future.result for future in ahead)

    def _read(self, part: Part, problems: list[str]) -> Iterator[tuple[int, Path, Array]]:
        labelled, length, shape = part.labelled, 0, None

        def wanted(index: int) -> bool:
            nonlocal length
            length = index + 1
            if self.stop.is_set():
                raise KeyboardInterrupt
            return part.keeps(index)

        try:
            for frame in labelled.clip.frames(wanted, self.threads):
                shape = frame.pixels.shape
                yield frame.number, frame.file, frame.pixels
        except DimspotError as error:
            problems.extend(str(error).splitlines())
            if len(labelled.clip.files) == 1:
                return  # Its true length is unknown.
        problems.extend(other_faults(part, length, shape))


def _pack_frame(settings: DatasetSettings, part: Part, index: int, file: Path, pixels: Array) -> list[_Piece]:
    labelled = part.labelled
    truth, mask = frame_truth(labelled, index, pixels.shape)
    pieces = []
    for suffix, region in _regions(pixels.shape, settings.tile):
        tile = pixels[region]
        inside = truth.shifted(-region[1].start, -region[0].start).clipped(tile.shape)
        name = labelled.clip.name + suffix
        frame = partial(
            Frame,
            source=Path(os.path.relpath(file, settings.source)).as_posix(),
            clip=name,
            index=index,
            # Trimmed, as the cells of the splits file are.
            group=(name if labelled.group == labelled.clip.name else labelled.group).strip(),
            split=labelled.split,
            sampled=part.near_sampled(index),
            labelled=labelled.complete or index in labelled.labels,
            boxes=inside.boxes.tolist(),
            classes=inside.classes.tolist(),
            **pixel_facts(tile),
        )
        pieces.append(_Piece(frame, pack(tile), None if mask is None else pack(mask[region])))
    return pieces


def _regions(shape: Sequence[int], side: int | None) -> list[tuple[str, Region]]:
    """Each tile's name and place. A remainder of under half a side joins the last tile: no pixel is lost."""
    if side is None:
        return [("", (slice(0, None), slice(0, None)))]
    rows, columns = (pairwise([0, *range(side, length - side // 2, side), length]) for length in shape[:2])
    return [(f"#x{xs[0]}y{ys[0]}", (slice(*ys), slice(*xs))) for ys, xs in product(rows, columns)]
