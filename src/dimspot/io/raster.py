"""PNG, JPEG, BMP, WebP, PNM and TIFF through Pillow, and through OpenCV at depths that Pillow lacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.limits import MAX_PIXELS, check_size

# Pillow warns from 89 million pixels on, which is within our own limit.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")
Tag = ExifTags.Base


@contextmanager
def open_raster(path: Path, as_mask: bool) -> Iterator[list[Callable[[], Array]]]:
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
        numbers = _tiff_pages(path) if is_tiff else [0]
        try:
            image = Image.open(file, formats=FORMATS)
        except Image.DecompressionBombError as error:
            raise DimspotError(
                f"{path}: is past the limit of {MAX_PIXELS:,} pixels. Cut it into smaller parts."
            ) from error
        except UnidentifiedImageError:
            if not is_tiff:
                raise ValueError("it is not in any of the formats " + ", ".join(FORMATS)) from None
            yield [partial(_read_deep, path, number) for number in numbers]
        else:
            yield [partial(_read, path, image, number, as_mask) for number in numbers]


def _tiff_pages(path: Path) -> list[int]:
    """The numbers of the pages that are not thumbnails, from the headers alone."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    numbers = []
    seen: set[int] = set()
    with path.open("rb") as file:
        header = file.read(16)
        tags = ImageFileDirectory_v2(header if header[2] == 43 else header[:8])  # 43 marks a BigTIFF.
        while tags.next:
            if tags.next in seen or tags.next >= path.stat().st_size:
                raise ValueError(f"it is cut short or damaged after {len(seen)} pages")
            seen.add(file.seek(tags.next))
            tags.load(file)
            check_size(path, (tags[Tag.ImageLength], tags[Tag.ImageWidth], tags.get(Tag.SamplesPerPixel, 1)))
            if not tags.get(Tag.NewSubfileType, 0) & 1:
                numbers.append(len(seen) - 1)
    return numbers or [0]


def _read(path: Path, image: ImageFile.ImageFile, number: int, as_mask: bool) -> Array:
    image.seek(number)
    check_size(path, (image.height, image.width))
    if image.mode in ("RGB", "RGBA") and _is_deep(image):
        return _read_deep(path, number)
    ImageOps.exif_transpose(image, in_place=True)
    if as_mask and (image.mode == "P" or image.has_transparency_data):
        return _painted(image)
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
    if image.format == "TIFF":
        return max(image.tag_v2[Tag.BitsPerSample]) > 8  # type: ignore[attr-defined]
    if image.format == "PPM":
        return isinstance(settings := image.tile[0].args, tuple) and settings[-1] > 255
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _read_deep(path: Path, number: int) -> Array:
    data = np.memmap(path, np.uint8, "r")
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    decoded, pages = cv2.imdecodemulti(data, flags, range=(number, number + 1))
    if not decoded:
        raise ValueError("it is damaged, or has more than four bands, which need a .npy file")
    return pages[0] if pages[0].ndim == 2 else pages[0][..., 2::-1]


def _painted(image: Image.Image) -> Array:
    """A mask with a palette or transparency, as colours on black."""
    rgba = np.array(image.convert("RGBA"))
    colours, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max():
        shown = np.where(alpha[..., None] > alpha.max() // 2, colours, 0)
        return shown if shown.any() else alpha
    if image.mode == "P" and colours.any(axis=2).all() and (colours != colours[..., :1]).any():
        return np.array(image) > 0  # No pixel is black, so the background is the palette's first colour.
    return colours
