"""The stored data set: a folder of `dataset.json`, `frames.jsonl`, `content.jsonl` and shards of pixels."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import zstandard

from dimspot.datasets import codec
from dimspot.datasets.content import Content, signature
from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.io.files import file_hash
from dimspot.io.labels import Judgement
from dimspot.pixels.stream import around

FORMAT = 3
HEADER, INDEX, CONTENT = "dataset.json", "frames.jsonl", "content.jsonl"
_BLOBS = ("pixels", "mask", "base", "ignored")


class Blob(NamedTuple):
    """Where one compressed array lies. `shard` is relative to the data set's folder."""

    shard: str
    offset: int
    length: int
    shape: Sequence[int]
    dtype: str
    digest: str

    @property
    def key(self) -> str:
        """Equal for identical arrays, wherever they are stored."""
        return f"{self.digest}{self.shape}"


@dataclass(frozen=True)
class Frame:
    """One line of the index."""

    source: str
    """The file that the frame came from, from the data set's source folder, or else its reviewed clip."""
    clip: str
    """The sequence that it belongs to. A still image is a clip of its own."""
    index: int
    """Its number in the clip, from 0."""
    group: str
    """Frames of one group never straddle splits."""
    pixels: Blob
    split: str | None = None
    """The split that the user gave it, if any."""
    sampled: bool = True
    """False for a frame kept only as the neighbour of a sampled one."""
    labelled: bool = False
    """False for a frame that nobody labelled, which is not the same as an empty one."""
    boxes: Sequence[Sequence[float]] = ()
    classes: Sequence[str] = ()
    mask: Blob | None = None
    base: Blob | None = None
    """For a frame with planted targets: its background. `pixels` then holds only the bits that differ."""
    flat: bool = False
    """All pixels are equal, so a twin in another split is no leak."""
    time: float | None = None
    """Seconds since the clip's first frame, where the source knows."""
    crowd_boxes: Sequence[Sequence[float]] = ()
    crowd_classes: Sequence[str] = ()
    ignored: Blob | None = None
    """The mask of the data set's `ignore` regions."""
    grown: bool = False
    """Whether `mask` was grown from points or boxes. It then serves for training, and is not scored."""
    judgement: Judgement | None = None
    """For a frame whose labels come from a review."""

    @property
    def negatives(self) -> Detections:
        """The events that a review rejected."""
        return Detections.from_boxes(self.judgement.negatives if self.judgement else [])

    @property
    def model_labelled(self) -> bool:
        return self.judgement is not None and self.judgement.by_model

    @property
    def planted(self) -> bool:
        return self.base is not None

    @property
    def twin_key(self) -> str | None:
        """Equal for identical frames. None where a twin is no leak, and for a planted frame."""
        return None if self.flat or self.planted else self.pixels.key

    @property
    def shape(self) -> Sequence[int]:
        return self.pixels.shape

    @property
    def truth(self) -> Detections:
        return Detections.from_boxes(self.boxes, list(self.classes))

    @property
    def relative_boxes(self) -> Array:
        """(N, 4) x, y, w, h as shares of the frame's sides."""
        return np.reshape(self.boxes, (-1, 4)) / np.tile(self.shape[1::-1], 2)

    @property
    def crowds(self) -> Detections:
        """Regions in which a detection is neither a hit nor a false alarm, as COCO's `iscrowd` marks."""
        return Detections.from_boxes(self.crowd_boxes, list(self.crowd_classes))

    def moved(self, old: Path, new: Path) -> "Frame":
        """This frame of the data set in folder `old`, as one in folder `new` refers to it."""
        prefix = Path(os.path.relpath(old, new)).as_posix()
        blobs = {name: blob for name in _BLOBS if (blob := getattr(self, name))}
        return replace(self, **{name: b._replace(shard=f"{prefix}/{b.shard}") for name, b in blobs.items()})


class Packed(NamedTuple):
    """One compressed array that is yet to be written."""

    data: bytes
    shape: Sequence[int]
    dtype: str
    digest: str


def pack(array: Array, base: Array | None = None) -> Packed:
    """Compress `array`, or only how it differs from `base`, which has the same shape and type."""
    data = codec.encode(array if base is None else codec.bits(array) ^ codec.bits(base))
    return Packed(data, list(array.shape), array.dtype.name, hashlib.sha256(data).hexdigest()[:20])


class Shard:
    """Writes arrays into one file of a data set's folder. Use it in a `with` block, from one thread."""

    def __init__(self, folder: Path, key: str) -> None:
        # Named by its key and not by its position, so that adding a clip leaves the other files as they are.
        self._name = f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.shard"
        self._file = (folder / self._name).open("xb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, array: Array, base: Array | None = None) -> Blob:
        return self.write(pack(array, base))

    def write(self, packed: Packed) -> Blob:
        offset = self._file.tell()
        self._file.write(packed.data)
        return Blob(self._name, offset, len(packed.data), packed.shape, packed.dtype, packed.digest)


def write_index(folder: Path, frames: Iterable[Frame], classes: Sequence[str]) -> None:
    """Finish a data set. `frames` is consumed one at a time, before `classes` is read."""
    with (folder / INDEX).open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(frame, separators=(",", ":"), default=vars) + "\n" for frame in frames)
    (folder / HEADER).write_text(json.dumps({"format": FORMAT, "classes": list(classes)}) + "\n")


def write_contents(folder: Path, contents: Mapping[str, Content]) -> None:
    """Store what each clip shows, the frames that were not kept included."""
    with (folder / CONTENT).open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps({"clip": clip, **each.record()}) + "\n" for clip, each in contents.items())


class Dataset:
    """A stored data set, open for reading. Its index is in memory, and pixels are read when asked for.

    Args:
        folder: Such as `data/datasets/<name>`.

    Attributes:
        classes: The names that its labels may use.
        frames: Every stored frame, planted ones and neighbours included.
    """

    def __init__(self, folder: Path) -> None:
        if not (folder / HEADER).is_file():
            raise DimspotError(f"{folder} holds no data set. Run `dvc repro`, or `dvc pull`.")
        header = json.loads((folder / HEADER).read_text())
        if header["format"] > FORMAT:
            raise DimspotError(
                f"{folder} has format {header['format']}, from a newer dimspot. Upgrade dimspot."
            )
        self.folder = folder
        self.classes: tuple[str, ...] = tuple(header["classes"])
        with (folder / INDEX).open(encoding="utf-8") as file:
            self.frames = [_parse(line) for line in file]

    @cached_property
    def hash(self) -> str:
        """Covers pixels too, since the index holds their digests."""
        return file_hash(self.folder / INDEX)

    @cached_property
    def clips(self) -> dict[str, dict[int, Frame]]:
        """Each clip's frames, by number."""
        clips: dict[str, dict[int, Frame]] = {}
        for frame in self.frames:
            clips.setdefault(frame.clip, {})[frame.index] = frame
        return clips

    @cached_property
    def contents(self) -> dict[str, Content]:
        """What each clip shows. Planted clips are left out, since they show their backgrounds."""
        if (self.folder / CONTENT).is_file():
            with (self.folder / CONTENT).open(encoding="utf-8") as file:
                return {line["clip"]: Content.from_record(line) for line in map(json.loads, file)}
        signatures = defaultdict(list)  # Format 1 has only the stored frames to go by.
        for frame in self.frames:
            if not frame.planted:
                signatures[frame.clip].append(signature(self.pixels(frame)))
        return {clip: Content.of(each) for clip, each in signatures.items()}

    def pixels(self, frame: Frame) -> Array:
        """(H, W) or (H, W, bands), in the type of the source."""
        pixels = self._read(frame.pixels)
        if frame.base:
            codec.bits(pixels)[...] ^= codec.bits(self._read(frame.base))
        return pixels

    def mask(self, frame: Frame) -> Array | None:
        """(H, W) booleans, or None for a frame that was labelled with boxes or points alone."""
        return self._read(frame.mask) if frame.mask else None

    def ignored(self, frame: Frame) -> Array | None:
        """(H, W) booleans that mark the data set's `ignore` regions, or None if it has none."""
        return self._read(frame.ignored) if frame.ignored else None

    def window(self, frame: Frame, before: int, after: int) -> list[Array]:
        """The pixels of `frame` and its neighbours, mirrored at the clip's ends as `detect` does."""
        return [self.pixels(each) for each in around(self.clips[frame.clip], frame.index, before, after)]

    def _read(self, blob: Blob) -> Array:
        path = self.folder / blob.shard
        with path.open("rb") as file:
            file.seek(blob.offset)
            data = file.read(blob.length)
        try:
            return codec.decode(data, blob.shape, blob.dtype)
        except zstandard.ZstdError as error:
            # Without a target, that command would also delete footage added since the last `dvc add`.
            fix = f"dvc checkout --force {os.path.normpath(path.parent)}"
            raise DimspotError(f"{path} is damaged ({error}). Run `{fix}`.") from error


def _parse(line: str) -> Frame:
    fields = json.loads(line)
    fields.pop("finite", None)  # Format 1 had it.
    blobs = {key: Blob(*fields[key]) for key in _BLOBS if fields.get(key)}
    if fields.get("judgement"):
        fields["judgement"] = Judgement(**fields["judgement"])
    return Frame(**fields | blobs)
