"""FITS images and cubes. Row 0 of the data stays row 0, though sky viewers draw it at the bottom."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits

from dimspot.detections import Array
from dimspot.io.limits import check_size


@contextmanager
def open_fits(path: Path) -> Iterator[list[Callable[[], Array]]]:
    """The planes of the first image in the file, scaled by BZERO and BSCALE."""
    # Given a name, astropy would also open URLs.
    with path.open("rb") as file, fits.open(file, memmap=False) as units:
        image = next((unit for unit in units if unit.is_image and len(unit.shape) >= 2), None)
        if image is None:
            raise ValueError("it holds no image, only tables or headers")
        check_size(path, image.shape[-2:])

        def plane(at: tuple[int, ...]) -> Array:
            return image.section[(*at, slice(None), slice(None))]

        yield [partial(plane, at) for at in np.ndindex(image.shape[:-2])]
