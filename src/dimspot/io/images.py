"""Image files of any supported format. Each format's library is imported when a file first needs it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.envi import ENVI_SUFFIXES, envi_data, envi_header, open_envi
from dimspot.io.files import atomic
from dimspot.io.limits import reading, unusable
from dimspot.io.pages import Page

FITS_SUFFIXES = (".fits", ".fit", ".fts", ".fz", ".fits.gz")
ARRAY_SUFFIXES = (".npy", ".npz")
PAGED_SUFFIXES = (".tif", ".tiff", ".btf", *FITS_SUFFIXES)
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm", *PAGED_SUFFIXES, *ARRAY_SUFFIXES)
CUBE_SUFFIXES = (".mat", *ENVI_SUFFIXES)
"""A file with one of these may be footage or something else: see `clips.is_footage`."""


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether the file's name ends in one of `suffixes`, in any letter case."""
    return path.name.lower().endswith(suffixes)


@contextmanager
def open_pages(path: Path, as_mask: bool = False) -> Iterator[list[Page]]:
    """The frames of an image file, decoded on demand. A mask keeps what its transparency shows."""
    with reading(path, "an image"), _reader(path, as_mask) as pages:
        yield pages


def _reader(path: Path, as_mask: bool) -> AbstractContextManager[list[Page]]:
    if has_suffix(path, FITS_SUFFIXES):
        from dimspot.io.fits import open_fits

        return open_fits(path)
    if has_suffix(path, (*ARRAY_SUFFIXES, ".mat")):
        from dimspot.io.arrays import open_matlab, open_numpy

        return open_numpy(path) if has_suffix(path, ARRAY_SUFFIXES) else open_matlab(path)
    if not has_suffix(path, IMAGE_SUFFIXES) and envi_header(path):
        return open_envi(path)
    # Pictures go by their content, since many have the suffix of another format.
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    if is_tiff:
        from dimspot.io.tiff import open_tiff

        return open_tiff(path, as_mask)
    from dimspot.io.raster import open_raster

    return open_raster(path, as_mask)


def read_image(path: Path | str) -> Array:
    """Read a file that holds one image, turned as a viewer shows it.

    Args:
        path: A PNG, JPEG, BMP, WebP, PNM, TIFF, FITS, NumPy, MATLAB or ENVI file.

    Returns:
        (H, W) grey, (H, W, 3) RGB or (H, W, bands), in the file's own type. Pixels that the file declares
        as no data are NaN, and an image that has any comes as floats.

    Raises:
        DimspotError: The file is damaged, too large, or holds several images.
    """
    return _read_one(envi_data(Path(path)) or Path(path), as_mask=False)


def read_painted(path: Path) -> Array:
    """As `read_image`, but with 0 for a mask's background where transparency or a palette marks it."""
    return _read_one(Path(path), as_mask=True)


def read_mask(path: Path) -> Array:
    """(H, W) booleans from a mask file. See `mask_of`."""
    return mask_of(read_painted(path))


def mask_of(painted: Array) -> Array:
    """(H, W) booleans: above half of full scale (127 in 8 bits), or above 0 where no pixel is that bright.

    So masks of 0 and 1, or of class numbers, are read as they are meant. In a colour mask, any colour counts.
    """
    pixels = np.nan_to_num(painted)
    level = pixels if pixels.ndim == 2 else np.maximum.reduce(list(np.moveaxis(pixels, 2, 0)))
    peak = level.max()
    if pixels.ndim == 3 and (pixels != pixels[..., :1]).any():
        # Low enough for the dark colours of label palettes, high enough for the ringing of JPEG.
        return level > peak / 4
    half = (1 if peak <= 1 else 255) / 2 if level.dtype.kind == "f" else np.iinfo(level.dtype).max // 2
    return level > (half if peak > half else 0)


def _read_one(path: Path, as_mask: bool) -> Array:
    with open_pages(path, as_mask) as pages:
        return only_page(path, pages)()


def only_page(path: Path, pages: list[Page]) -> Page:
    """The page of a file that must hold just one."""
    if len(pages) != 1:
        raise unusable(path, f"holds {len(pages)} frames where one is needed. Save one to a file.")
    return pages[0]


def write_image(path: Path, array: Array) -> None:
    """Write (H, W) or RGB pixels in the format that the suffix names. Booleans become 0 and 255."""
    pixels = array.astype(np.uint8) * 255 if array.dtype == bool else array
    suffix = path.suffix.lower()
    # OpenCV would silently clip to 8 bits whatever the format cannot hold.
    kept = suffix in (".tif", ".tiff") or (suffix == ".png" and pixels.dtype == np.uint16)
    if pixels.dtype != np.uint8 and not kept:
        raise DimspotError(f"{path}: this format cannot hold {pixels.dtype} pixels. Use .tiff.")
    encoded, data = cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    if not encoded:
        raise DimspotError(f"{path}: this format cannot hold an image of shape {pixels.shape}. Use .tiff.")
    with atomic(path) as draft:
        draft.write_bytes(data.tobytes())
