"""PNG, JPEG, BMP, WebP and PNM through Pillow, and through OpenCV at depths that Pillow lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from dimspot.detections import Array
from dimspot.io.limits import MAX_PIXELS, check_size, unusable
from dimspot.io.pages import Page

# Pillow warns from 89 million pixels on, which is within our own limit.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP")


@contextmanager
def open_raster(path: Path, as_mask: bool) -> Iterator[list[Page]]:
    """The file's picture. With `as_mask`, its palette and transparency say what is background."""
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=FORMATS)
        except Image.DecompressionBombError as error:
            cause = f"is past the limit of {MAX_PIXELS:,} pixels. Cut it into smaller parts."
            raise unusable(path, cause) from error
        except UnidentifiedImageError:
            raise ValueError(f"it is not in any of the formats {', '.join(FORMATS)} and TIFF") from None
        yield [Page(partial(_read, path, image, as_mask))]


def _read(path: Path, image: ImageFile.ImageFile, as_mask: bool) -> Array:
    check_size(path, (image.height, image.width))
    if image.mode in ("RGB", "RGBA") and _is_deep(image):
        return _read_deep(path)
    ImageOps.exif_transpose(image, in_place=True)
    if as_mask and (image.mode == "P" or image.has_transparency_data):
        return painted(image)
    if image.mode == "I" and image.format == "PPM":
        return np.array(image, np.uint16)
    if image.mode in ("L", "RGB", "I", "F") or image.mode.startswith("I;16"):
        return np.array(image)
    if image.mode in ("1", "LA"):
        return np.array(image.convert("L"))
    colours = np.array(image.convert("RGBA"))[..., :3]
    return colours[..., 0] if image.mode == "P" and (colours == colours[..., :1]).all() else colours


def _is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow would reduce this colour image to 8 bits."""
    if image.format == "PPM":
        return isinstance(settings := image.tile[0].args, tuple) and settings[-1] > 255
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _read_deep(path: Path) -> Array:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise ValueError("it is damaged")
    return pixels if pixels.ndim == 2 else pixels[..., 2::-1]


def painted(image: Image.Image) -> Array:
    """A mask with a palette or transparency, as colours on black."""
    rgba = np.array(image.convert("RGBA"))
    colours, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max():
        shown = np.where(alpha[..., None] > alpha.max() // 2, colours, 0)
        return shown if shown.any() else alpha
    if image.mode == "P" and colours.any(axis=2).all() and (colours != colours[..., :1]).any():
        return np.array(image) > 0  # No pixel is black, so the background is the palette's first colour.
    return colours
