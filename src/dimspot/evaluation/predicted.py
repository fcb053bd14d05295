"""Any tool's predictions: boxes in a label format, a folder of masks or maps, or what `detect` wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.detector import Prediction
from dimspot.errors import DimspotError, raise_together
from dimspot.inference.pictures import MASKS
from dimspot.inference.record import MARKER, detected_sources
from dimspot.inference.tables import TABLE
from dimspot.io.clips import find_files
from dimspot.io.images import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    PAGED_SUFFIXES,
    has_suffix,
    mask_of,
    read_painted,
)
from dimspot.io.labels import Entry, FrameLabel, Ids, read_labels
from dimspot.pixels import grey

MAX_CLASS_NUMBER = 31
"""Pictures of whole numbers that never pass this hold class numbers, not scores."""
_MAX_KEPT_PIXELS = 4096
"""A mask with more pixels set than this is decoded again when it is scored, to bound the memory."""


@dataclass(frozen=True)
class Predicted:
    """A frame's picture, be it mask or map, is the `mask_file` of its label."""

    source: Path
    kind: Literal["boxes", "masks", "maps", "detections"]
    entries: list[Entry]
    min_score: float
    probabilities: bool
    classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kept: dict[Path, tuple[tuple[int, ...], Array]] = field(default_factory=dict)
    """The shape, and the flat indices of the set pixels, of masks that have been decoded."""

    def prediction(self, label: FrameLabel | None, shape: Sequence[int] | None) -> Prediction:
        """What was predicted for a frame of `shape` (H, W), which None leaves to the files."""
        if label is None:
            return Prediction(Detections.empty())
        if (kept := self.kept.get(label.file)) and tuple(shape or kept[0]) == kept[0]:
            pixels = np.zeros(kept[0], bool)
            pixels.flat[kept[1]] = True
            return Prediction(Detections.from_mask(pixels), mask=pixels)
        if self.kind != "maps":
            found, mask = label.resolve(shape)
            return Prediction(found, mask=mask)
        scores = _read_map(label.file, self.min_score)
        if shape and scores.shape != tuple(shape):
            raise DimspotError(
                f"{label.file}: is a map of {scores.shape[1]} x {scores.shape[0]}, but its frame is "
                f"{shape[1]} x {shape[0]}. Resize it to the frame's size."
            )
        mask = scores >= self.min_score
        return Prediction(Detections.from_mask(mask, scores), scores, scores, mask)


def read_predicted(path: Path, min_score: float | None, ids: Ids) -> Predicted:
    """The predictions in a file or folder. `ids` are those of the labels, which COCO results refer to."""
    if (path / MARKER).is_file():
        if not (sources := detected_sources(path)):
            raise DimspotError(f"{path}: `detect` has finished no file there. Run it again, to its end.")
        return _detections(path, sources, min_score)
    files = find_files(path) if path.is_dir() else [path]
    pictures = [file for file in files if has_suffix(file, IMAGE_SUFFIXES)]
    if path.exists() and len(pictures) == len(files) > 0:
        return _pictures(path, pictures, min_score)
    # Ultralytics writes no file where it finds nothing.
    if path.exists() and not any(file.stat().st_size for file in files):
        return Predicted(path, "boxes", [], -np.inf, True, notes=[f"{path} is empty"])
    boxes = _boxes(path, min_score, ids)
    if boxes is None and not pictures:
        raise DimspotError(f"{path}: holds no predictions. Give masks, maps, or boxes as CSV, COCO or YOLO.")
    return boxes or _pictures(path, pictures, min_score)


def _boxes(path: Path, min_score: float | None, ids: Ids) -> Predicted | None:
    found = read_labels(path, truth_ids=ids)
    raise_together(f"The predictions in {path} need correcting", found.problems)
    if found.format in (None, "masks"):
        return None
    scores = [t.score for entry in found.entries for label in entry.frames.values() for t in label.targets]
    notes = list(found.notes)
    if scores and not found.scored:
        notes.append("the boxes have no scores, so AP takes them in their file's order")
    if min(scores, default=0) < 0:
        notes.append("ap_centre and the ROC count only scores above 0")
    # Pictures beside boxes are seldom masks: most tools save the images with the boxes drawn in.
    entries = [entry for entry in found.entries if not any(f.mask_file for f in entry.frames.values())]
    threshold = -np.inf if min_score is None else min_score
    return Predicted(path, "boxes", entries, threshold, max(scores, default=0) <= 1, found.classes, notes)


def _detections(folder: Path, sources: Mapping[str, str], min_score: float | None) -> Predicted:
    """The table has no row for footage in which nothing was found, so the folder's record names it."""
    table = _boxes(folder / TABLE, min_score, Ids()) or Predicted(folder, "boxes", [], -np.inf, True)
    rows = {entry.name: entry for entry in table.entries}
    masks = {source: _masks_of(folder / MASKS, name) for source, name in sources.items()}
    # A mask holds the blobs of the run's own threshold.
    with_masks = min_score is None and all(masks.values())
    entries = []
    for source, files in masks.items():
        entry = rows.pop(source.strip(), None) or Entry(source, folder / TABLE, moving=True)
        if None in files:  # One image of a sequence has its rows under its number in that sequence.
            entry = replace(entry, frames=dict(enumerate(entry.frames.values())), moving=False)
        for number, file in files.items() if with_masks else ():
            entry.frame(number or 0).mask_file = file
        entries.append(entry)
    notes = [f"detect did not finish {source}, so its rows are left out" for source in rows]
    return replace(table, source=folder, kind="detections", entries=entries, notes=table.notes + notes)


def _masks_of(folder: Path, name: str) -> dict[int | None, Path]:
    """An image's mask under the key None, or a video's by frame."""
    if name.endswith(".png"):
        return {None: folder / name}
    return {int(file.stem): file for file in (folder / name).glob("*.png") if file.stem.isdigit()}


def _pictures(path: Path, files: Sequence[Path], min_score: float | None) -> Predicted:
    """Masks or maps, judged over all files: the map of an empty frame alone looks like a mask."""
    graded, maps, unit, peak = False, False, True, 0.0
    kept = {}
    for file in files:
        if maps and not has_suffix(file, PAGED_SUFFIXES + ARRAY_SUFFIXES):
            continue  # Only floats have more to tell.
        try:
            pixels = read_painted(file)
        except DimspotError:  # It is named when its frame is scored.
            continue
        if not maps and len(inside := np.flatnonzero(mask_of(pixels))) <= _MAX_KEPT_PIXELS:
            kept[file] = pixels.shape[:2], inside
        if pixels.ndim == 3 and (pixels != pixels[..., :1]).any():
            continue
        values = pixels[np.isfinite(pixels) & (pixels != 0)]
        if not values.size:
            continue
        low, high = float(values.min()), float(values.max())
        if pixels.dtype.kind == "f":
            graded |= low < high or high not in (1, 255)
            unit &= low >= 0 and high <= 1
            peak = np.inf
        else:
            graded, peak = graded or low < high, max(peak, high)
        maps = graded and peak > MAX_CLASS_NUMBER
    if maps and not unit and min_score is None:
        raise DimspotError(
            f"{path}: its maps do not run from 0 to 1, so they have no usual threshold. Give --min-score."
        )
    if not maps and min_score is not None:
        raise DimspotError(f"{path}: holds masks, which have no scores. Leave out --min-score.")
    threshold = 0.5 if min_score is None else min_score
    entries = [
        Entry(file.name, file, {0: FrameLabel(file, mask_file=file, mask_class=DEFAULT_CLASS)})
        for file in files
    ]
    if maps:
        return Predicted(path, "maps", entries, threshold, unit and threshold <= 1)
    return Predicted(path, "masks", entries, threshold, unit, kept=kept)


def _read_map(file: Path, min_score: float) -> Array:
    """(H, W) floats. Whole numbers become shares of full scale, unless `min_score` is in their own units."""
    pixels = grey(read_painted(file))
    scale = np.iinfo(pixels.dtype).max if pixels.dtype.kind != "f" and min_score <= 1 else 1
    return np.nan_to_num(np.divide(pixels, scale, dtype=np.float32))
