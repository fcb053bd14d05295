"""Label files, tables and settings as text, JSON, XML or YAML, within a limit of size."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from dimspot.errors import DimspotError

MAX_BYTES = 512 * 2**20
MAX_YAML_BYTES = 2**20


def check_bytes(path: Path, limit: int = MAX_BYTES) -> None:
    if (size := path.stat().st_size) > limit:
        raise DimspotError(
            f"{path}: at {size / 2**20:,.1f} MiB, it is past the limit of {limit // 2**20} MiB "
            "for a file of its kind. Split it into several files."
        )


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        check_bytes(path, limit)
        with path.open("rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise DimspotError(f"{path}: cannot be read ({error.strerror}).") from error


def read_text(path: Path) -> str:
    """UTF-8 text, with every kind of line end as a newline."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DimspotError(
            f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[str]:
    """Trimmed, and without the empty ones."""
    return [name for line in read_text(path).split("\n") if (name := line.strip())]


def read_json(path: Path) -> Any:
    from pydantic_core import from_json  # Nearly twice as fast as the standard library's.

    data = read_bytes(path)
    try:
        return from_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        raise DimspotError(f"{path}: is not valid JSON ({error}). Correct it, or export it again.") from error


def read_xml(path: Path) -> Element:
    from defusedxml.ElementTree import fromstring as defused

    data = read_bytes(path).lstrip()
    try:
        # Every declaration of an entity has a "!", so a file without one is safe in the quicker parser.
        return defused(data) if b"!" in data else fromstring(data)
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
