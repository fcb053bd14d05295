"""Handing each file to the reader of the format that its content shows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io.labels import coco, mot, splits, spreadsheet, yolo
from dimspot.io.labels.book import Book
from dimspot.io.labels.cvat import read_cvat
from dimspot.io.labels.label_studio import read_label_studio
from dimspot.io.labels.matlab import read_matlab
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.voc import read_voc
from dimspot.io.table import NoHeaderError, read_table
from dimspot.io.text import read_json, read_text, read_xml


class Reader:
    """`truth_ids` is given where the files are predictions, and not labels."""

    def __init__(self, scan: Scan, classes: Sequence[str] | None, truth_ids: coco.Ids | None) -> None:
        self.scan, self.truth_ids = scan, truth_ids
        self.books: dict[str, Book] = defaultdict(partial(Book, classes))
        self.ids = coco.Ids()
        self.unread = Book()
        """Faults of files whose format cannot be told."""
        self.headless: list[str] = []
        """Tables that would be at fault if they were meant as labels."""
        self._yolo: dict[str, tuple[Path, str]] = {}

    def read(self, suffixes: Sequence[str]) -> None:
        readers = {".json": self._json, ".xml": self._xml, ".txt": self._text, ".mat": self._matlab}
        for path in self.scan.others:
            if (suffix := f".{path.rpartition('.')[2].lower()}") in suffixes:
                with self.unread.at(file := self.scan.root / path):
                    readers.get(suffix, self._table)(path, file)
        # A text file that only has the name of an image is a label where others are, and else a note.
        texts = [text for _, text in self._yolo.values()]
        if any(map(yolo.looks_like_yolo, texts)) or (texts and not any(text.strip() for text in texts)):
            yolo.read_yolo(self._yolo, self.scan, self.books["yolo"])

    def only_format(self) -> str | None:
        found = {name: book for name, book in self.books.items() if book.entries or book.problems}
        # A stray empty file does not make a second format.
        found = {name: book for name, book in found.items() if book.used or book.problems} or found
        if len(found) > 1:
            examples = (
                f"{name} ({book.entries[0].file if book.entries else book.problems[0]})"
                for name, book in found.items()
            )
            raise DimspotError(
                f"{self.scan.root}: holds labels in more than one format: {' and '.join(examples)}. "
                f"Say which to read, as in `labels: {next(iter(found))}`."
            )
        return next(iter(found), None)

    def _json(self, path: str, file: Path) -> None:
        data = read_json(file)
        first = data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}
        if isinstance(data, dict) and {"images", "annotations"} <= data.keys():
            with self.books["coco"].at(file):
                coco.read_coco(data, file, self.books["coco"], self.ids)
        elif "image_id" in first and self.truth_ids:
            coco.read_results(data, file, self.books["coco"], self.truth_ids)
        elif {"data", "annotations"} <= first.keys() or "annotation_id" in first:
            read_label_studio(data, file, self.books["label-studio"], self.scan.stems)
        else:
            self._pass_over(path)

    def _xml(self, path: str, file: Path) -> None:
        root = read_xml(file)
        if root.tag not in ("annotation", "annotations"):
            self._pass_over(path)
            return
        name, read = ("voc", read_voc) if root.tag == "annotation" else ("cvat", read_cvat)
        with self.books[name].at(file):
            read(root, file, self.books[name], self.scan.stems)

    def _text(self, path: str, file: Path) -> None:
        named = (stem := fold(file.stem)) in self.scan.stems
        try:
            text = read_text(file)
        except DimspotError:
            if named or stem in mot.OWN_NAMES:
                raise
            self._pass_over(path)
            return
        if mot.looks_like_mot(text, stem):
            # MOTChallenge ships a detector's output beside its labels.
            if self.truth_ids or stem != "det":
                mot.read_mot(text, file, self.books["mot"], self.truth_ids is not None)
        elif named or yolo.looks_like_yolo(text) or not (text.strip() or self.scan.stems):
            self._yolo[path] = file, text

    def _matlab(self, path: str, file: Path) -> None:
        book = self.books["matlab"]
        before = len(book.entries)
        read_matlab(file, book, self.scan.stems)
        if len(book.entries) == before:
            self._pass_over(path)

    def _table(self, path: str, file: Path) -> None:
        try:
            table = read_table(file, spreadsheet.COLUMNS, spreadsheet.has_positions)
        except NoHeaderError:
            try:
                read_table(file, splits.COLUMNS, splits.has_assignments)
            except NoHeaderError:
                fault = f"{file}: has no header row with positions. Add one, such as frame,x,y,w,h,class."
                clip = footage_named(file)
                meant = not clip or fold(clip) in self.scan.stems
                (self.books["csv"].problems if meant else self.headless).append(fault)
        else:
            with self.books["csv"].at(file):
                spreadsheet.read_spreadsheet(table, self.books["csv"], self.scan.stems)

    def _pass_over(self, path: str) -> None:
        if not self.unread.notes:
            self.unread.note(f"files in no known label format are left out, such as {path}")
