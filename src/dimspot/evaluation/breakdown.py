"""Where a detector goes wrong: every mistake, and the figures by class and by clip."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from dimspot.detections import Array
from dimspot.evaluation.crops import FALSE_ALARM, HIT, KINDS, MISS, WRONG_CLASS, Case, Crops
from dimspot.evaluation.metrics.scorer import Outcome, as_one_class
from dimspot.evaluation.metrics.tally import Table, from_rows, ratio
from dimspot.evaluation.metrics.target import match

COUNTS = ("targets", *KINDS.values(), "recall", "precision", "f1")


class Breakdown:
    """Sorts what `Scorer.add` made of each frame into hits, misses, wrong classes and false alarms."""

    def __init__(self) -> None:
        self.crops = Crops()
        self._mistakes: list[Case] = []
        self._frames: Counter[str] = Counter()
        self._by_clip: dict[str, Counter[str]] = defaultdict(Counter)
        self._pairs: Counter[tuple[str, str | None, str | None]] = Counter()
        self._by_class = False

    def add(self, clip: str, frame: int | None, outcome: Outcome, image: Array | None = None) -> None:
        """Add one frame.

        Args:
            clip: The name of the video, sequence or still image.
            frame: Its number in the clip, or None for a still.
            outcome: What `Scorer.add` returned for it.
            image: (H, W) its grey levels, from which the crops are cut.
        """
        clip = clip.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
        self._frames[clip] += 1
        self._by_class = outcome.by_class
        for case in _cases(clip, frame, outcome):
            self._by_clip[clip][case.kind] += 1
            self._pairs[case.kind, case.label, case.detected] += 1
            if case.kind != HIT:
                self._mistakes.append(case)
            if image is not None:
                self.crops.add(case, image, outcome)

    def tables(self) -> dict[str, Table]:
        """`mistakes`, `by_class`, `by_clip` and `confusion`. A cell that is not defined holds None."""
        clips = [(clip, count, *_counts(self._by_clip[clip])) for clip, count in self._frames.items()]
        return {
            "mistakes": from_rows(
                [field.name for field in fields(Case)], [list(vars(case).values()) for case in self._mistakes]
            ),
            "by_class": from_rows(("class", *COUNTS), list(self._class_rows())),
            "by_clip": from_rows(("clip", "frames", *COUNTS), clips),
            "confusion": from_rows(("label", "detected", "count"), self._confusion_rows()),
        }

    def _class_rows(self) -> Iterator[tuple[object, ...]]:
        labels = {label for _, label, _ in self._pairs if label}
        if not self._by_class and len(labels) == 1:
            yield *labels, *_counts(sum(self._by_clip.values(), Counter()))
            return
        kinds: dict[str | None, Counter[str]] = defaultdict(Counter)
        claimed: Counter[str | None] = Counter()
        for (kind, label, detected), count in self._pairs.items():
            kinds[detected if label is None and self._by_class else label][kind] += count
            claimed[detected] += count
        for name in sorted(filter(None, kinds.keys() | (claimed.keys() if self._by_class else set()))):
            row = dict(zip(COUNTS, _counts(kinds[name], claimed[name]), strict=True))
            # Where classes are not compared, a false alarm belongs to none of them.
            unknown = {} if self._by_class else dict.fromkeys(("false_alarms", "precision", "f1"))
            yield name, *(row | unknown).values()

    def _confusion_rows(self) -> list[tuple[str | None, str | None, int]]:
        rows = [(label, detected, count) for (_, label, detected), count in self._pairs.items()]
        return sorted(rows, key=lambda row: (row[0] or "", row[1] or ""))


def _counts(kinds: Counter[str], detections: int | None = None) -> tuple[float | None, ...]:
    """The values of `COUNTS`."""
    hits, targets = kinds[HIT], kinds.total() - kinds[FALSE_ALARM]
    detections = kinds.total() - kinds[MISS] if detections is None else detections
    shares = ratio(hits, targets), ratio(hits, detections), ratio(2 * hits, targets + detections)
    return targets, *(kinds[kind] for kind in KINDS), *shares


def _cases(clip: str, frame: int | None, outcome: Outcome) -> Iterator[Case]:
    truth, found, matches = outcome.truth, outcome.found, outcome.matches.copy()
    free, spare = np.setdiff1d(np.arange(len(truth)), matches), np.flatnonzero(matches < 0)
    if outcome.by_class and len(free) and len(spare):
        second = match(as_one_class(truth[free]), as_one_class(found[spare]))
        matches[spare] = np.where(second < 0, -1, free[second])
    finders = {target: row for row, target in enumerate(matches.tolist())}
    names, scores = found.classes.tolist(), found.scores.tolist()
    for target, (label, (x, y, w, h)) in enumerate(
        zip(truth.classes.tolist(), truth.boxes.tolist(), strict=True)
    ):
        scr = None if math.isnan(outcome.scr[target]) else float(outcome.scr[target])
        if (row := finders.get(target)) is None:
            yield Case(clip, frame, MISS, label, None, x, y, w, h, None, scr)
        else:
            kind = HIT if outcome.matches[row] == target else WRONG_CLASS
            yield Case(clip, frame, kind, label, names[row], x, y, w, h, scores[row], scr)
    for false in np.flatnonzero(matches < 0):
        x, y, w, h = found.boxes[false].tolist()
        yield Case(clip, frame, FALSE_ALARM, None, names[false], x, y, w, h, scores[false], None)
