"""Which part of the labelled footage is scored."""

from pathlib import Path

from dimspot.datasets.split import read_splits
from dimspot.errors import DimspotError, raise_together
from dimspot.evaluation.truth import Truth, TruthClip
from dimspot.io.labels.names import split_named
from dimspot.io.labels.problems import Problems
from dimspot.io.labels.splits import read_list


def select(truth: Truth, split: str | Path | None, splits: Path | None) -> list[TruthClip]:
    """The clips of a named split, or of a file that lists them. `splits` gives each group's split."""
    if split is None:
        if splits:
            raise DimspotError(f"Say which split of {splits} to score, as in --split test.")
        return truth.clips
    if not (name := split_named(str(split))):
        return _listed(truth, Path(split))
    groups = read_splits(splits) if splits else None
    chosen = [s for s in truth.clips if (s.split if groups is None else groups.get(s.group)) == name]
    if not chosen:
        raise DimspotError(
            f"{splits or 'The truth'} has none of the labelled footage in a split '{name}'. Give --split a "
            "file with one name a line, or --truth the folder that holds the footage, labels and lists."
        )
    return chosen


def _listed(truth: Truth, path: Path) -> list[TruthClip]:
    if not path.is_file():
        raise DimspotError(f"--split {path}: is not train, val, test or a file with one name a line.")
    problems, chosen = Problems(), set()
    for line in read_list(path, "test"):
        with problems.at(path, f"line {line.line}"):
            if not (place := truth.find(line.name)):
                raise ValueError(f"'{line.name}' is not among the labels")
            if place[1] is not None:
                raise ValueError(f"'{line.name}' is one frame of {place[0].name}. List whole sequences")
            chosen.add(place[0])
    raise_together(f"{path} needs correcting", problems)
    return [clip for clip in truth.clips if clip in chosen]
