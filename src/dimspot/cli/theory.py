"""`dimspot theory`. An option that may be repeated gives a row for each of its values."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from dimspot.errors import DimspotError, suggest

if TYPE_CHECKING:
    from dimspot.theory import Law

app = typer.Typer(
    help="Thresholds, Pd, the SNR and the frames that it needs, ROC curves and range.", no_args_is_help=True
)

Detector = Annotated[str, Option(help="cfar, the SNR detector, or glrt.")]
Pixels = Annotated[int | None, Option(help="Background pixels, N. For cfar, the default is known noise.")]
Window = Annotated[int | None, Option(help="Instead of --pixels: the detector's window, as in `detect`.")]
Bands = Annotated[list[int] | None, Option(help="Independent bands, J. Repeatable. Default: 1.")]
Fusion = Annotated[str, Option(help="How cfar joins bands: sum, or and.")]
Rates = Annotated[list[float] | None, Option("--pfa", help="False alarms per pixel. Repeatable.")]
Snrs = Annotated[list[float], Option("--snr", help="For glrt, the generalised SNR a. Repeatable.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw the curves, as .png or .svg.")]

USUAL_RATES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
USUAL_FRAMES = (4, 8, 16, 32, 64, 128)


@app.command()
def contrast(
    target: Annotated[float, Option(help="The target's mean grey level.")],
    background: Annotated[float, Option(help="The background's.")],
    deviation: Annotated[float, Option(help="The background's standard deviation.")],
    lowest: Annotated[float, Option(help="The system's lowest grey level.")] = 0,
    highest: Annotated[float, Option(help="Its highest.")] = 255,
) -> None:
    """A target's three contrasts and its SNR."""
    from dimspot.theory import contrasts

    found = contrasts(target, background, deviation, lowest, highest)
    _table(("c1", "c2", "c3", "snr", "dim"), [(*found, "yes" if found.dim else "no")])


@app.command()
def threshold(
    pfa: Rates = None,
    detector: Detector = "cfar",
    pixels: Pixels = None,
    window: Window = None,
    bands: Bands = None,
    fusion: Fusion = "sum",
) -> None:
    """The threshold that gives a false-alarm rate."""
    cases = product(_laws(detector, pixels, window, bands, fusion).items(), pfa or USUAL_RATES)
    _table(("bands", "pfa", "threshold"), [(j, rate, law.threshold(rate)) for (j, law), rate in cases])


@app.command()
def pd(
    snr: Snrs,
    pfa: Rates = None,
    threshold: Annotated[list[float] | None, Option(help="Instead of --pfa. Repeatable.")] = None,
    detector: Detector = "cfar",
    pixels: Pixels = None,
    window: Window = None,
    bands: Bands = None,
    fusion: Fusion = "sum",
) -> None:
    """The chance of finding a target, at a false-alarm rate or a threshold."""
    rows = [
        (j, each, at, law.pfa(at), law.pd_at(each, at))
        for (j, law), each in product(_laws(detector, pixels, window, bands, fusion).items(), snr)
        for at in [*(threshold or ()), *law.threshold(pfa or (() if threshold else USUAL_RATES))]
    ]
    _table(("bands", "snr", "threshold", "pfa", "pd"), rows)


@app.command()
def snr(
    pd: Annotated[list[float], Option(help="The wanted chance of finding a target. Repeatable.")],
    pfa: Rates = None,
    detector: Detector = "cfar",
    pixels: Pixels = None,
    window: Window = None,
    bands: Bands = None,
    fusion: Fusion = "sum",
    plot: Plot = None,
) -> None:
    """The SNR that a wanted Pd needs. For glrt, the generalised SNR a."""
    import numpy as np

    cases = list(product(_laws(detector, pixels, window, bands, fusion).items(), pfa or USUAL_RATES))
    rows = [(j, rate, each, law.needed_snr(each, rate)) for (j, law), rate in cases for each in pd]
    snrs = np.linspace(0, 1.3 * max(1, *(row[-1] for row in rows)), 200)
    curves = {f"J {j}, Pfa {rate:g}": (snrs, law.pd(snrs, rate)) for (j, law), rate in cases}
    _plot(plot, f"Pd of {detector}", ("SNR", "Pd"), curves)
    _table(("bands", "pfa", "pd", "snr"), rows)


@app.command()
def roc(
    snr: Snrs,
    pfa: Rates = None,
    detector: Detector = "cfar",
    pixels: Pixels = None,
    window: Window = None,
    bands: Bands = None,
    fusion: Fusion = "sum",
    plot: Plot = None,
) -> None:
    """The area under the ROC curve, and Pd at some false-alarm rates."""
    import numpy as np

    cases, rates = (
        list(product(_laws(detector, pixels, window, bands, fusion).items(), snr)),
        pfa or USUAL_RATES,
    )
    rows = [(j, each, law.area(each), *law.pd(each, rates)) for (j, law), each in cases]
    fine = np.geomspace(min(1e-8, *rates), 0.999, 200)
    curves = {f"J {j}, SNR {each:g}": (fine, law.pd(each, fine)) for (j, law), each in cases}
    _plot(plot, f"ROC of {detector}", ("False alarms per pixel", "Pd"), curves, log="x")
    _table(("bands", "snr", "area", *(f"pd@{rate:g}" for rate in rates)), rows)


@app.command()
def frames(
    snr: Annotated[list[float] | None, Option(help="The matched SNR in one frame. Repeatable.")] = None,
    frames: Annotated[list[int] | None, Option(help="Frames that are added up. Repeatable.")] = None,
    pd: Annotated[float, Option(help="The wanted chance of finding the target.")] = 0.9,
    size: Annotated[tuple[int, int], Option(metavar="WIDTH HEIGHT", min=1, help="Of a frame.")] = (640, 512),
    max_speed: Annotated[float | None, Option(help="In pixels a frame. Default: mover's.")] = None,
    false_alarms: Annotated[float | None, Option(help="In each frame. Default: mover's.")] = None,
    plot: Plot = None,
) -> None:
    """How many frames mover must add up for an SNR, and the SNR that so many frames need."""
    from dimspot.theory.integration import MOST_FRAMES, SNR_PER_PEAK, IntegrationLaw
    from dimspot.theory.paths import LEAST_FRAMES

    given = {"max_speed": max_speed, "false_alarms": false_alarms}
    law = IntegrationLaw(size[0] * size[1], **{key: each for key, each in given.items() if each is not None})
    cases = [(each, law.needed_frames(each, pd)) for each in snr or ()]
    cases += [(law.needed_snr(pd, count), count) for count in frames or (() if snr else USUAL_FRAMES)]
    rows = [
        (each, each / SNR_PER_PEAK, *((count, law.threshold(count)) if count else (f">{MOST_FRAMES}", "-")))
        for each, count in cases
    ]
    counts = range(LEAST_FRAMES, MOST_FRAMES + 1)
    curve = counts, [law.needed_snr(pd, count) for count in counts]
    _plot(plot, "The SNR that mover needs", ("Frames", "SNR in one frame"), {f"Pd {pd:g}": curve}, log="x")
    _table(("snr", "peak", "frames", "threshold"), rows)


@app.command("range")
def range_(
    temperature: Annotated[float, Option(help="The target's, in kelvins.")],
    area: Annotated[float, Option(help="The target's, in square metres.")],
    band: Annotated[tuple[float, float], Option(metavar="FROM TO", help="In micrometres.")],
    aperture: Annotated[float, Option(help="Its diameter, in metres.")],
    noise: Annotated[float, Option(help="A pixel's deviation, in watts times --responsivity.")],
    emissivity: float = 1.0,
    responsivity: Annotated[float, Option(help="Output per watt.")] = 1.0,
    transmission: Annotated[float, Option(help="From the aperture to the brightest pixel.")] = 1.0,
    pixel: Annotated[float | None, Option(help="The angle of a pixel, in microradians.")] = None,
    background: Annotated[float, Option(help="Its temperature, in kelvins.")] = 0.0,
    extinction: Annotated[float, Option(help="Of the air, per kilometre.")] = 0.0,
    pd: Annotated[float, Option(help="The wanted chance of finding the target.")] = 0.9,
    pfa: Annotated[float, Option(help="False alarms per pixel.")] = 1e-6,
    window: Annotated[int | None, Option(help="cfar's window. Default: known noise.")] = None,
    at: Annotated[list[float] | None, Option(help="A range for the table, in km. Repeatable.")] = None,
    plot: Plot = None,
) -> None:
    """A grey body's SNR against range, and the range at which cfar loses a wanted Pd."""
    import numpy as np

    from dimspot.theory import GreyBody, Link, Sensor

    sensor = Sensor(band, aperture, noise, responsivity, transmission, pixel)
    link = Link(GreyBody(temperature, area, emissivity), sensor, background, extinction)
    law = _laws("cfar", None, window, None, "sum")[1]
    reach = link.reach(needed := law.needed_snr(pd, pfa))
    middle = reach if 0 < reach < np.inf else 10
    ranges = at or [float(f"{middle * share:.2g}") for share in (0.25, 0.5, 0.75, 1, 1.5, 2)]
    rows = [(km, each := link.snr(km), law.pd(min(each, 1e9), pfa)) for km in ranges]
    fine = np.geomspace(min(*ranges, middle / 4), max(*ranges, middle * 2), 200)
    curves = {"The target": (fine, link.snr(fine)), f"Needed for Pd {pd:g}": (fine, fine * 0 + needed)}
    _plot(plot, "SNR against range", ("Range, km", "SNR"), curves, log="y")
    _table(("km", "snr", "pd"), rows)
    outcome = f"which holds out to {reach:.5g} km" if reach else "which this target has at no range"
    typer.echo(f"\nPd {pd:g} at Pfa {pfa:g} needs an SNR of {needed:.5g}, {outcome}.")


def _laws(
    detector: str, pixels: int | None, window: int | None, bands: list[int] | None, fusion: str
) -> dict[int, "Law"]:
    """By the number of bands."""
    from dimspot.theory import GlrtLaw, SnrLaw

    if pixels is not None and window is not None:
        raise DimspotError("--pixels and --window say the same thing. Give one of them.")
    if detector.lower() == "cfar":
        count = pixels if window is None else SnrLaw.of_window(window).pixels
        return {j: SnrLaw(count, j, fusion) for j in bands or [1]}
    if detector.lower() != "glrt":
        raise DimspotError(f"There is no theory for '{detector}'. {suggest(detector, ('cfar', 'glrt'))}")
    if (count := pixels if window is None else GlrtLaw.of_window(window).pixels) is None:
        raise DimspotError("glrt needs the size of its sample. Give --pixels or --window.")
    return {j: GlrtLaw(count, j) for j in bands or [1]}


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [header, *([cell if isinstance(cell, str) else f"{cell:.6g}" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)))


def _plot(
    path: Path | None, title: str, axes: tuple[str, str], curves: Mapping[str, Any], log: str = ""
) -> None:
    if path:
        from dimspot.pipeline.report.theory import plot_curves

        plot_curves(path, title, axes, curves, log)
