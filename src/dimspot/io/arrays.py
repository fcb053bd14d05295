"""One frame in a NumPy file: (H, W) or (H, W, bands). Nothing is unpickled."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.limits import check_size


@contextmanager
def open_array(path: Path) -> Iterator[list[Callable[[], Array]]]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield [lambda: _read(path, file)]
    else:
        with zipfile.ZipFile(path) as archive, archive.open(_choose(path, archive)) as member:
            yield [lambda: _read(path, member)]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _choose(path: Path, archive: zipfile.ZipFile) -> str:
    """The only 3-D array of an archive or, where it has none, the only 2-D one."""
    shapes = {}
    for name in archive.namelist():
        with archive.open(name) as member:
            shapes[name] = _header(member)[0]
    cubes, planes = ([name for name, shape in shapes.items() if len(shape) == rank] for rank in (3, 2))
    if len(candidates := cubes or planes) != 1:
        found = ", ".join(f"{name.removesuffix('.npy')} {shape}" for name, shape in shapes.items())
        raise DimspotError(
            f"{path}: cannot tell which array is the image among: {found}. Save it alone, with numpy.save."
        )
    return candidates[0]


def _read(path: Path, file: IO[bytes]) -> Array:
    shape, dtype = _header(file)
    if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "buif":
        raise DimspotError(
            f"{path}: holds {dtype} of shape {shape}. "
            "Save numbers of shape (height, width) or (height, width, bands)."
        )
    check_size(path, shape)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
