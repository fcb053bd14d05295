"""Sky coordinates and magnitudes, from what a FITS header says."""

import warnings

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.io.exposure import Header, exposure_seconds, header_number

COLUMNS = ("ra", "dec", "flux", "snr", "mag")
_ZERO_POINTS = ("MAGZP", "MAGZERO", "PHOTZP", "ZEROPT", "ZP")
"""Keywords for the magnitude of one count in the image."""
_RATE_ZERO_POINTS = ("MAGZPT", "ZMAG")
"""Keywords for the magnitude of one count a second."""


def sky_columns(found: Detections, header: Header | None) -> dict[str, Array]:
    """Those of `COLUMNS` that are known for a frame's detections.

    Args:
        found: The detections, with `flux` and `snr` if they were measured.
        header: The frame's FITS header, if it has one.

    Returns:
        (N,) columns: `ra` and `dec` in ICRS degrees, `flux` in the image's units, `snr`, and `mag`, which is
        NaN where the flux is not positive.
    """
    columns: dict[str, Array | None] = {"flux": found.flux, "snr": found.snr}
    if header is not None and len(found):
        if (places := sky_places(found.centres, header)) is not None:
            columns["ra"], columns["dec"] = places.T
        if found.flux is not None and (zero := zero_point(header)) is not None:
            columns["mag"] = zero - 2.5 * np.log10(np.where(found.flux > 0, found.flux, np.nan))
    return {name: column for name in COLUMNS if (column := columns.get(name)) is not None}


def sky_places(centres: Array, header: Header) -> Array | None:
    """(N, 2) ICRS right ascension and declination in degrees, of (N, 2) x, y in pixel indices.

    It is None where the header has no world coordinate system (WCS) of the sky that astropy can use.
    """
    from astropy.utils.exceptions import AstropyWarning
    from astropy.wcs import WCS

    # Where these are absent, astropy assumes a degree for each pixel, about a right ascension of 0.
    if "CRVAL1" not in header or not any(scale in header for scale in ("CDELT1", "CD1_1", "CD1_2", "PC1_1")):
        return None
    with warnings.catch_warnings():
        # It reports each harmless repair, such as "degrees" for "deg", for every frame.
        warnings.simplefilter("ignore", AstropyWarning)
        try:
            # Distortions cannot go with a cube's third axis. But naming the axes forgoes those repairs.
            wcs = WCS(header, naxis=2 if "A_ORDER" in header and "NAXIS3" in header else None).sub(2)
            if not wcs.has_celestial:
                return None
            sky = wcs.pixel_to_world(*centres.T).icrs
        except (ValueError, AttributeError):  # A broken WCS, or one of a planet's surface.
            return None
    return np.column_stack([sky.ra.deg, sky.dec.deg])


def zero_point(header: Header) -> float | None:
    """The magnitude of a flux of 1 in the image's own units, if the header gives it."""
    if (zero := header_number(header, _ZERO_POINTS)) is not None:
        return zero
    zero, seconds = header_number(header, _RATE_ZERO_POINTS), exposure_seconds(header)
    if zero is None or str(header.get("BUNIT", "")).lower().replace(" ", "").endswith(("/s", "/sec", "s-1")):
        return zero
    return zero + 2.5 * float(np.log10(seconds)) if seconds else None
