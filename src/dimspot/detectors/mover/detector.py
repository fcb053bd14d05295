"""The detector `mover`."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import tee

from dimspot.arguments import number, whole
from dimspot.detector import Detector, Prediction
from dimspot.detectors.mover.background import residues
from dimspot.detectors.mover.frames import Waiting, planes_of, seen_through_pattern, shrunk
from dimspot.detectors.mover.groups import EARLIER_GROUPS, GROUP, GROUPS, LATER_GROUPS
from dimspot.detectors.mover.planes import Plane, peeked
from dimspot.detectors.mover.search import Search, hop
from dimspot.detectors.mover.sightings import Sighting, as_detections, joined, without_stars
from dimspot.detectors.mover.spikes import despiked
from dimspot.detectors.mover.streaks import Streak, find_streaks, with_streaks
from dimspot.errors import DimspotError
from dimspot.pixels.stream import SceneFrame, scenes
from dimspot.theory.integration import MOST_FRAMES
from dimspot.theory.paths import FALSE_ALARMS, FRAMES, LEAST_FRAMES, MAX_SPEED, PathLaw

COARSE = 3
"""A second search, on frames shrunk by this factor, finds targets of 5 to 15 pixels."""
COARSE_PRICE = 2.0
"""Added to the score that it needs. Real scenes have most of their clutter at that size."""
LEAST_SIDE = 20
"""Of a frame that can be searched."""
LONGEST_PATH = 400
"""Pixels that the fastest path may cover between two searches. The time grows with the square of it."""


class Mover(Detector):
    """Finds what moves against the scene, by adding it up over many frames. It needs no training.

    A score is -log10 of how many false detections a frame would have that score in white noise.

    Args:
        frames: The most frames that are added up. Four times as many find a target half as bright.
        max_speed: Of the fastest target, in pixels a frame against the scene.
        false_alarms: The false detections that each frame may have, on average, in white noise.
        min_score: The least score that is reported, in place of `false_alarms`.
        threads: Not used: give `predict_sequence` the threads.
    """

    name = "mover"
    rate_setting = "false_alarms"

    def __init__(
        self,
        *,
        frames: int = FRAMES,
        max_speed: float = MAX_SPEED,
        false_alarms: float = FALSE_ALARMS,
        min_score: float | None = None,
        threads: int = 1,
    ) -> None:
        self.frames = whole("frames", frames, LEAST_FRAMES, MOST_FRAMES)
        self.max_speed = number("max_speed", max_speed, 0.1, 100)
        if self.max_speed * hop(self.frames) > LONGEST_PATH:
            raise DimspotError(
                f"With frames={self.frames}, max_speed may be at most {LONGEST_PATH / hop(self.frames):.3g}. "
                "Lower one of them: a fast target leaves the view before so many frames can be added."
            )
        rate = number("false_alarms, the rate for each frame,", false_alarms, 1e-30, 10)
        self.min_score = -math.log10(rate) if min_score is None else number("min_score", min_score, -1, 90)
        self.before = max(EARLIER_GROUPS * GROUP, self.frames)
        self.after = (LATER_GROUPS + 1) * GROUP + self.frames

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        for scene in scenes(frames):
            waiting: deque[Waiting] = deque()
            count = 0
            for count, sightings in enumerate(self._sightings(planes_of(scene, waiting), threads), 1):
                yield from self._answers(waiting, count, sightings)
            yield from self._answers(waiting, count, [])  # Repeats of a frame that is too small to search.
            if count < LEAST_FRAMES:
                self._warn_of_no_motion()

    def _answers(
        self, waiting: deque[Waiting], count: int, sightings: list[Sighting]
    ) -> Iterator[Prediction]:
        """For the frames that wait on the first `count` planes."""
        while waiting and waiting[0].number < count:
            frame = waiting.popleft()
            if not frame.context:
                own = without_stars(sightings, frame.shape) if frame.blind else sightings
                yield Prediction(as_detections(own, self.classes[0]).clipped(frame.shape))

    def _sightings(self, planes: Iterator[Plane], threads: int) -> Iterator[list[Sighting]]:
        """The targets of each plane of one scene."""
        first, planes = peeked(planes, LEAST_FRAMES)
        count, shape = len(first), first[0].values.shape
        del first
        if count < LEAST_FRAMES or min(shape) < LEAST_SIDE:
            yield from ([] for _ in planes)
            return
        planes = seen_through_pattern(despiked(planes), GROUP * GROUPS)
        # Each search takes its own plane out of a pair, so that `tee` holds on to none.
        ours, theirs = tee({1: plane, COARSE: shrunk(plane, COARSE)} for plane in planes)
        fine = self._fine((pair.pop(1) for pair in ours), shape, threads)
        coarse = self._coarse((pair.pop(COARSE) for pair in theirs), shape)
        for (small, streaks), large in zip(fine, coarse, strict=True):
            yield [
                each for each in with_streaks(joined(small, large), streaks) if each.score >= self.min_score
            ]

    def _fine(
        self, planes: Iterator[Plane], shape: Sequence[int], threads: int
    ) -> Iterator[tuple[list[Sighting], list[Streak]]]:
        """Each plane's small targets, and its streaks."""
        law = PathLaw(math.prod(shape), self.max_speed)
        others: deque[tuple[list[Sighting], list[Streak]]] = deque()

        def noted() -> Iterator[Plane]:
            for residue, drifters in residues(planes, with_drifters=True):
                others.append((drifters, find_streaks(residue.values, law)))
                yield residue

        for sightings in Search(law, self.frames, self.min_score).run(noted(), threads):
            drifters, streaks = others.popleft()
            yield sightings + drifters, streaks

    def _coarse(self, planes: Iterator[Plane], shape: Sequence[int]) -> Iterator[list[Sighting]]:
        """Each shrunk plane's targets, in the pixels of frames of `shape`."""
        if min(shape) < COARSE * LEAST_SIDE:
            yield from ([] for _ in planes)
            return
        law = PathLaw(math.prod(shape) / COARSE**2, self.max_speed / COARSE)
        search = Search(law, self.frames, self.min_score + COARSE_PRICE)
        for sightings in search.run((each for each, _ in residues(planes, with_drifters=False)), threads=1):
            yield [replace(each.enlarged(COARSE), score=each.score - COARSE_PRICE) for each in sightings]
