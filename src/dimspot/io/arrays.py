"""One frame in a NumPy or MATLAB file: (H, W) or (H, W, bands). Nothing is unpickled."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from dimspot.detections import Array
from dimspot.io.limits import check_size, unusable
from dimspot.io.pages import Page

Shapes = Mapping[str, tuple[int, ...]]

_MATLAB_NUMBERS = re.compile(r"single|double|u?int\d+")
_LABEL_NAME = re.compile(r"(^|_)(gt|map|masks?|labels?|truth|ground_?truth)\d*($|_)", re.IGNORECASE)
_LEAST_SIDE = 12
"""A narrower MATLAB array is a table: of wavelengths, say, or of boxes in the ten columns of MOT."""


@contextmanager
def open_numpy(path: Path) -> Iterator[list[Page]]:
    """The array of a `.npy` file, or the image among those of a `.npz` file."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield [Page(partial(_read, path, file))]
        return
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                shapes[name.removesuffix(".npy")] = _header(member)[0]
        with archive.open(f"{_choose(path, shapes)}.npy") as member:
            yield [Page(partial(_read, path, member))]


@contextmanager
def open_matlab(path: Path) -> Iterator[list[Page]]:
    """The image or cube among the variables of a MATLAB file, of version 5 to 7.3."""
    import matio

    shapes = matlab_images(path)
    if not shapes:
        raise unusable(
            path, "holds no image. Save numbers of shape (height, width) or (height, width, bands)."
        )
    name = _choose(path, shapes)
    check_size(path, shapes[name])
    yield [Page(lambda: matio.load_from_mat(str(path), variable_names=[name])[name])]


def matlab_images(path: Path) -> Shapes:
    """The shapes of the variables of a MATLAB file that could be images, and not labels or tables."""
    import matio

    with warnings.catch_warnings(action="ignore"):
        variables = matio.whosmat(str(path))
    return {
        name: shape
        for name, (shape, kind) in variables.items()
        if _MATLAB_NUMBERS.fullmatch(kind)
        and min(shape[:2]) >= _LEAST_SIDE
        and (len(shape) > 2 or not _LABEL_NAME.search(name))
    }


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _choose(path: Path, shapes: Shapes) -> str:
    """The only 3-D array of a file or, where it has none, the only 2-D one."""
    cubes, planes = ([name for name, shape in shapes.items() if len(shape) == rank] for rank in (3, 2))
    if len(candidates := cubes or planes) != 1:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise unusable(
            path,
            f"cannot tell which array is the image among: {found}. "
            "Save it alone, with the shape (height, width) or (height, width, bands).",
        )
    return candidates[0]


def _read(path: Path, file: IO[bytes]) -> Array:
    shape, dtype = _header(file)
    if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "buif":
        raise unusable(
            path,
            f"holds {dtype} of shape {shape}. "
            "Save numbers of shape (height, width) or (height, width, bands).",
        )
    check_size(path, shape)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
