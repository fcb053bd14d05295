"""Handing each file to the reader of the format that its content shows."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io.labels import coco, daub, drone_vs_bird, mot, splits, spreadsheet, unknown, visdrone, yolo
from dimspot.io.labels.anti_uav import read_anti_uav
from dimspot.io.labels.builder import LabelBuilder
from dimspot.io.labels.cvat import read_cvat
from dimspot.io.labels.label_studio import read_label_studio
from dimspot.io.labels.labelme import read_labelme
from dimspot.io.labels.matlab import read_matlab
from dimspot.io.labels.names import fold, split_named
from dimspot.io.labels.problems import Problems
from dimspot.io.labels.rows import Row, read_rows
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.spotgeo import read_spotgeo
from dimspot.io.labels.unknown import Likeness
from dimspot.io.labels.voc import read_voc
from dimspot.io.table import NoHeaderError, read_table
from dimspot.io.text import read_json, read_start, read_text, read_xml, read_yaml

_TEXT_FORMATS = {
    "visdrone": (visdrone.fits, visdrone.read_visdrone),
    "drone-vs-bird": (drone_vs_bird.fits, drone_vs_bird.read_drone_vs_bird),
    "mot": (mot.fits, mot.read_mot),
    "yolo": (yolo.fits, yolo.read_yolo),
    "daub": (daub.fits, daub.read_daub),
}
"""For each, the test of one row and the reader of all its files. The narrowest test comes first."""
_OTHER_TEXT = ("", ".dat", ".gt", ".ann", ".anno", ".label", ".labels", ".lst", ".jsonl", ".ndjson", ".odgt")


class Reader:
    """Reads the label files of a scan into one `LabelBuilder` for each format.

    Args:
        scan: The files.
        wanted: The format that the user names, if any.
        classes: The classes that the user allows, if they are limited.
        truth_ids: Given where the files are predictions, and not labels.
    """

    def __init__(
        self, scan: Scan, wanted: str | None, classes: Sequence[str] | None, truth_ids: coco.Ids | None
    ) -> None:
        self.scan, self.wanted, self.truth_ids = scan, wanted, truth_ids
        self.builders: dict[str, LabelBuilder] = defaultdict(partial(LabelBuilder, classes))
        self.ids = coco.Ids()
        self.problems = Problems()
        """Faults of files whose format cannot be told."""
        self.unknown: dict[Path, Likeness] = {}
        """The files that no reader took, and how much each looks like labels."""
        self._texts: dict[str | None, list[tuple[Path, str]]] = defaultdict(list)

    def read(self, suffixes: Sequence[str] | None) -> None:
        """Read the files that have one of `suffixes`, or all files."""
        readers = {".json": self._json, ".geojson": self._json, ".xml": self._xml, ".txt": self._text}
        readers |= {".csv": self._table, ".tsv": self._table, ".mat": self._matlab}
        for path in self.scan.others:
            file = self.scan.root / path
            if suffixes is None or file.suffix.lower() in suffixes:
                with self.problems.at(file):
                    readers.get(file.suffix.lower(), self._other)(file)
        self._adopt(self._texts.pop(None, []))
        for name, files in self._texts.items():
            with self.builders[str(name)].at(self.scan.root):
                _TEXT_FORMATS[str(name)][1](files, self.scan, self.builders[str(name)], bool(self.truth_ids))

    def only_format(self) -> str | None:
        """The format that was found. Raises DimspotError if there are several."""
        found = {name: each for name, each in self.builders.items() if each.entries or each.problems}
        # A stray empty file does not make a second format.
        found = {name: each for name, each in found.items() if each.used or each.problems} or found
        if len(found) > 1 and any(each.used or each.problems for each in found.values()):
            examples = (
                f"{name} ({each.entries[0].file if each.entries else each.problems[0]})"
                for name, each in found.items()
            )
            raise DimspotError(
                f"{self.scan.root}: holds labels in more than one format: {' and '.join(examples)}. "
                f"Say which to read, as in `--labels {next(iter(found))}`, or with `labels:` in params.yaml."
            )
        # Predictions that hold nothing are still an answer.
        return next(iter(found or (self.builders if self.truth_ids else ())), None)

    def _json(self, file: Path) -> None:
        data = read_json(file)
        keys = data.keys() if isinstance(data, dict) else set()
        first = data[0].keys() if isinstance(data, list) and data and isinstance(data[0], dict) else set()
        if {"images", "annotations"} <= keys:
            name, read = "coco", partial(coco.read_coco, ids=self.ids)
        elif self.truth_ids and ("image_id" in first or data == []):
            name, read = "coco", partial(coco.read_results, ids=self.truth_ids)
        elif {"data", "annotations"} <= first or "annotation_id" in first:
            name, read = "label-studio", partial(read_label_studio)
        elif "shapes" in keys and keys & {"imagePath", "imageData", "imageHeight"}:
            name, read = "labelme", partial(read_labelme)
        elif "gt_rect" in keys:
            name, read = "anti-uav", partial(read_anti_uav)
        elif "object_coords" in first:
            name, read = "spotgeo", partial(read_spotgeo)
        else:
            self.unknown[file] = unknown.judge_tree(data, file, self.scan)
            return
        with self.builders[name].at(file):
            read(data, file, self.scan, self.builders[name])

    def _xml(self, file: Path) -> None:
        root = read_xml(file)
        if root.tag == "annotation":
            name, read = "voc", read_voc
        elif root.tag == "annotations" and (
            not len(root) or root[0].tag in ("version", "meta", "image", "track")
        ):
            name, read = "cvat", read_cvat
        else:
            self.unknown[file] = unknown.judge_tree({root.tag: unknown.xml_tree(root)}, file, self.scan)
            return
        with self.builders[name].at(file):
            read(root, file, self.scan, self.builders[name])

    def _matlab(self, file: Path) -> None:
        if not read_matlab(file, self.scan, self.builders["matlab"]):
            self._other(file)

    def _table(self, file: Path) -> None:
        """A table of clips is read once the clips are known."""
        try:
            table = read_table(file, spreadsheet.COLUMNS, spreadsheet.has_positions)
        except DimspotError as error:
            if not splits.is_clips_table(file):
                self.unknown[file] = unknown.judge_text(read_start(file), file, self.scan)
                if self.unknown[file] and not isinstance(error, NoHeaderError):
                    del self.unknown[file]
                    raise
        else:
            with self.builders["csv"].at(file):
                spreadsheet.read_spreadsheet(table, self.scan, self.builders["csv"])

    def _text(self, file: Path) -> None:
        try:
            text = read_text(file)
        except DimspotError:
            if unknown.judge_text(read_start(file), file, self.scan):
                raise
            return
        # MOTChallenge ships a detector's output beside its labels.
        if fold(file.stem) == "det" and not self.truth_ids:
            return
        name = self._text_format(text, file)
        if name == "mot" and not self._has_mot_header(file):
            self._table(file)
        else:
            self._texts[name].append((file, text))

    def _text_format(self, text: str, file: Path) -> str | None:
        """The format that half of the first rows have, so that a bad cell hides no file."""
        rows = list(islice(read_rows(text), unknown.SAMPLE_ROWS))
        for name in sorted(_TEXT_FORMATS, key=lambda name: name != self.wanted):
            fits = _TEXT_FORMATS[name][0]
            if name == "daub":  # Its rows start with a path, and most may have no box.
                if any(fits(Row(0, line, []), file, self.scan) for line in text.split("\n")):
                    return name
            elif rows and 2 * sum(fits(row, file, self.scan) for row in rows) >= len(rows):
                return name
        return None

    def _has_mot_header(self, file: Path) -> bool:
        """Whether the file has no header, or one that puts the box where MOT has it."""
        with suppress(NoHeaderError):
            columns = read_table(file, spreadsheet.COLUMNS, spreadsheet.has_positions).columns
            return [columns.get(name) for name in "xywh"] == [2, 3, 4, 5]
        return True

    def _adopt(self, files: Sequence[tuple[Path, str]]) -> None:
        """Give text files that are empty or damaged the format of the files around them."""
        folders = {file.parent: name for name, known in self._texts.items() for file, _ in known}
        wanted = self.wanted if self.wanted in _TEXT_FORMATS else None
        usual = wanted or next(iter(self._texts), None)
        for file, text in files:
            own = fold(file.stem) in mot.OWN_NAMES
            named = own or (self.scan.names_footage(file) and not split_named(file.stem))
            name, likeness = (
                "mot" if own else folders.get(file.parent),
                unknown.judge_text(text, file, self.scan),
            )
            if text.strip(" \t\n,;"):
                meant, name = named and bool(likeness or _is_cut_short(text)), name or wanted
            else:
                meant = named or not self.scan.stems
                name = name or usual or (None if fold(file.stem) in self.scan.clips else "yolo")
            # A DAUB list is not named after its footage.
            if meant and name and name != "daub":
                self._texts[name].append((file, text))
            else:
                self.unknown[file] = likeness

    def _other(self, file: Path) -> None:
        suffix = file.suffix.lower()
        if suffix in _OTHER_TEXT and file.is_file():
            self.unknown[file] = unknown.judge_text(read_start(file), file, self.scan)
        elif suffix in (".yaml", ".yml"):
            with suppress(DimspotError):  # OpenCV's calibration files are no valid YAML.
                self.unknown[file] = unknown.judge_tree(read_yaml(file), file, self.scan)
        else:
            self.unknown[file] = unknown.judge_name(file, self.scan)


def _is_cut_short(text: str) -> bool:
    """Whether a text is one line of nothing but numbers, however few."""
    return not text.strip().strip("0123456789.,;- \t")
