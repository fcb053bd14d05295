"""Label files, tables and settings as text, JSON, XML or YAML, within a limit of size."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from dimspot.errors import DimspotError

MAX_BYTES = 512 * 2**20
MAX_YAML_BYTES = 2**20
_START_BYTES = 2**16


def check_bytes(path: Path, limit: float = MAX_BYTES) -> None:
    """Refuse a file of more than `limit` bytes."""
    if (size := path.stat().st_size) > limit:
        raise DimspotError(
            f"{path}: at {size / 2**20:,.1f} MiB, it is past the limit of {limit // 2**20} MiB "
            "for a file of its kind. Split it into several files."
        )


@contextmanager
def _opening(path: Path, limit: float) -> Iterator[None]:
    try:
        check_bytes(path, limit)
        yield
    except OSError as error:
        raise DimspotError(f"{path}: cannot be read ({error.strerror}).") from error


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with _opening(path, limit):
        return path.read_bytes()


def read_text(path: Path) -> str:
    """The text of a UTF-8 file."""
    try:
        with _opening(path, MAX_BYTES):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DimspotError(
            f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from error


def read_start(path: Path) -> str:
    """The digits, signs and English words at the start of any file, to tell what kind of file it is."""
    with _opening(path, math.inf), path.open("rb") as file:
        return file.read(_START_BYTES).replace(b"\0", b"").decode("ascii", "ignore")


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, trimmed, and without the empty ones."""
    return [name for line in read_text(path).split("\n") if (name := line.strip())]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DimspotError(f"{path}: is not valid JSON ({error}). Correct it, or export it again.") from error


def read_xml(path: Path) -> Element:
    """The root element. A file that declares entities is refused."""
    from defusedxml.ElementTree import fromstring

    try:
        return fromstring(read_bytes(path).lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise DimspotError(f"{path}: is not valid XML ({error}). Correct it, or export it again.") from error


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: 1e-4 is a number and `no` is a word."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe", pure=True).load(read_bytes(path, MAX_YAML_BYTES))
    except (YAMLError, RecursionError) as error:
        cause = str(error).replace('in "<byte string>", ', "in ").partition("\n\nTo suppress")[0]
        raise DimspotError(
            f"{path}: is not valid YAML. Indent with spaces, and save as UTF-8.\n{cause}"
        ) from error
