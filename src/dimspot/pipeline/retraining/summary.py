"""Champion against challenger, as Markdown for a job summary and a pull request."""

import re
from collections.abc import Mapping

from dimspot.runs.decisions import Decision

# Every mark but those of plain sentences and of names such as target_f1.
_MARKUP = re.compile(r"[^\w\s,.':-]|:(?! )|(?<![^\W_])_|_(?![^\W_])")


def summary(decisions: Mapping[str, Decision]) -> str:
    """A table with a row for each model, and a sentence on the best model of each data set."""
    lines = [
        "## Champion against challenger",
        "",
        "Both are scored on the frames of today's validation split that neither trained on.",
        "",
        "| Model | Metric | Champion | Challenger | Decision | Reason |",
        "|---|---|--:|--:|---|---|",
    ]
    for name, each in decisions.items():
        values = ("none" if value is None else f"{value:g}" for value in (each.champion_value, each.value))
        cells = [name, each.metric, *values, f"version {each.version} {each.outcome}", each.reason]
        lines.append(f"| {' | '.join(map(_as_text, cells))} |")
    lines += (f"\n{_as_text(each.best.reason)}" for each in decisions.values() if each.best)
    return "\n".join(lines) + "\n"


def _as_text(cell: str) -> str:
    """A reason can quote class names, which must not become markup."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(cell.split()))
