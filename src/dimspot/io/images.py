"""Image files of any supported format. Each format's library is imported when a file first needs it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.files import atomic
from dimspot.io.limits import reading
from dimspot.pixels import as_frame

FITS_SUFFIXES = (".fits", ".fit", ".fts", ".fz", ".fits.gz")
ARRAY_SUFFIXES = (".npy", ".npz")
PAGED_SUFFIXES = (".tif", ".tiff", *FITS_SUFFIXES)
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm", *PAGED_SUFFIXES, *ARRAY_SUFFIXES)

Pages = list[Callable[[], Array]]
"""One function for each frame of an open file, which decodes that frame."""


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


@contextmanager
def open_pages(path: Path, as_mask: bool = False) -> Iterator[Pages]:
    """The frames of an image file, decoded on demand. A mask keeps what its transparency shows."""
    opened: Callable[[Path], AbstractContextManager[Pages]]
    if has_suffix(path, FITS_SUFFIXES):
        from dimspot.io.fits import open_fits as opened
    elif has_suffix(path, ARRAY_SUFFIXES):
        from dimspot.io.arrays import open_array as opened
    else:
        from dimspot.io.raster import open_raster

        opened = partial(open_raster, as_mask=as_mask)
    with reading(path, "an image"), opened(path) as pages:
        yield [partial(_decode, page) for page in pages]


def _decode(page: Callable[[], Array]) -> Array:
    return np.ascontiguousarray(as_frame(page()))


def read_image(path: Path) -> Array:
    """(H, W) grey, (H, W, 3) RGB or (H, W, bands), in the file's own type, turned as a viewer shows it."""
    return _only_page(Path(path), as_mask=False)


def read_painted(path: Path) -> Array:
    """As `read_image`, but with 0 for a mask's background where transparency or a palette marks it."""
    return _only_page(Path(path), as_mask=True)


def read_mask(path: Path) -> Array:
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


def _only_page(path: Path, as_mask: bool) -> Array:
    with open_pages(path, as_mask) as pages:
        if len(pages) != 1:
            raise DimspotError(f"{path}: holds {len(pages)} frames where one is needed. Save one to a file.")
        return pages[0]()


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
