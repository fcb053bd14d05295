"""The detector `mover`."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee

from dimspot.arguments import number, whole
from dimspot.detector import Detector, Prediction
from dimspot.detectors.mover.background import residues
from dimspot.detectors.mover.frames import Waiting, planes_of, seen_through_pattern, shrunk
from dimspot.detectors.mover.groups import EARLIER_GROUPS, GROUP, GROUPS, LATER_GROUPS
from dimspot.detectors.mover.planes import Plane, peeked
from dimspot.detectors.mover.search import Search, hop
from dimspot.detectors.mover.sightings import Sighting, as_detections, joined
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
            found, at = self._sightings(planes_of(scene, waiting), threads), -1
            # A repeated frame may join the queue after the result of its original has come.
            for at, sightings in enumerate(found):
                own = as_detections(sightings, self.classes[0])
                while waiting and waiting[0].number == at:
                    frame = waiting.popleft()
                    if not frame.context:
                        yield Prediction(own.clipped(frame.shape))
            if at + 1 < LEAST_FRAMES:
                self._warn_of_no_motion()

    def _sightings(self, planes: Iterator[Plane], threads: int) -> Iterator[list[Sighting]]:
        """The targets of each plane of one scene."""
        first, planes = peeked(planes, LEAST_FRAMES)
        side = min(first[0].values.shape)
        if len(first) < LEAST_FRAMES or side < LEAST_SIDE:
            yield from ([] for _ in planes)
            return
        factors = [factor for factor in (1, COARSE) if side >= factor * LEAST_SIDE]
        copies = tee(seen_through_pattern(despiked(planes), GROUP * GROUPS), len(factors))
        law = PathLaw(first[0].values.size, self.max_speed)
        searches = [
            self._search(copy, law, factor, threads) for copy, factor in zip(copies, factors, strict=True)
        ]
        for results in zip(*searches, strict=True):
            sightings = joined(results[0][0], results[1][0] if results[1:] else [])
            yield [each for each in with_streaks(sightings, results[0][1]) if each.score >= self.min_score]

    def _search(
        self, planes: Iterable[Plane], law: PathLaw, factor: int, threads: int
    ) -> Iterator[tuple[list[Sighting], list[Streak]]]:
        """Each plane's targets at one scale, and at the finest its streaks too."""
        others: deque[tuple[list[Sighting], list[Streak]]] = deque()

        def noted() -> Iterator[Plane]:
            for residue, drifters in residues((shrunk(plane, factor) for plane in planes), factor == 1):
                others.append((drifters, find_streaks(residue.values, law) if factor == 1 else []))
                yield residue

        price = 0 if factor == 1 else COARSE_PRICE
        search = Search(
            PathLaw(law.pixels / factor**2, law.max_speed / factor), self.frames, self.min_score + price
        )
        for sightings in search.run(noted(), threads if factor == 1 else 1):
            drifters, streaks = others.popleft()
            yield (
                [replace(each.enlarged(factor), score=each.score - price) for each in sightings] + drifters,
                streaks,
            )
