"""Great Expectations suites over a data set's index and its split."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import great_expectations.expectations as expect
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from dimspot.datasets.content import alike
from dimspot.datasets.groups import SCORED, SPLITS, UNUSED
from dimspot.datasets.store import Dataset, Frame
from dimspot.datasets.subset import Subset, subsets
from dimspot.errors import raise_together
from dimspot.io import layout
from dimspot.io.progress import track

ROUNDING = 1e-6
"""Pixels by which a clipped box's x + w may pass the frame's edge."""


@dataclass(frozen=True)
class Check:
    name: str
    fix: str
    expectations: Sequence[Any]


_Suite = tuple[list[dict[str, Any]], list[Check]]
"""A table, and the checks on it."""


def validate(dataset: Dataset, splits: Mapping[str, str], borrowed: Sequence[Subset] = ()) -> dict[str, Any]:
    """Check a data set and its split.

    Args:
        dataset: The data set.
        splits: Each group's split.
        borrowed: The training frames of the data sets under `train_with`.

    Returns:
        The checks that passed, the size of each split, the classes that it lacks, and the near-copies among
        the scored frames.

    Raises:
        DimspotError: It names every file at fault.
    """
    parts = subsets(dataset, dict(splits))
    frames = [frame for frame in dataset.frames if splits.get(frame.group) != UNUSED]
    sizes = {
        split: {"frames": len(subset), "targets": sum(len(frame.boxes) for frame in subset.frames)}
        for split, subset in parts.items()
    }
    suites = {
        "frames": _frames(frames, splits),
        "boxes": _boxes(frames, dataset.classes),
        "splits": _sizes(sizes),
        **_leaks(frames, splits),
        **({"borrowed": _borrowed(frames, splits, borrowed)} if borrowed else {}),
    }
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("index")
    running = track(suites.items(), f"validate {dataset.folder.name}", len(suites))
    problems = [problem for name, suite in running for problem in _run(source, name, *suite)]
    raise_together(f"{dataset.folder} fails validation", problems)
    passed = [check.name for _, checks in suites.values() for check in checks]
    copies = {split: _near_copies(parts[split], parts["train"]) for split in ("val", "test")}
    present = {split: {name for f in part.frames for name in f.classes} for split, part in parts.items()}
    absent = {split: sorted(set().union(*present.values()) - names) for split, names in present.items()}
    findings: dict[str, Any] = {"splits": sizes, "absent_classes": absent, "near_copies": copies}
    if any(part.model_labelled for part in parts.values()):
        findings["model_labelled"] = {split: part.model_labelled for split, part in parts.items()}
    return {"format": 1, "dataset": dataset.hash, "passed": passed, **findings}


def _near_copies(scored: Subset, train: Subset) -> dict[str, Any]:
    """How many scored frames lie in clips that look like a training clip, and the closest two files."""
    own, trained = (
        list({frame.clip: frame for group in part.groups().values() for frame in group.frames}.values())
        for part in (scored, train)
    )
    pairs = alike(*([scored.dataset.contents[frame.clip] for frame in side] for side in (own, trained)))
    copies = [own[at] for at in np.unique(pairs[:, 0])]
    clips, groups = {frame.clip for frame in copies}, {frame.group for frame in copies}
    # A planted frame has a clip of its own, in the group of its background.
    count = sum(frame.group in groups if frame.planted else frame.clip in clips for frame in scored.frames)
    example = [own[pairs[0, 0]].source, trained[pairs[0, 1]].source] if copies else None
    return {"frames": count, "example": example}


def _run(source: Any, name: str, rows: list[dict[str, Any]], checks: list[Check]) -> Iterator[str]:
    """One message for each failed check, which lists the `where` of the rows that fail it."""
    if not rows:
        return  # Nothing can be wrong in it, and the check of the splits' sizes tells that it is empty.
    definition = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
    suite = gx.ExpectationSuite(name)
    for check in checks:
        for expectation in check.expectations:
            suite.add_expectation(expectation.copy(update={"meta": {"check": check.name}}))
    batch = definition.get_batch({"dataframe": pd.DataFrame(rows)})
    outcome = batch.validate(suite, result_format="COMPLETE")
    failed: dict[str, set[int]] = {}
    for result in outcome.results:
        if not result.success:
            if "unexpected_index_list" not in result.result:
                raise RuntimeError(f"The suite '{name}' could not be run: {result.exception_info}")
            check_name = result.expectation_config.meta["check"]
            failed.setdefault(check_name, set()).update(result.result["unexpected_index_list"])
    for check in checks:
        if check.name in failed:
            places = dict.fromkeys(rows[at]["where"] for at in sorted(failed[check.name]))
            yield "\n      ".join([f"expected {check.name}. {check.fix}", *places])


def _where(frame: Frame) -> str:
    return f"{frame.source}, frame {frame.index}" if frame.index else frame.source


def _frames(frames: Sequence[Frame], splits: Mapping[str, str]) -> _Suite:
    rows = [
        {
            "where": _where(frame),
            "size": str(list(frame.shape[:2])),
            "mask_size": str(list(frame.mask.shape if frame.mask else frame.shape[:2])),
            "split": splits.get(frame.group, ""),
        }
        for frame in frames
    ]
    return rows, [
        Check(
            "masks that fit",
            "Save a mask of the frame's size for:",
            [expect.ExpectColumnPairValuesToBeEqual(column_A="size", column_B="mask_size")],
        ),
        Check(
            "a split for every frame",
            "Run `dimspot split`, for:",
            [expect.ExpectColumnValuesToBeInSet(column="split", value_set=list(SPLITS))],
        ),
    ]


def _boxes(frames: Sequence[Frame], classes: Sequence[str]) -> _Suite:
    rows = [
        {
            "where": f"{_where(frame)}: {name} at {x:g},{y:g},{w:g},{h:g}",
            "class": name,
            # Unlike min(), these keep a NaN.
            "side": np.min([w, h]),
            "margin": np.min([x, y, frame.shape[1] - x - w, frame.shape[0] - y - h]),
        }
        for frame in frames
        for (x, y, w, h), name in zip(frame.boxes, frame.classes, strict=True)
    ]
    return rows, [
        Check(
            "boxes inside frames",
            "Correct the labels of:",
            [
                # The other expectations pass over NaN.
                expect.ExpectColumnValuesToNotBeNull(column="margin"),
                expect.ExpectColumnValuesToBeBetween(column="margin", min_value=-ROUNDING),
                expect.ExpectColumnValuesToBeBetween(column="side", min_value=0, strict_min=True),
            ],
        ),
        Check(
            "known classes",
            f"Use one of {', '.join(classes)}, or add the class to `classes`, for:",
            [expect.ExpectColumnValuesToBeInSet(column="class", value_set=list(classes))],
        ),
    ]


def _sizes(sizes: Mapping[str, Mapping[str, int]]) -> _Suite:
    targets = expect.ExpectColumnValuesToBeBetween(column="targets", min_value=1)
    check = Check("no empty split", "In data/splits, move a group that has targets to:", [targets])
    return [{"where": split, **size} for split, size in sizes.items()], [check]


def _leaks(frames: Sequence[Frame], splits: Mapping[str, str]) -> dict[str, _Suite]:
    def suite(name: str, keys: Callable[[Frame], Iterable[object]]) -> _Suite:
        """With one row for each key in each split, a key that comes twice is a leak."""
        rows = {
            (str(key), split): f"{_where(frame)} (group '{frame.group}', {split})"
            for frame in reversed(frames)
            if (split := splits.get(frame.group))
            for key in keys(frame)
            if key
        }
        fix = f"In data/splits, give these groups one split, or mark all but one as {UNUSED}:"
        check = Check(name, fix, [expect.ExpectColumnValuesToBeUnique(column="key")])
        return [{"key": key, "where": where} for (key, _), where in sorted(rows.items())], [check]

    return {
        # A planted frame is tied to its background by where that is stored.
        "groups": suite("no leak by group", lambda frame: (frame.clip, (frame.base or frame.pixels)[:2])),
        "twins": suite("no leak by duplicate frame", lambda frame: [frame.twin_key]),
    }


def _borrowed(frames: Sequence[Frame], splits: Mapping[str, str], borrowed: Sequence[Subset]) -> _Suite:
    """Two entries may well read one folder, and each is split without regard to the other."""
    scored = {frame.twin_key for frame in frames if splits.get(frame.group) in SCORED}
    rows = [
        {
            "where": f"{layout.splits(subset.dataset.folder.name)}: group '{frame.group}'",
            "scored": not frame.flat and (frame.base or frame.pixels).key in scored,
        }
        for subset in borrowed
        for frame in subset.frames
    ]
    fix = f"These training groups hold its validation or test frames. Mark them as {UNUSED}:"
    unseen = expect.ExpectColumnValuesToBeInSet(column="scored", value_set=[False])
    return rows, [Check("no leak through train_with", fix, [unseen])]
