"""TIFF through tifffile: any byte order, layout, type and number of bands, and stacks of frames."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from dimspot.detections import Array
from dimspot.io.limits import check_size
from dimspot.io.pages import Page, without_nodata
from dimspot.io.raster import painted

_NARROWEST = 16
"""Pages of an array that are narrower than this are its rows, and their columns are its bands."""
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_PILLOW_MODES: dict[tuple[int, int], str] = {
    (PHOTOMETRIC.SEPARATED, 4): "CMYK",
    (PHOTOMETRIC.YCBCR, 3): "YCbCr",
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

# Faults are reported as errors here. Unless the host sets up logging, tifffile would also print them.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def open_tiff(path: Path, as_mask: bool) -> Iterator[list[Page]]:
    """The frames, without thumbnails or a pyramid's smaller levels. With `as_mask`, see `read_painted`."""
    # An OME header may name other files, which must stay closed.
    with path.open("rb") as file, TiffFile(file, _multifile=False) as tiff:
        stored = [page.aspage() for page in tiff.pages]
        for page in stored:
            check_size(path, (page.imagelength, page.imagewidth, page.samplesperpixel * page.imagedepth))
        if not stored:
            raise ValueError("it is cut short or damaged before its first page")
        whole = _is_whole(tiff)
        if whole and (stacks := _stacks(path, tiff)):
            frames = stacks
        else:
            full = [page for page in stored if not (page.is_reduced or page.is_mask)] or stored[:1]
            frames = [(page, partial(_samples, page)) for page in full]
        pages = [Page(partial(_shown, tags, read, as_mask)) for tags, read in frames]
        yield pages if whole else [*pages, Page(partial(_cut_short, len(pages)))]


def _is_whole(tiff: TiffFile) -> bool:
    """Whether the last page says that it is the last. tifffile only logs a chain of pages that breaks off."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return not any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _cut_short(count: int) -> Array:
    raise ValueError(f"it is cut short or damaged after {count} pages")


def _stacks(path: Path, tiff: TiffFile) -> list[tuple[TiffPage, Callable[[], Array]]]:
    """The tags and a reader for each frame, where ImageJ, OME or tifffile has described the pages."""
    if not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        return []
    frames: list[tuple[TiffPage, Callable[[], Array]]] = []
    for series in tiff.series:
        tags = series.keyframe
        if tags.is_reduced or tags.is_mask:
            continue
        if series.axes == "QYX" and series.shape[2] < _NARROWEST <= min(series.shape[:2]):
            check_size(path, series.shape)
            frames.append((tags, series.asarray))
        else:
            groups = _pages_by_frame(series, tiff.imagej_metadata or {})
            check_size(path, (tags.imagelength, tags.imagewidth, groups.shape[1] * tags.samplesperpixel))
            frames += [(tags, partial(_channels, series, group)) for group in groups.tolist()]
    return frames


def _pages_by_frame(series: TiffPageSeries, imagej: Mapping[str, Any]) -> Array:
    """(frames, channels) page numbers. Channels are the bands of one frame, and other axes count frames."""
    numbers = np.arange(series.size // series.keyframe.size)
    if imagej.get("images", 0) > len(numbers) * series.keyframe.samplesperpixel:
        raise ValueError("it is cut short: its ImageJ header promises more frames")
    axis = series.axes.find("C")
    # A plain stack that is saved for ImageJ from Python has its frames down as grey channels.
    plain = series.axes == "CYX" and imagej.get("mode") == "grayscale"
    if axis < 0 or plain or math.prod(series.shape[axis:]) <= series.keyframe.size:
        return numbers[:, None]
    channels = series.shape[axis]
    return numbers.reshape(math.prod(series.shape[:axis]), channels, -1).swapaxes(1, 2).reshape(-1, channels)


def _channels(series: TiffPageSeries, numbers: Sequence[int]) -> Array:
    tags, planes = series.keyframe, []
    for number in numbers:
        if series.is_truncated:  # One header stands for all the frames, which follow each other.
            file = tags.parent.filehandle
            file.seek(tags.dataoffsets[0] + number * tags.nbytes)
            planes.append(
                _bands_last(tags, file.read_array(tags.parent.byteorder + series.dtype.char, tags.size))
            )
        elif page := series[number]:
            planes.append(_samples(page))
        else:
            raise ValueError("a part of it is in another file")
    return np.dstack(planes)


def _samples(page: TiffPage | TiffFrame) -> Array:
    return _bands_last(page.keyframe or page.aspage(), page.asarray(maxworkers=1))


def _bands_last(tags: TiffPage, values: Array) -> Array:
    """(H, W, samples), whether the samples are stored side by side or as planes."""
    planes = values.reshape(tags.shaped)
    return planes.transpose(2, 3, 0, 1, 4).reshape(tags.imagelength, tags.imagewidth, -1)


def _shown(tags: TiffPage, read: Callable[[], Array], as_mask: bool) -> Array:
    """The frame as a viewer shows it, in its own depth."""
    pixels = _as_mask(tags, read()) if as_mask else _colours(tags, read())
    orientation = tags.tags.valueof("Orientation", 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _colours(tags: TiffPage, samples: Array) -> Array:
    """Grey, RGB or bands, without transparency, and with NaN for declared no-data."""
    if _has_alpha(tags, samples):
        samples = samples[..., :-1]
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    # ImageJ stores its false colours as a palette, and the indices are the measurements.
    if tags.photometric == PHOTOMETRIC.PALETTE and not tags.parent.is_imagej:
        colours = _palette(tags)[samples[..., 0]]
        return colours[..., 0] if (colours == colours[..., :1]).all() else colours
    # tifffile itself calls an array of booleans "white is zero", and means no such thing.
    booleans = tags.bitspersample == 1 and tags.parent.is_shaped
    if tags.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype == np.uint8 and not booleans:
        return (2**tags.bitspersample - 1 if tags.bitspersample > 1 else 255) - samples
    mode = _PILLOW_MODES.get((tags.photometric, samples.shape[2]))
    # The JPEG decoder has already turned YCbCr into RGB.
    if mode and samples.dtype == np.uint8 and (mode == "CMYK" or tags.compression not in _JPEG):
        return np.array(Image.frombytes(mode, samples.shape[1::-1], samples.tobytes()).convert("RGB"))
    nodata = tags.tags.valueof("GDAL_NODATA")
    return without_nodata(samples, float(nodata.replace(",", ".")) if nodata else None)


def _palette(tags: TiffPage) -> Array:
    """(colours, 3) uint8. The standard asks for 16 bits, and some programs write 8."""
    table = np.asarray(tags.colormap).T
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


def _has_alpha(tags: TiffPage, samples: Array) -> bool:
    """Whether the last band is transparency. Many programs call any fourth band that, infrared included."""
    if not tags.extrasamples or tags.extrasamples[-1] not in _ALPHA:
        return False
    last = samples[..., -1]
    opaque = last == (np.iinfo(last.dtype).max if last.dtype.kind in "ui" else 1)
    return bool(last.min() == last.max() or (opaque.any() and np.mean(opaque | (last == 0)) > 0.9))


def _as_mask(tags: TiffPage, samples: Array) -> Array:
    """A mask in its own type, with 0 where a palette, transparency or no-data marks the background."""
    if samples.dtype == np.uint8 and tags.photometric == PHOTOMETRIC.PALETTE:
        image = Image.fromarray(samples[..., 0])
        image.putpalette(_palette(tags).tobytes())
        return painted(image)
    if samples.dtype == np.uint8 and samples.shape[2] in (2, 4) and _has_alpha(tags, samples):
        return painted(Image.fromarray(samples))
    colours = _colours(tags, samples)
    return np.nan_to_num(colours).astype(samples.dtype) if colours.dtype.kind == "f" else colours
