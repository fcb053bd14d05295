"""Telling a telescope's exposures of one field from a folder of unrelated FITS images."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from astropy.coordinates import SkyCoord

from dimspot.errors import DimspotError
from dimspot.io.clips import Clip
from dimspot.pixels.missing import grey_scene
from dimspot.pixels.motion import Camera

SAMPLE_FRAMES = 8
"""Exposures that are compared, from the first on. Later stages find any change of field after them."""
SAME_FIELD_DEGREES = 0.5
"""Dithering and drift between two exposures stay below this, and a survey's next field lies beyond it."""
_POINTING_KEYS = (("CRVAL1", "CRVAL2"), ("RA", "DEC"), ("OBJCTRA", "OBJCTDEC"))


def shows_one_field(clip: Clip) -> bool:
    """Whether most exposures show what the one before did: by their pointing, or else by their pixels."""
    camera, pointings, follows = Camera(), [], []
    with suppress(DimspotError):  # `extract` names any file that cannot be read.
        for frame in clip.frames(lambda number: number < SAMPLE_FRAMES):
            pointings.append(_pointing(frame.header or {}))
            follows.append(camera.follow(grey_scene(frame.pixels)) is not None)
    same = [
        followed if before is None or after is None else before.separation(after).deg < SAME_FIELD_DEGREES
        for (before, after), followed in zip(pairwise(pointings), follows[1:], strict=True)
    ]
    return 2 * sum(same) > len(same)


def _pointing(header: Mapping[str, Any]) -> Any:
    """A SkyCoord, or None. A right ascension is in degrees as a number, and in hours as text with parts."""
    for ra, dec in _POINTING_KEYS:
        with suppress(KeyError, ValueError, TypeError):
            hours = len(str(header[ra]).replace(":", " ").split()) > 1
            return SkyCoord(header[ra], header[dec], unit=("hourangle" if hours else "deg", "deg"))
    return None
