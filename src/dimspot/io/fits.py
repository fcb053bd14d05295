"""FITS images and cubes. Row 0 of the data stays row 0, though sky viewers draw it at the bottom."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from dimspot.detections import Array
from dimspot.io.exposure import cadence, exposure_seconds, mid_exposure
from dimspot.io.limits import check_size
from dimspot.io.pages import Page, without_nodata

_ANCILLARY = re.compile(
    r"(^|[_. -])(ERR|ERRORS?|UNCERT|UNCERTAINTY|SIGMA|I?VAR|VARIANCE|INVVAR|WHT|WEIGHTS?|DQ|QUALITY"
    r"|FLAGS?|MASK|BPM|SAMP|TIME|CTX|CON|AREA|PSF|BKG|THUMBNAIL|PREVIEW|WCSDVARR|D2IMARR)\d*($|[_. -])",
    re.IGNORECASE,
)
"""The names of extensions that describe an image, such as its errors, and do not show the sky."""
_BAND_AXES = ("WAVE", "AWAV", "FREQ", "RGB", "BAND", "COLO")


@contextmanager
def open_fits(path: Path) -> Iterator[list[Page]]:
    """The frames of every image in the file, scaled by BZERO and BSCALE, with NaN for BLANK."""
    # Given a name, astropy would also open URLs.
    with path.open("rb") as file, fits.open(file, memmap=False) as units:
        images = [unit for unit in units if unit.is_image and len(unit.shape) >= 2 and min(unit.shape)]
        images = [image for image in images if not _ANCILLARY.search(image.name)] or images
        if not images:
            raise ValueError("it holds no image, only tables or headers")
        chips = _chip_names(images, units) if images[1:] else [None]
        yield [
            page
            for image, chip in zip(images, chips, strict=True)
            for page in _pages(path, image, units[0], chip)
        ]


def _chip_names(images: Sequence[Any], units: fits.HDUList) -> list[str | None]:
    """EXTNAME, or that and EXTVER, or else the unit's number: the first that tells the images apart."""
    for spelling in ("{0.name}", "{0.name}{0.ver}"):
        names = [re.sub(r"[^A-Za-z0-9-]+", "_", spelling.format(image)) for image in images]
        if all(image.name for image in images) and len({name.upper() for name in names}) == len(names):
            return list(names)
    return [str(units.index(image)) for image in images]


def _pages(path: Path, image: Any, primary: Any, chip: str | None) -> Iterator[Page]:
    header = _mended(image.header)
    inherited = header.copy()
    if image is not primary:
        inherited.extend(_mended(primary.header), unique=True)
    # A primary image's own WCS and zero point say nothing of an extension, but its time does.
    header = header if primary.shape else inherited
    step = cadence(inherited)
    rank = 3 if _has_bands(header, image.shape, step) else 2
    check_size(path, (*image.shape[-2:], *image.shape[-rank:-2]))
    places = list(np.ndindex(image.shape[:-rank]))
    step = (step or exposure_seconds(inherited)) if places[1:] else None
    first = mid_exposure(inherited, (len(places) - 1) * (step or 0))
    for number, place in enumerate(places):
        time = number * step if step else None
        clock = first + timedelta(seconds=time or 0) if first and (step or not places[1:]) else None
        yield Page(partial(_read, image, place, rank, header.get("BLANK")), time, clock, header, chip)


def _mended(header: fits.Header) -> fits.Header:
    """A copy in which every value can be read. Cameras leave out quotes, and astropy raises on such cards."""
    header = header.copy()
    for card in header.cards:
        card.verify("silentfix+ignore")
    return header


def _has_bands(header: fits.Header, shape: Sequence[int], step: float | None) -> bool:
    """Whether the third axis counts bands and not frames. Astronomy programs save colour as three planes."""
    axis = str(header.get("CTYPE3", "")).upper()
    return len(shape) > 2 and (
        axis.startswith(_BAND_AXES) or (shape[-3] == 3 and not step and axis != "TIME")
    )


def _read(image: Any, place: tuple[int, ...], rank: int, blank: object) -> Array:
    pixels = image.section[(*place, *[slice(None)] * rank)]
    pixels = np.moveaxis(pixels, 0, 2) if rank == 3 else pixels
    # astropy applies BLANK only where it turns the integers into floats, and so not to unsigned ones.
    if isinstance(blank, int) and pixels.dtype.kind != "f":
        return without_nodata(pixels, blank + image.header.get("BZERO", 0))
    return pixels
