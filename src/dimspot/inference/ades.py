"""Tracklets in the Minor Planet Center's Astrometry Data Exchange Standard (ADES), as XML."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError, raise_together, suggest
from dimspot.inference.astrometry import sky_places
from dimspot.inference.tables import EXPOSURES, TABLE, TRACKS, Row, Rows
from dimspot.io.exposure import Header, header_number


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
_KEYWORDS = ("APTDIA", *_SPACECRAFT, *(keyword for field in FIELDS.values() for keyword in field.keywords))


def check(header: Header | None, options: Mapping[str, Any]) -> None:
    """Raise a DimspotError that names all that is missing, if frames with this header can give no report."""
    if header is None or sky_places(np.zeros((1, 2)), header) is None:
        raise DimspotError(
            "--save ades needs FITS frames whose headers hold a WCS. "
            "Solve them first, for example with astrometry.net or ASTAP."
        )
    _values(header, options)


def _values(header: Header, options: Mapping[str, Any]) -> dict[str, str]:
    """The value of each of `FIELDS`, from `options` or else from the header."""
    problems = [f"there is no key '{key}'. {suggest(key, FIELDS)}" for key in options if key not in FIELDS]
    given = {}
    if millimetres := header_number(header, ["APTDIA"]):
        given["aperture"] = f"{millimetres / 1000:.3f}"
    for key, field in FIELDS.items():
        stated = next(filter(None, map(header.get, field.keywords)), given.get(key, field.default))
        given[key] = str(options.get(key, stated or "")).strip()
        if key in ("station", "mode"):
            given[key] = given[key].upper()
        if not re.fullmatch(field.pattern, given[key], re.ASCII):
            fault = f"'{given[key]}' is no valid {key}" if given[key] else f"the header gives no {key}"
            problems.append(f"{fault}. Add --ades {key}=VALUE, with {field.meaning}.")
    raise_together("An ADES report cannot be written", problems)
    return given


def exposure_rows(frame: int, header: Header, centre: Array) -> list[Row]:
    """What a report needs of a frame with a target at `centre` (x, y), since its file may be gone by then."""
    if (ends := sky_places(np.add(centre, [[0, 0], [_LEAST_TRAVEL, 0]]), header)) is None:
        return []
    cards = {key: value for key in _KEYWORDS if isinstance(value := header.get(key), str | int | float)}
    return [{"frame": frame, "header": cards, "least_travel": _separation(ends)}]


def write_ades(path: Path, sources: Iterable[Rows], options: Mapping[str, Any]) -> None:
    """Write the events that move against the stars.

    Args:
        path: The XML file. It is not written if there is no tracklet, since the schema forbids an empty one.
        sources: Each one's rows, in the order of the tables.
        options: Values for some of `FIELDS`.
    """
    root = Element("ades", version="2022")
    blocks: dict[tuple[str, ...], Element] = {}
    tracklets = (tracklet for rows in sources for tracklet in _tracklets(rows))
    for number, tracklet in enumerate(tracklets, 1):
        if tracklet and _moves(tracklet[0], tracklet[-1]):
            values = _values(tracklet[0]["header"], options)
            if (key := tuple(values.values())) not in blocks:
                blocks[key] = _block(root, values)
            for row in tracklet:
                _add(blocks[key], "optical", _observation(f"ds{number:05d}", row, values))
    if blocks:
        indent(root)
        ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _tracklets(rows: Rows) -> Iterator[list[Row]]:
    """For each event of a source, its detections that have a place and a clock time, with their exposures."""
    exposures = {row["frame"]: row for row in rows(EXPOSURES)}
    tracklets: dict[int, list[Row]] = {event["track"]: [] for event in rows(TRACKS)}
    for row in rows(TABLE):
        if row.get("track") in tracklets and row.get("ra") and "T" in row.get("time", ""):
            tracklets[row["track"]].append(row | exposures[row["frame"]])
    yield from tracklets.values()


def _moves(first: Row, last: Row) -> bool:
    ends = np.array([[row["ra"], row["dec"]] for row in (first, last)], float)
    return bool(_separation(ends) > first["least_travel"])


def _separation(ends: Array) -> float:
    """In radians, between (2, 2) places in degrees."""
    from astropy.coordinates import angular_separation

    return float(angular_separation(*np.radians(ends).ravel()))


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


def _observation(name: str, row: Row, values: Mapping[str, str]) -> dict[str, str]:
    """In the order that the schema wants."""
    fields = {"trkSub": name, "mode": values["mode"], "stn": values["station"]}
    if None not in (place := [header_number(row["header"], [keyword]) for keyword in _SPACECRAFT]):
        fields |= {"sys": "ICRF_KM", "ctr": "399"} | {
            f"pos{at}": f"{km:.4f}" for at, km in enumerate(place, 1)
        }
    fields |= {
        "obsTime": row["time"],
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
