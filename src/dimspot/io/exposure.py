"""When a FITS image was taken, from the keywords that observatories and camera programs write."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

Header = Mapping[str, Any]

_MJD_EPOCH = datetime(1858, 11, 17, tzinfo=UTC)
_JD_OF_MJD_EPOCH = 2_400_000.5
_MIDDLE = ("DATE-AVG", "DATE-MID", "MJD-AVG", "MJD-MID", "JD-AVG")
_START = (
    "DATE-BEG",
    "DATE-OBS",
    "DATE_OBS",
    "MJD-BEG",
    "MJD-OBS",
    "MJD_OBS",
    "EXPSTART",
    "JD-OBS",
    "JD",
    "MJD",
)
_TIME_OF_DAY = ("TIME-OBS", "TIME_OBS", "UTSTART", "UT-START", "UTC-OBS", "UT", "UTC")
_EXPOSURE = ("EXPTIME", "EXPOSURE", "XPOSURE", "EXP_TIME", "ITIME")
_CADENCE = ("FRAMETIM", "CADENCE", "KCT")
_SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400}
_LARGEST = 1e8
"""No exposure in seconds, and no Julian date, is as large."""


def exposure_seconds(header: Header) -> float | None:
    """How long one frame was exposed."""
    return _positive(header, _EXPOSURE)


def cadence(header: Header) -> float | None:
    """The seconds from one plane of a cube to the next, where the header states them."""
    if str(header.get("CTYPE3", "")).upper() in ("TIME", "UTC") and (
        step := _positive(header, ["CDELT3", "CD3_3"])
    ):
        return step * _SECONDS.get(str(header.get("CUNIT3", "s")).lower(), 1)
    return _positive(header, _CADENCE)


def mid_exposure(header: Header, span: float = 0) -> datetime | None:
    """The middle of the first frame's exposure in UTC, or None where the header gives no time of day.

    Args:
        header: The image's keywords.
        span: The seconds from the first frame of a cube to its last.
    """
    if middle := _moment(header, _MIDDLE):
        return _as_utc(middle - timedelta(seconds=span / 2), header)
    if start := _moment(header, _START):
        return _as_utc(start + timedelta(seconds=(exposure_seconds(header) or 0) / 2), header)
    return None


def header_number(header: Header, keys: Sequence[str]) -> float | None:
    """The first of `keys` that holds a number."""
    return next(_numbers(header, keys), None)


def _positive(header: Header, keys: Sequence[str]) -> float | None:
    return next((number for number in _numbers(header, keys) if 0 < number < _LARGEST), None)


def _numbers(header: Header, keys: Sequence[str]) -> Iterator[float]:
    """Some programs write their numbers as text."""
    for key in keys:
        with suppress(KeyError, TypeError, ValueError):
            yield float(header[key])


def _moment(header: Header, keys: Sequence[str]) -> datetime | None:
    """The first of `keys` that holds a date with its time of day, or a Julian or modified Julian date."""
    for key in keys:
        with suppress(ValueError, OverflowError):
            if key.startswith("DATE"):
                return _parse(str(header.get(key, "")).strip(), header)
            if days := _positive(header, [key]):
                return _MJD_EPOCH + timedelta(days=days - _JD_OF_MJD_EPOCH * (days > _JD_OF_MJD_EPOCH))
    return None


def _parse(text: str, header: Header) -> datetime:
    if old := re.fullmatch(r"(\d\d)/(\d\d)/(\d\d)", text):  # The standard's spelling until 1999.
        text = datetime.strptime(old[0], "%d/%m/%y").date().isoformat()
    text = text.replace("/", "-")
    if ":" not in text:
        times = (str(header[key]).strip() for key in _TIME_OF_DAY if ":" in str(header.get(key)))
        text += "T" + next(times, "unknown").rpartition("T")[2]
    moment = datetime.fromisoformat(re.sub(r"([T ])(\d:)", r"\g<1>0\2", text))  # Hours may lack their 0.
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _as_utc(moment: datetime, header: Header) -> datetime:
    scale = str(header.get("TIMESYS", "")).strip().lower()
    if scale not in ("tai", "tt", "tdb"):
        return moment
    from astropy.time import Time
    from astropy.utils import iers

    with iers.conf.set_temp("auto_download", False):  # The leap seconds that astropy ships are enough.
        return Time(moment.replace(tzinfo=None), scale=scale).utc.to_datetime(UTC)
