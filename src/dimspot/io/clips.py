"""Finding footage, and reading it frame by frame whatever its format."""

import mimetypes
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from dimspot.detections import Array
from dimspot.errors import Failure, FootageError
from dimspot.io.arrays import matlab_images
from dimspot.io.envi import envi_data, envi_header, is_envi_image
from dimspot.io.images import FITS_SUFFIXES, IMAGE_SUFFIXES, PAGED_SUFFIXES, has_suffix, only_page, open_pages
from dimspot.io.limits import reading, unusable
from dimspot.io.pages import Bookmark, Page

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".y4m", ".gif", ".ser"),
)
DETECT_MARKER = ".dimspot-detect.json"
"""A folder with this file holds the outputs of `detect`, which are neither footage nor labels."""
_NEVER_FOOTAGE = frozenset(
    ".txt .csv .tsv .json .jsonl .geojson .xml .yaml .yml .toml .ini .cfg .names .data .md .log .lock .dvc "  # noqa: SIM905
    ".pdf .doc .docx .xls .xlsx .ods .pptx .ipynb .pyc .m .sh .bat .onnx .pt .pth .ckpt .safetensors .cache "
    ".db .sqlite .parquet .srt .xmp .ovr .tfw .prj .wcs .lnk .mat".split()
)
"""Labels, documents, programs, models and sidecars. A `.mat` file that holds an image is read."""
_LEAST_BYTES = 64 * 1024
"""A smaller file with no suffix is a README or a licence."""


@dataclass(frozen=True, eq=False)
class ClipFrame:
    """One frame as it was read."""

    number: int
    """From 0 in its clip."""
    file: Path
    pixels: Array
    time: float | None = None
    """Seconds since the clip's first frame, where the source knows."""
    clock: datetime | None = None
    """The moment in UTC, at mid-exposure, where the source knows."""
    header: Mapping[str, Any] | None = None
    """A FITS image's header, as astropy reads it."""
    bookmark: Bookmark | None = None
    """Where a video can be read again from this frame on."""


@dataclass(frozen=True)
class Clip:
    """A still image, a video, or a sequence: a folder of images, a multi-page TIFF or a FITS cube."""

    name: str
    files: tuple[Path, ...]
    kind: Literal["still", "video", "sequence"]
    chip: str | None = None
    """Which image of each file, where the files are FITS and hold several."""

    def frames(
        self, wanted: Callable[[int], bool] | None = None, threads: int = 1, start: Bookmark | None = None
    ) -> Iterator[ClipFrame]:
        """Read the clip, one frame at a time.

        Args:
            wanted: Is given each frame's number, in order, and says whether to yield that frame. A frame's
                number and time do not depend on which others are wanted.
            threads: How many threads decode a video.
            start: The `bookmark` of the frame to begin at.

        Raises:
            FootageError: After the frames that could be read, with a record for each that could not.
        """
        failures: list[Failure] = []
        try:
            if self.files[1:]:
                yield from self._from_files(wanted, failures)
            else:
                yield from self._from_pages(wanted, threads, start, failures)
        except FootageError as error:
            failures.extend(error.failures)
        if failures:
            raise FootageError(*failures)

    def _from_pages(
        self,
        wanted: Callable[[int], bool] | None,
        threads: int,
        start: Bookmark | None,
        failures: list[Failure],
    ) -> Iterator[ClipFrame]:
        file = self.files[0]
        opened: AbstractContextManager[Iterable[Page]]
        if self.kind == "video":
            from dimspot.io.video import open_video

            opened = open_video(file, threads, start)
        else:
            opened = self._pages(file)
        with opened as pages:
            for number, page in enumerate(pages, start[0] if start else 0):
                if wanted and not wanted(number):
                    continue
                try:
                    with reading(file, "a video" if self.kind == "video" else "an image"):
                        pixels = page()
                except FootageError as error:
                    failures.append(
                        Failure(file, error.failures[0].cause, None if self.kind == "still" else number)
                    )
                else:
                    yield ClipFrame(number, file, pixels, page.time, page.clock, page.header, page.bookmark)

    def _from_files(
        self, wanted: Callable[[int], bool] | None, failures: list[Failure]
    ) -> Iterator[ClipFrame]:
        times = self._file_times()
        for number, file in enumerate(self.files):
            if wanted and not wanted(number):
                continue
            try:
                with self._pages(file) as pages:
                    page = only_page(file, pages)
                    frame = ClipFrame(number, file, page(), times.get(file), page.clock, page.header)
            except FootageError as error:
                failures.extend(error.failures)
            else:
                yield frame

    def _file_times(self) -> dict[Path, float]:
        """Seconds since the first exposure, if every header gives a later moment than the one before."""
        clocks = {}
        for file in self.files:
            if not has_suffix(file, FITS_SUFFIXES):
                return {}
            with suppress(FootageError), self._pages(file) as pages:
                if not pages[0].clock:
                    return {}
                clocks[file] = pages[0].clock
        moments = list(clocks.values())
        if any(later <= earlier for earlier, later in pairwise(moments)):
            return {}
        return {file: (clock - moments[0]).total_seconds() for file, clock in clocks.items()}

    @contextmanager
    def _pages(self, file: Path) -> Iterator[list[Page]]:
        with open_pages(file) as pages:
            if not (own := [page for page in pages if page.chip == self.chip]):
                chips = ", ".join(dict.fromkeys(str(page.chip) for page in pages))
                raise unusable(
                    file, f"holds the images {chips}, and not the one asked for. Save each to a file."
                )
            yield own

    def length_hint(self) -> int | None:
        """The number of frames, for a progress bar: a video's header may be wrong or silent."""
        if self.kind == "video":
            return self._probe()[0]
        if self.kind == "sequence" and not self.files[1:]:
            return _count_pages(self.files[0]).get(self.chip)
        return len(self.files)

    def fps(self) -> float | None:
        """A video's frames a second, on average."""
        return self._probe()[1] if self.kind == "video" else None

    def _probe(self) -> tuple[int | None, float | None]:
        from dimspot.io.video import probe

        try:
            return probe(self.files[0])
        except FootageError:  # `frames` reports it.
            return None, None


def natural_key(name: str | Path) -> tuple[list[list[str | int]], str]:
    """Sorts frame2 before frame10, whatever the letter case."""
    parts = (re.split(r"(\d+)", part.casefold()) for part in Path(name).parts)
    return [[int(run) if at % 2 else run for at, run in enumerate(runs)] for runs in parts], str(name)


def find_files(folder: Path) -> list[Path]:
    """Every file below `folder` that is not hidden, in natural order. Links are followed, loops are not."""

    def walk(here: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        if (real := here.resolve()) in above:
            return
        for entry in sorted(os.scandir(here), key=lambda entry: natural_key(entry.name)):
            if not entry.name.startswith(".") and entry.name != "__MACOSX":
                yield from walk(here / entry.name, (*above, real)) if entry.is_dir() else [here / entry.name]

    return list(walk(folder, ()))


def find_clips(source: Path) -> list[Clip]:
    """The clips in a file, or anywhere below a folder, each named by its path from there."""
    source = Path(source)
    if not source.exists():
        raise unusable(source, "there is no such file or folder.")
    if source.is_dir():
        files = filter(is_footage, find_files(source))
        return [clip for file in files for clip in clips_of(file.relative_to(source).as_posix(), file)]
    file = envi_data(source) or source
    if not is_footage(file):
        known = " ".join(IMAGE_SUFFIXES + VIDEO_SUFFIXES)
        raise unusable(
            source,
            "is not an image or a video, nor a MATLAB cube or an ENVI cube with its .hdr file. "
            f"Convert it to one of: {known}",
        )
    return clips_of(file.name, file)


def is_footage(file: Path) -> bool:
    """Whether dimspot reads this file as an image, a cube or a video. An ENVI cube goes by its data file."""
    if has_suffix(file, IMAGE_SUFFIXES + VIDEO_SUFFIXES):
        return True
    try:
        with reading(file, "an image"):
            return bool(matlab_images(file)) if has_suffix(file, (".mat",)) else is_envi_image(file)
    except FootageError:  # Reading it as footage will name the fault.
        return file.is_file()


def passed_over(files: Iterable[Path]) -> list[Failure]:
    """A record for each of `files` that dimspot does not read, and that could be footage all the same."""
    return [Failure(file, cause) for file in files if (cause := _why_passed_over(file))]


def _why_passed_over(file: Path) -> str | None:
    suffix = file.suffix.lower()
    if suffix in _NEVER_FOOTAGE or is_footage(file) or envi_data(file) or not file.is_file():
        return None
    if envi_header(file):
        return "was passed over, because its header says that it holds classes or spectra and no image."
    kind = mimetypes.types_map.get(suffix, "")
    if kind.startswith(("text/", "audio/")) or (not suffix and file.stat().st_size < _LEAST_BYTES):
        return None
    return "was passed over, because dimspot cannot read its format. If it is footage, convert or unpack it."


def chip_name(path: Path | str, chip: str | None) -> str:
    """How users see one image of a FITS file that holds several: `night/a.fits[CCD1]`."""
    return f"{path}[{chip}]" if chip else str(path)


def clips_of(name: str, file: Path) -> list[Clip]:
    """The clip in a file or, in a FITS file that holds several images, the clip of each."""
    if has_suffix(file, VIDEO_SUFFIXES):
        return [Clip(name, (file,), "video")]
    return [
        Clip(chip_name(name, chip), (file,), "sequence" if count > 1 else "still", chip)
        for chip, count in _count_pages(file).items()
    ]


def _count_pages(file: Path) -> Mapping[str | None, int]:
    """The number of frames in each chip."""
    if has_suffix(file, PAGED_SUFFIXES):
        with suppress(FootageError), open_pages(file) as pages:  # `frames` reports a fault.
            return Counter(page.chip for page in pages)
    return {None: 1}
