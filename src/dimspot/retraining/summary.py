"""Champion against challenger, as Markdown for a job summary and a pull request."""

import string
from collections.abc import Mapping
from typing import Any

_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in set(string.punctuation) - set(",.'-")} | {
    10: " ",
    13: " ",
}


def summary(decisions: Mapping[str, Mapping[str, Any]]) -> str:
    """`decisions` is the content of reports/promotion.json."""
    lines = [
        "## Champion against challenger",
        "",
        "Both are scored on today's validation split.",
        "",
        "| Model | Metric | Champion | Challenger | Decision | Reason |",
        "|---|---|--:|--:|---|---|",
    ]
    for name, each in decisions.items():
        verdict = "promoted" if each["promoted"] else "unchanged" if each["champion"] else "refused"
        values = ("none" if each[key] is None else f"{each[key]:g}" for key in ("champion_value", "value"))
        cells = [name, each["metric"], *values, f"version {each['version']} {verdict}", each["reason"]]
        # A reason can quote class names, which must not become markup, links or mentions.
        lines.append(f"| {' | '.join(cell.translate(_ENTITIES) for cell in cells)} |")
    return "\n".join(lines) + "\n"
