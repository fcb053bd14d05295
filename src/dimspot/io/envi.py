"""ENVI cubes: a file of bare numbers, and a `.hdr` file beside it that describes them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dimspot.io.limits import check_size
from dimspot.io.pages import Page, without_nodata

ENVI_SUFFIXES = (".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube", ".hyspex")


def envi_header(data: Path) -> Path | None:
    """The header of a data file: `cube.img.hdr` or `cube.hdr`, for `cube.img` or `cube`."""
    stems = [data.name, data.stem] if data.suffix.lower() in ENVI_SUFFIXES else [data.name]
    return _first_file([data.with_name(stem + suffix) for stem in stems for suffix in (".hdr", ".HDR")])


def envi_data(header: Path) -> Path | None:
    """The data file of a header, or None where `header` is not one or stands alone."""
    if header.suffix.lower() != ".hdr":
        return None
    suffixes = ("", *ENVI_SUFFIXES, *(suffix.upper() for suffix in ENVI_SUFFIXES))
    return _first_file([header.with_name(header.stem + suffix) for suffix in suffixes])


def _first_file(paths: list[Path]) -> Path | None:
    return next(filter(Path.is_file, paths), None)


def is_envi_image(data: Path) -> bool:
    """Whether `data` has a header, and is neither a map of classes nor a library of spectra."""
    if not (header := envi_header(data)):
        return False
    from spectral.io import envi

    with warnings.catch_warnings(action="ignore"):  # Of keys in upper case, which it reads all the same.
        kind = envi.read_envi_header(str(header)).get("file type", "").lower()
    return kind not in ("envi classification", "envi spectral library")


@contextmanager
def open_envi(data: Path) -> Iterator[list[Page]]:
    """The (H, W, bands) cube as it is stored, in any interleave and byte order."""
    from spectral.io import envi

    with warnings.catch_warnings(action="ignore"):
        cube = envi.open(str(envi_header(data.absolute())), str(data.absolute()))
    with cube.fid:
        check_size(data, cube.shape)
        if data.stat().st_size < cube.offset + np.prod(cube.shape) * cube.sample_size:
            raise ValueError("it is shorter than its header says")
        nodata = cube.metadata.get("data ignore value")
        yield [Page(lambda: without_nodata(np.array(cube.open_memmap()), float(nodata) if nodata else None))]
