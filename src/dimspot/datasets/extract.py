"""Footage and its labels, packed into a stored data set."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from threading import Event

from dimspot.datasets.content import Content, Signature, cut_of, signature
from dimspot.datasets.points import grown_mask
from dimspot.datasets.sampling import Part, plan_shards
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.store import Frame, Packed, Shard, pack, write_contents, write_index
from dimspot.datasets.truth import frame_truth, labels_past_the_end
from dimspot.errors import DimspotError, FootageError, raise_together, some
from dimspot.io.clips import ClipFrame
from dimspot.io.files import atomic
from dimspot.io.labels import Footage, read_footage
from dimspot.io.machine import cores
from dimspot.io.progress import bar, console
from dimspot.io.regions import Regions, read_regions
from dimspot.pixels.tiles import Region


def read_source(settings: DatasetSettings) -> Footage:
    """The clips and labels in a data set's `source`, which is a folder of footage."""
    source = settings.source
    if not source.is_dir():
        raise DimspotError(f"{source}: there is no such folder. Put the footage there, or correct `source`.")
    reading = settings.model_dump(include={"include", "labels", "classes", "sequences", "clips"})
    return read_footage(source, exclude=list(read_regions(settings.ignore, source).masks), **reading)


def extract(settings: DatasetSettings, folder: Path, footage: Footage | None = None) -> None:
    """Write a data set, or else leave it as it is and raise one error that lists every fault.

    Args:
        settings: Its entry under `datasets:`.
        folder: Where it goes.
        footage: Its clips and labels, if those are not what `read_source` gives.
    """
    footage, source = footage or read_source(settings), settings.source
    ignore = read_regions(settings.ignore, source)
    console.print(footage.describe())
    if settings.outlines is None:
        settings = settings.model_copy(update={"outlines": _only_points(footage)})
    shards = list(plan_shards(footage.clips, settings))
    problems, stop = list(footage.problems), Event()
    contents: dict[str, list[Content]] = defaultdict(list)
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
        writer = _Writer(settings, ignore, draft, packers, threads, stop, partial(progress.advance, task))

        def frames() -> Iterator[Frame]:
            for written in readers.map(writer.write_shard, shards):
                problems.extend(written.problems)
                for clip, signatures in written.signatures.items():
                    contents[clip].append(Content.of(signatures))
                yield from written.frames

        try:
            write_index(draft, frames(), footage.classes)
        finally:
            stop.set()  # Or Ctrl-C would wait for the end of every video.
        raise_together(f"{source} cannot be extracted", list(dict.fromkeys(problems)))
        write_contents(draft, {clip: Content.join(parts) for clip, parts in contents.items()})


def _only_points(footage: Footage) -> bool:
    targets = [t for each in footage.clips for label in each.labels.values() for t in label.targets]
    return bool(targets) and not any(target.box[2] for target in targets)


@dataclass(frozen=True)
class _Piece:
    """A frame or one tile of it. One that is not kept has only its clip and its signature."""

    clip: str
    signature: Signature
    frame: Callable[..., Frame] | None = None
    """Takes the places of the `arrays`, once they are written."""
    arrays: dict[str, Packed] = field(default_factory=dict)


@dataclass(frozen=True)
class _Written:
    """What went into one shard."""

    frames: list[Frame] = field(default_factory=list)
    signatures: dict[str, list[Signature]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Writer:
    settings: DatasetSettings
    ignore: Regions
    folder: Path
    packers: ThreadPoolExecutor
    threads: int
    stop: Event
    advance: Callable[[], None]

    def write_shard(self, parts: list[Part]) -> _Written:
        written = _Written()
        with Shard(self.folder, f"{parts[0].labelled.clip.name} {parts[0].span.start}") as shard:
            for job in self._in_turn(parts, written.problems):
                try:
                    for piece in job():
                        written.signatures[piece.clip].append(piece.signature)
                        if piece.frame:
                            blobs = {name: shard.write(packed) for name, packed in piece.arrays.items()}
                            written.frames.append(piece.frame(**blobs))
                except DimspotError as error:
                    written.problems.append(str(error))
        return written

    def _in_turn(self, parts: list[Part], problems: list[str]) -> Iterator[Callable[[], list[_Piece]]]:
        """For each frame, a function that gives its pieces. Only a few frames are in memory at once."""
        ahead: deque[Future[list[_Piece]]] = deque()
        for part in parts:
            for frame in self._read(part, problems):
                job = partial(self._pack, part, frame)
                if self.threads == 1:
                    yield job
                    continue
                ahead.append(self.packers.submit(job))
                if len(ahead) > self.threads:
                    yield ahead.popleft().result
            self.advance()
        yield from (future.result for future in ahead)

    def _read(self, part: Part, problems: list[str]) -> Iterator[ClipFrame]:
        """Every frame, kept or not: its labels are checked, and a still of it is known as a copy."""
        labelled, length = part.labelled, 0

        def wanted(index: int) -> bool:
            nonlocal length
            length = index + 1
            if self.stop.is_set():
                raise KeyboardInterrupt
            return index in part.span

        read = set()
        try:
            for frame in labelled.clip.frames(wanted, self.threads):
                read.add(frame.number)
                yield frame
        except FootageError as error:
            # Verdicts go by the footage's content, so mending a frame that none of them needs would lose all.
            if labelled.reviewed and all(number in read for number in labelled.labels if number in part.span):
                left_out = some([failure.path for failure in error.failures])
                console.print(f"What cannot be read of {left_out} holds no verdict, and is left out.")
            else:
                problems.extend(map(str, error.failures))
            if len(labelled.clip.files) == 1:
                return  # Its true length is unknown.
        problems.extend(labels_past_the_end(labelled, length))

    def _pack(self, part: Part, read: ClipFrame) -> list[_Piece]:
        labelled, pixels, side = part.labelled, read.pixels, self.settings.tile
        truth, ignored = frame_truth(labelled, read.number, pixels.shape), None
        if (stretch := labelled.stretch_of(read.number)) is None:
            return []
        label = labelled.labels.get(read.number)
        known = labelled.complete or label is not None
        if grown := bool(self.settings.outlines and known and truth.mask is None and part.keeps(read.number)):
            truth = truth._replace(mask=grown_mask(pixels, truth.targets))
        if self.ignore and part.keeps(read.number):
            try:
                ignored = self.ignore.mask(pixels.shape)
            except DimspotError as error:
                raise DimspotError(f"{read.file}: {error}") from error
            truth = truth.outside(ignored)
        source = Path(os.path.relpath(read.file, self.settings.source)).as_posix()
        if source.startswith("../"):  # Reviewed footage may lie anywhere, and may move.
            source = labelled.clip.name
        cut, pieces = cut_of(pixels, side) if side else None, []
        for suffix, region in _regions(pixels.shape, side):
            name, tile = labelled.clip.name + stretch + suffix, pixels[region]
            known_by = signature(tile, cut)
            if not part.keeps(read.number):
                pieces.append(_Piece(name, known_by))
                continue
            targets, crowds = (
                boxes.shifted(-region[1].start, -region[0].start).clipped(tile.shape)
                for boxes in (truth.targets, truth.crowds)
            )
            frame = partial(
                Frame,
                source=source,
                clip=name,
                index=read.number,
                # Trimmed, as the cells of the splits file are.
                group=(name if labelled.group == labelled.clip.name else labelled.group).strip(),
                split=labelled.split,
                sampled=part.near_sampled(read.number),
                labelled=known,
                boxes=targets.boxes.tolist(),
                classes=targets.classes.tolist(),
                flat=known_by.digest is None,
                time=read.time,
                crowd_boxes=crowds.boxes.tolist(),
                crowd_classes=crowds.classes.tolist(),
                grown=grown,
                judgement=label.judgement if label else None,
            )
            arrays = {"pixels": pixels, "mask": truth.mask, "ignored": ignored}
            packed = {key: pack(array[region]) for key, array in arrays.items() if array is not None}
            pieces.append(_Piece(name, known_by, frame, packed))
        return pieces


def _regions(shape: Sequence[int], side: int | None) -> list[tuple[str, Region]]:
    """Each tile's name and place. A remainder of under half a side joins the last tile: no pixel is lost."""
    if side is None:
        return [("", (slice(0, None), slice(0, None)))]
    rows, columns = (pairwise([0, *range(side, length - side // 2, side), length]) for length in shape[:2])
    return [(f"#x{xs[0]}y{ys[0]}", (slice(*ys), slice(*xs))) for ys, xs in product(rows, columns)]
