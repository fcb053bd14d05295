"""A study's results as Markdown."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from dimspot.evaluation.names import METRICS
from dimspot.pipeline.report.table import markdown
from dimspot.pipeline.studies.papers.resampling import RATIOS
from dimspot.pipeline.studies.papers.settings import Study
from dimspot.pipeline.studies.papers.verdicts import FAILS, HOLDS, Comparison, Scored, deciding

Costs = Mapping[str, Mapping[str, int]]
UNITS = {"fa": 1, "mae": 1e6} | dict.fromkeys(RATIOS, 1)
"""What a metric is multiplied by where people read it. The others are in percent."""


def label(metric: str) -> str:
    """The heading of a metric, with its unit."""
    return METRICS[metric][0] + {"fa": ", ppm", "mae": ", ppm"}.get(metric, "" if metric in RATIOS else ", %")


def in_units(metric: str, value: float) -> float:
    """A value in the unit that `label` names."""
    return value * UNITS.get(metric, 100)


def number(value: float) -> str:
    """One decimal under 100, and none from there up."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.{abs(value) < 99.95:d}f}"


def scores_table(study: Study, scores: Mapping[str, Scored], costs: Costs) -> str:
    """Of one test, by model."""

    def row(name: str, scored: Scored) -> Iterator[str]:
        yield f"`{name}`"
        for metric in study.metrics:
            yield (
                _estimate(in_units(metric, v) for v in scored.estimate(metric))
                if metric in scored.draws
                else ""
            )
        yield f"{costs[name]['flops'] / 1e9:.3g}" if name in costs else ""

    return markdown(["Model", *map(label, study.metrics), "GFLOPs"], [row(*item) for item in scores.items()])


def claims_table(study: Study, comparisons: Sequence[Comparison], costs: Costs) -> str:
    """A row for each claim and metric, with the comparison that decides it."""
    rows = []
    for (title, metric), own in groupby(comparisons, lambda each: (each.claim, each.metric)):
        worst, claim = deciding(list(own)), study.claims[title]
        figures = worst.lead, worst.low, worst.high
        if metric in RATIOS:
            lead = "x {:.3g} ({:.3g} to {:.3g})".format(*(10**value for value in figures))
        else:
            lead = _estimate(in_units(metric, value) for value in figures)
        on = f" on {worst.test}" if claim.rivals_on or claim.tests[1:] else ""
        against = f"over `{worst.rival}`" if not claim.rivals_on else f"over {claim.rivals_on}"
        rows.append([title, label(metric), f"{lead}{on} {against}", worst.verdict])
    for title, cost in study.costs.items():
        share = costs[cost.model]["flops"] / costs[cost.rival]["flops"]
        rows.append(
            [title, "FLOPs", f"x {share:.2f} of `{cost.rival}`", HOLDS if share <= cost.share else FAILS]
        )
    return markdown(["Claim", "Metric", "Lead, in the comparison that decides", "Verdict"], rows)


def _estimate(figures: Iterable[float]) -> str:
    return "{} ({} to {})".format(*map(number, figures))
