"""Finding targets in a stream of residues: every few frames, old tracks go on and new ones are looked for."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.evidence import LEAST_FRAMES, weigh
from dimspot.detectors.mover.lines import LEAST_SEED, Lines, lengthened, polished, seed_lines
from dimspot.detectors.mover.planes import Plane
from dimspot.detectors.mover.tracks import Track
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.window import Window
from dimspot.theory.paths import PathLaw

SHORTEST_HOP = 8
MOST_WEIGHED = 200
"""Lines in one hop. It bounds the time that clutter can cost."""
NEARLY = 0.5
"""Deviations by which a line may fall short and still be polished and weighed."""
COARSE_TRIALS = 100
TRIALS = 12.0
"""False detections in each frame for each false path that the law expects in a window."""


def hop(frames: int) -> int:
    """The frames from one search to the next, which are those that its seeds span."""
    return max(frames // 4, min(frames, SHORTEST_HOP))


def tracked(residues: Iterable[Plane], frames: int, max_speed: float, min_score: float, threads: int) -> Iterator[list[Sighting]]:
    """The targets in each frame of one scene. A frame's come once no search of `frames` frames can reach it."""
    residues, held = iter(residues), deque[Plane]()
    search, window = None, None
    while new := list(islice(residues, hop(frames))):
        while window and len(held) + len(new) > frames:
            yield search.seen(window, held.popleft().number)
        held.extend(new)
        search = search or _Search(PathLaw(new[0].values.size, max_speed), frames, min_score)
        window = Window(list(held))
        search.advance(window)
    if search and window:
        yield from (search.seen(window, plane.number) for plane in held)


class _Search:
    def __init__(self, law: PathLaw, frames: int, min_score: float) -> None:
        self._law, self._hop, self._min_score = law, hop(frames), min_score
        self._trials = TRIALS * (COARSE_TRIALS if law.max_speed < 1.9 else 1)
        needed = [law.threshold(10.0 ** -np.clip(min_score, -2, 99) / self._trials, count) for count in range(1, frames + 1)]
        self._thresholds = np.array([np.inf] * LEAST_FRAMES + needed[LEAST_FRAMES - 1 :])
        self._alive: list[Track] = []
        self._tracks: list[Track] = []
        self._hopeful: tuple[Lines, Plane] | None = None

    def seen(self, window: Window, number: int) -> list[Sighting]:
        found = [each for track in self._tracks if (each := track.sighting(window, number))]
        for track in self._tracks:
            track.pixels.pop(window.first - 1, None)
        return found

    def advance(self, window: Window) -> None:
        for track in self._tracks:
            track.pixels = {number: at for number, at in track.pixels.items() if number >= window.first}
        self._tracks = [track for track in self._tracks if track.pixels]
        self._alive = [track for track in sorted(self._alive, key=lambda track: -track.snr) if track.follow(window, 1)]
        if len(window) < LEAST_FRAMES:
            return
        candidates = sorted(self._candidates(window), key=lambda candidate: -candidate[0])
        for _, path, start, sign in candidates[:MOST_WEIGHED]:
            if evidence := weigh(window, path, start, sign, self._thresholds):
                score = self._law.score(evidence.significance, evidence.stop - evidence.start) - np.log10(self._trials)
                track = Track(sign, evidence.snr, max(float(score), self._min_score), evidence.clutter)
                track.add(window, path[evidence.start - start : evidence.stop - start], evidence.start)
                track.follow(window, -1)
                self._tracks.append(track)
                self._alive += [track] * track.follow(window, 1)

    def _candidates(self, window: Window) -> Iterator[tuple[float, Array, int, float]]:
        """The margin over its threshold, the path, the first frame and the sign of each line that may pass."""
        count = min(self._hop, len(window))
        lines = seed_lines(window, count, self._law.max_speed)
        for start in [*range(len(window) - count, 0, -count), 0]:
            lines, significance = lengthened(window, lines, start, 0)
            if start == 0 and self._hopeful:
                earlier, own = lengthened(window, self._carried(window, *self._hopeful), 0, -1)
                lines, significance = lines + earlier, np.append(significance, own)
            needed = self._thresholds[len(window) - start]
            near, own = polished(window, lines[significance > needed - 2 * NEARLY], start)
            paths = near.paths(window.times[start:])
            yield from ((own[at] - needed, paths[at], start, near.signs[at]) for at in np.flatnonzero(own > needed - NEARLY))
            kept = np.argsort(-significance, kind="stable")[: max(len(significance) * 2 // 3, 30)]
            lines = lines[kept]
        self._hopeful = lines, window.planes[-1]

    @staticmethod
    def _carried(window: Window, lines: Lines, last: Plane) -> Lines:
        """Lines of the window that ended with `last`, as this one has them."""
        motion = window.planes[-1].pose @ np.linalg.inv(last.pose)
        places = lines.places + lines.velocities * (window.planes[-1].time - last.time)
        return Lines(places @ motion[:2, :2].T + motion[:2, 2], lines.velocities @ motion[:2, :2].T, lines.signs)
