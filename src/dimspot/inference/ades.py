"""Tracklets in the Minor Planet Center's Astrometry Data Exchange Standard (ADES), as XML."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from dimspot.errors import DimspotError, raise_together, suggest
from dimspot.inference.astrometry import header_number, sky_places
from dimspot.io.cells import plain_text

Row = dict[str, str]
Header = Mapping[str, Any]


class _Field(NamedTuple):
    meaning: str
    pattern: str
    """What the schema accepts."""
    keywords: tuple[str, ...] = ()
    """Where a FITS header may give it."""
    default: str | None = None


_NAME = r"[^|\x00-\x1f]{1,100}"
FIELDS = {
    "station": _Field("the observatory's MPC code", "[A-Z0-9]{3,4}", ("MPCCODE", "MPC_CODE", "MPC-CODE")),
    "observer": _Field("a name, such as 'A. B. Name'", _NAME, ("OBSERVER",)),
    "design": _Field("the telescope's design, such as reflector", r"[^|\x00-\x1f]{1,25}"),
    "aperture": _Field("the telescope's aperture in metres", r"(?=.{1,6}$)(?=.*[1-9])(0|[1-9]\d?)(\.\d+)?"),
    "mode": _Field("CCD, CMO (for CMOS) or VID", "[A-Z]{3}", default="UNK"),
    "catalogue": _Field("the MPC's name for the WCS's star catalogue", r"[.\w]{1,8}", default="UNK"),
    "band": _Field("the zero point's band, such as V or G", "[A-Za-z0-9]{1,3}", default="UNK"),
}
"""What `--ades KEY=VALUE` may set. The standard's own tools write UNK for what is not known."""
_LEAST_TRAVEL = 2
"""Pixels. What moves less than this across the sky is taken for a star."""
_MAGNITUDES = -5, 35
"""The range that the schema accepts."""
_SPACECRAFT = ("JPOS2_1", "JPOS2_2", "JPOS2_3")
"""NEOSSat's keywords for its place at mid-exposure, in J2000 kilometres from the Earth's centre."""


def check(header: Header | None, options: Mapping[str, Any]) -> dict[str, str]:
    """The value of each of `FIELDS`, from `options` or else from a FITS header.

    Raises:
        DimspotError: If a report could not be written of such frames. It names all that is missing.
    """
    if header is None or sky_places(np.zeros((1, 2)), header) is None:
        raise DimspotError(
            "--save ades needs FITS frames whose headers hold a WCS. "
            "Solve them first, for example with astrometry.net or ASTAP."
        )
    problems = [f"there is no key '{key}'. {suggest(key, FIELDS)}" for key in options if key not in FIELDS]
    given = {}
    if millimetres := header_number(header, ["APTDIA"]):
        given["aperture"] = f"{millimetres / 1000:.3f}"
    for key, field in FIELDS.items():
        stated = next(filter(None, map(header.get, field.keywords)), given.get(key, field.default))
        given[key] = str(options.get(key, stated or "")).strip()
        if not re.fullmatch(field.pattern, given[key], re.ASCII):
            fault = f"'{given[key]}' is no valid {key}" if given[key] else f"the header gives no {key}"
            problems.append(f"{fault}. Add --ades {key}=VALUE, with {field.meaning}.")
    raise_together("An ADES report cannot be written", problems)
    return given


def write_ades(out: Path, options: Mapping[str, Any], path: Path) -> int:
    """Write the events in `out` that move against the stars to `path`.

    Args:
        out: A folder with `detections.csv` and `tracks.csv`. The FITS files that they name are read again.
        options: Values for some of `FIELDS`.
        path: The XML file. It is not written if there is no tracklet, since the schema forbids an empty one.

    Returns:
        The number of tracklets.
    """
    root, count = Element("ades", version="2022"), 0
    blocks: dict[tuple[str, ...], Element] = {}
    read_header = lru_cache(maxsize=1000)(_read_header)
    for number, rows in _tracklets(out):
        headers = [read_header(plain_text(row["source"])) for row in rows]
        if _moves(rows[0], rows[-1], headers[0]):
            values, count = check(headers[0], options), count + 1
            if (key := tuple(values.values())) not in blocks:
                blocks[key] = _block(root, values)
            for row, header in zip(rows, headers, strict=True):
                _add(blocks[key], "optical", _observation(f"ds{number:05d}", row, header, values))
    if count:
        indent(root)
        ElementTree(root).write(path, "UTF-8", xml_declaration=True)
    return count


def _tracklets(out: Path) -> Iterator[tuple[int, list[Row]]]:
    """Each event's row number in `tracks.csv`, and its detections that have a place and a clock time."""
    with (out / "tracks.csv").open(encoding="utf-8", newline="") as file:
        numbers = {(Path(row["source"]), row["track"]): at for at, row in enumerate(csv.DictReader(file), 1)}
    tracklets: dict[int, list[Row]] = {}
    with (out / "detections.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row.get("ra") and row.get("track") and "T" in row["time"]:
                # The event of a cube names the file, and that of a sequence names the folder.
                name, chip = _file_and_chip(row["source"])
                folder = Path(f"{name.parent}[{chip}]") if chip else name.parent
                if number := numbers.get((Path(row["source"]), row["track"])) or numbers.get(
                    (folder, row["track"])
                ):
                    tracklets.setdefault(number, []).append(row)
    yield from sorted(tracklets.items())


def _file_and_chip(source: str) -> tuple[Path, str | None]:
    named = re.fullmatch(r"(.+)\[([\w-]+)\]", source)
    return (Path(named[1]), named[2]) if named else (Path(source), None)


def _read_header(source: str) -> Header:
    from dimspot.io.clips import Clip

    file, chip = _file_and_chip(source)
    return next(Clip(source, (file,), "still", chip).frames()).header or {}


def _moves(first: Row, last: Row, header: Header) -> bool:
    from astropy.coordinates import angular_separation

    centre = np.array([first["cx"], first["cy"]], float)
    step = sky_places(np.add(centre, [[0, 0], [_LEAST_TRAVEL, 0]]), header)
    ends = np.array([[row["ra"], row["dec"]] for row in (first, last)], float)
    assert step is not None
    return bool(angular_separation(*np.radians(ends).ravel()) > angular_separation(*np.radians(step).ravel()))


def _block(root: Element, values: Mapping[str, str]) -> Element:
    """Add a block with its context, and return the element that takes its observations."""
    person = {"name": values["observer"]}
    context = {
        "observatory": {"mpcCode": values["station"]},
        "submitter": person,
        "observers": person,
        "measurers": person,
        "telescope": {"design": values["design"], "aperture": values["aperture"], "detector": values["mode"]},
        "software": {"objectDetection": f"dimspot {version('dimspot')}"},
    }
    return SubElement(_add(root, "obsBlock", {"obsContext": context}), "obsData")


def _observation(name: str, row: Row, header: Header, values: Mapping[str, str]) -> dict[str, str]:
    """In the order that the schema wants."""
    fields = {"trkSub": name, "mode": values["mode"], "stn": values["station"]}
    if None not in (place := [header_number(header, [keyword]) for keyword in _SPACECRAFT]):
        fields |= {"sys": "ICRF_KM", "ctr": "399"} | {
            f"pos{at}": f"{km:.4f}" for at, km in enumerate(place, 1)
        }
    fields |= {
        "obsTime": row["time"].replace("+00:00", "Z"),
        "ra": f"{round(float(row['ra']), 6) % 360:.6f}",
        "dec": f"{float(row['dec']):.6f}",
        "astCat": values["catalogue"],
    }
    if row.get("mag") and _MAGNITUDES[0] <= float(row["mag"]) <= _MAGNITUDES[1]:
        fields |= {"mag": f"{float(row['mag']):.2f}", "band": values["band"]}
    if 1 <= float(row.get("snr") or 0) < math.inf:
        fields["logSNR"] = f"{math.log10(float(row['snr'])):.2f}"
    return fields


def _add(parent: Element, tag: str, content: str | Mapping[str, Any]) -> Element:
    element = SubElement(parent, tag)
    if isinstance(content, str):
        element.text = content
    else:
        for name, inner in content.items():
            _add(element, name, inner)
    return element
