"""Which events are shown first, and which are shown together."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np

from dimspot.detections import Array
from dimspot.inference.review.reading import Event

_LEAST_MARGIN = 0.05
"""Events whose class is a toss-up keep this much sureness, so that their scores still order them."""
_LEAST_REACH = 4.0
"""Two paths lie in one place if their edges are within a target's size of each other, or this many pixels."""
_MOST_SIZE_RATIO = 2.0
_LEAST_LIKENESS = 0.8
"""The correlation of two close-ups from which they count as one look."""
MOST_ALIKE = 500
"""One key judges no more events than a person can look over."""
_MOST_BYTES = 60 << 20
"""Stills have no thumbnails, so their files are read for a group. This many bytes take about a second."""


class Order:
    """Sorts and groups the detected events of a folder.

    Args:
        events: All of them, judged or not, so that the order does not change as the review goes on.
        look: Gives an event's close-up as a vector of length 1, or None if there is no picture of it.
    """

    def __init__(self, events: Sequence[Event], look: Callable[[Event], Array | None]) -> None:
        # Scores have no common scale from model to model, so their ranks are used.
        scores = np.array([event.score for event in events], float)
        ranks = np.searchsorted(np.sort(scores), scores, side="right") / max(len(events), 1)
        sureness = ranks * np.maximum([2 * event.class_probability - 1 for event in events], _LEAST_MARGIN)
        lengths = np.array([len(event.boxes) for event in events])
        self.events = [events[at] for at in np.lexsort((lengths, sureness))]
        """The most doubtful first."""
        paths = (event.boxes.centres for event in self.events)
        self._edges = np.reshape([[*path.min(axis=0), *path.max(axis=0)] for path in paths], (-1, 4)).T.copy()
        self._sizes = np.maximum([event.boxes.sides.mean() for event in self.events], _LEAST_REACH)
        self._widths = np.array([event.row.get("frame_width", 0) for event in self.events])
        self._look = cache(look)

    def groups(self, wanted: Callable[[Event], bool]) -> Iterator[list[Event]]:
        """Each wanted event that is in no earlier group, followed by its look-alikes."""
        taken = np.zeros(len(self.events), bool)
        for at, event in enumerate(self.events):
            if taken[at] or not wanted(event):
                continue
            taken[at] = True
            size = event.source.stamps[0].size if event.source.kind == "still" else None
            near = (other for other in self._near(at, ~taken) if wanted(self.events[other]))
            tried = islice(near, min(MOST_ALIKE - 1, _MOST_BYTES // (size or 1)))
            alike = [other for other in tried if self._likeness(event, self.events[other]) >= _LEAST_LIKENESS]
            taken[alike] = True
            yield [event, *(self.events[other] for other in alike)]

    def _near(self, at: int, free: Array) -> list[int]:
        small, large = np.minimum(self._sizes, self._sizes[at]), np.maximum(self._sizes, self._sizes[at])
        close = (np.abs(self._edges - self._edges[:, at, None]) <= small).all(axis=0)
        same_camera = self._widths == self._widths[at]
        return np.flatnonzero(free & close & same_camera & (large <= _MOST_SIZE_RATIO * small)).tolist()

    def _likeness(self, one: Event, other: Event) -> float:
        first, second = self._look(one), self._look(other)
        return 0.0 if first is None or second is None else float(first @ second)
