"""One source's verdicts, laid over whatever detections the folder holds now by their places and frames."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from dimspot.detections import DEFAULT_CLASS, Array
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.review.reading import Event, Found
from dimspot.inference.review.store import Verdict

_MOST_DISSENT = 0.2
"""If more of an event's boxes than this were judged otherwise, it joins two objects and is asked again."""


class Matches:
    """The verdicts on one source, and the events that they settle."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.verdicts: dict[Event, Verdict] = {}
        """Of each judged event. A verdict that no detected event carries is given an event of its own."""
        self.standing: list[Verdict] = []
        """Those that are not undone, less the boxes that later ones have replaced."""
        self._given: dict[int, Verdict] = {}
        self._rows: dict[int, Array] = {}  # For each box of a verdict, its detection or -1.
        self._judged_by = np.full(len(found.boxes), -1)  # For each detection, an index of `standing`.

    def update(self, new: Sequence[Verdict], undone: Collection[int]) -> None:
        """Take in more verdicts, and drop those of the `undone` steps."""
        self._given = {each.id: each for each in (*self._given.values(), *new) if each.step not in undone}
        self._rows |= {each.id: self.found.boxes.find(each.boxes) for each in new if each.id in self._given}
        replaced = self._replaced()
        self.standing, judged_by = [], np.full(len(self.found.boxes) + 1, -1)
        for verdict in self._given.values():
            rows = self._rows[verdict.id]
            if verdict.id in replaced:
                kept = ~np.isin(verdict.boxes.frames, replaced[verdict.id])
                verdict, rows = replace(verdict, boxes=verdict.boxes[kept]), rows[kept]
            if len(rows) and verdict.kind != "removed":
                judged_by[rows] = len(self.standing)  # Boxes with no detection land in the spare last place.
                self.standing.append(verdict)
        self._judged_by = judged_by[:-1]
        self._settle_events()

    def _replaced(self) -> dict[int, list[int]]:
        """The frames in which each verdict no longer holds. What a removed target had covered holds again."""
        given = self._given
        claims = [(each, *claim) for each in given.values() for claim in each.replaces.items()]
        claims = [
            (each, key, frames)
            for each, key, frames in claims
            if key in given and (each.kind != "removed" or given[key].kind == "added")
        ]
        removed = {
            key
            for each, key, frames in claims
            if each.kind == "removed" and len(frames) > len(given[key].boxes) / 2
        }
        replaced: dict[int, list[int]] = {}
        for each, key, frames in claims:
            if each.id not in removed:
                replaced.setdefault(key, []).extend(frames)
        return replaced

    def _settle_events(self) -> None:
        """An event is judged once most of its boxes lie on verdicts that agree."""
        events, count = self.found.events, max(len(self.standing), 1)
        covered = (self._judged_by >= 0) & (self.found.owners >= 0)
        pairs, sizes = np.unique(
            self.found.owners[covered] * count + self._judged_by[covered], return_counts=True
        )
        votes: dict[int, dict[int, int]] = {}
        for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
            votes.setdefault(pair // count, {})[pair % count] = size
        self.verdicts, carried = {}, set[int]()
        for at, own in votes.items():
            verdict, length = self.standing[max(own, key=own.__getitem__)], len(events[at].boxes)
            agreeing = [key for key in own if self.standing[key].class_name == verdict.class_name]
            support = sum(own[key] for key in agreeing)
            if support > length / 2 and sum(own.values()) - support <= _MOST_DISSENT * length:
                self.verdicts[events[at]] = verdict
                carried.update(key for key in agreeing if self.standing[key].kind != "added")
        for at, verdict in enumerate(self.standing):
            if at not in carried:
                name = verdict.predicted or verdict.class_name or DEFAULT_CLASS
                self.verdicts[
                    Event(self.found.source, verdict.boxes, name, added=verdict.kind == "added")
                ] = verdict

    def with_replaced(self, new: Sequence[Verdict]) -> list[Verdict]:
        """The `new` verdicts, each with the earlier boxes that it takes the place of."""
        boxes, earlier = Boxes.join([each.boxes for each in new]), list(self._given.values())
        if not earlier:
            return list(new)
        old = Boxes.join([each.boxes for each in earlier])
        near = np.flatnonzero(np.isin(old.frames, boxes.frames))
        theirs = np.concatenate([self._rows[each.id] for each in earlier])[near]
        same = boxes.find(old[near])
        ours = self.found.boxes.find(boxes)[same]
        # Boxes that lie on two different detections are two objects, however close they are.
        clash = (same >= 0) & ((ours == theirs) | (ours < 0) | (theirs < 0))
        new_owners, old_owners = (
            np.repeat(np.arange(len(verdicts)), [len(each.boxes) for each in verdicts])
            for verdicts in (new, earlier)
        )
        result = [replace(each, replaces={}) for each in new]
        for mine, other, frame in zip(
            new_owners[same[clash]], old_owners[near[clash]], old.frames[near[clash]].tolist(), strict=True
        ):
            result[mine].replaces.setdefault(earlier[other].id, []).append(frame)
        for verdict in result:
            for key, frames in verdict.replaces.items():
                before = self._given[key]
                # A change of mind about most of an object also covers the frames that this run did not find.
                if before.class_name != verdict.class_name and len(frames) > len(before.boxes) / 2:
                    verdict.replaces[key] = before.boxes.frames.tolist()
        return result

    @property
    def unjudged(self) -> Array:
        """(N,) whether each detection lies on no verdict."""
        return self._judged_by < 0
