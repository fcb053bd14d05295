"""Finding targets in a stream of residues: every few frames, old tracks go on and new ones are looked for."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from dimspot.detectors.mover.evidence import Evidence, weigh
from dimspot.detectors.mover.lines import Lines, lengthened, polished, seed_lines
from dimspot.detectors.mover.planes import Plane
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.tracks import Track
from dimspot.detectors.mover.window import Window
from dimspot.pixels.overlap import BATCH_PIXELS, overlapped
from dimspot.theory.paths import LEAST_FRAMES, PathLaw

SHORTEST_HOP = 8
NEARLY = 1.0
"""Deviations by which a line may fall short and still be polished and weighed."""
KEPT_SHARE, LEAST_KEPT = 2 / 3, 30
"""Of the lines, those that are worth making longer once more."""


def hop(frames: int) -> int:
    """The frames from one search to the next, which are those that its seeds span."""
    return max(frames // 4, min(frames, SHORTEST_HOP))


class Search:
    """The search of one scene, at one scale.

    Args:
        law: For the size of the residues.
        frames: The most that are added up.
        min_score: The least score of a new track.
    """

    def __init__(self, law: PathLaw, frames: int, min_score: float) -> None:
        self._law, self._frames = law, frames
        needed = [
            law.detection_threshold(10.0**-min_score, count) for count in range(LEAST_FRAMES, frames + 1)
        ]
        self._thresholds = np.array([np.inf] * LEAST_FRAMES + needed)
        self._min_score = min_score
        self._held: deque[Plane] = deque()
        self._tracks: list[Track] = []
        self._hopeful: Lines | None = None

    def run(self, residues: Iterable[Plane], threads: int) -> Iterator[list[Sighting]]:
        """The targets in each residue. They come once no search can reach back to it."""
        residues = iter(residues)
        hops = iter(lambda: list(islice(residues, hop(self._frames))), [])
        # One other thread takes the hops in turn, while this one makes the next residues.
        yield from chain.from_iterable(
            overlapped(self._advance, hops, min(threads - 1, 1), lambda _: BATCH_PIXELS)
        )
        yield from self._release(len(self._held))

    def _release(self, count: int) -> list[list[Sighting]]:
        """Let go of the oldest frames."""
        if count <= 0:
            return []
        window = Window(list(self._held))
        numbers = [self._held.popleft().number for _ in range(count)]
        found = [track.sightings(window, count) for track in self._tracks]
        self._tracks = [track for track in self._tracks if track.pixels]
        return [[each[number] for each in found if number in each] for number in numbers]

    def _advance(self, new: list[Plane]) -> list[list[Sighting]]:
        done = self._release(len(self._held) + len(new) - self._frames)
        earlier = self._hopeful.carried(self._held[-1], new[-1]) if self._hopeful and self._held else None
        self._held.extend(new)
        window = Window(list(self._held))
        for track in sorted(self._tracks, key=lambda track: -track.snr):
            if track.alive:
                track.alive = track.follow(window, 1)
                self._rescore(track)
        if len(window) >= LEAST_FRAMES:
            self._start_tracks(window, list(self._candidates(window, earlier)))
        return done

    def _candidates(self, window: Window, earlier: Lines | None) -> Iterator[Evidence]:
        """New seeds grow back in time, a hop at a time, and the best of the `earlier` lines grow forward."""
        count = min(hop(self._frames), len(window))
        lines = seed_lines(window, count, self._law.max_speed)
        for start in [*range(len(window) - count, 0, -count), 0]:
            lines, significance = lengthened(window, lines, start, 0, new=start < len(window) - count)
            if start == 0 and earlier:
                earlier, own = lengthened(window, earlier, 0, -1)
                lines, significance = lines + earlier, np.append(significance, own)
            near = polished(
                window, lines[significance > self._thresholds[len(window) - start] - NEARLY], start
            )
            yield weigh(window, near.paths(window.times[start:]), start, near.signs, self._thresholds)
            best = np.argsort(-significance, kind="stable")
            lines = lines[best[: max(int(len(best) * KEPT_SHARE), LEAST_KEPT)]]
        self._hopeful = lines

    def _start_tracks(self, window: Window, candidates: list[Evidence]) -> None:
        """The best first. Each is taken out of the residues, so that paths which only cross it fail."""
        while candidates := [each for each in candidates if len(each.paths)]:
            best = max(candidates, key=lambda each: (each.significance - each.needed).max())
            row = np.argmax(best.significance - best.needed)
            held = np.flatnonzero(best.held[row])
            score = max(self._law.detection_score(best.significance[row], len(held)), self._min_score)
            track = Track(best.signs[row], best.values[row, held].mean(), score, best.clutter[row])
            track.add(window, best.paths[row, held], best.start + held[0])
            track.follow(window, -1)
            track.alive = track.follow(window, 1)
            self._rescore(track)
            self._tracks.append(track)
            candidates = [self._weighed_again(window, each, track) for each in candidates]

    def _weighed_again(self, window: Window, found: Evidence, track: Track) -> Evidence:
        touched = track.touches(window, found.paths, found.start)
        again = weigh(window, found.paths[touched], found.start, found.signs[touched], self._thresholds)
        return found[~touched] + again

    def _rescore(self, track: Track) -> None:
        """A bright track grows surer as it lasts. A dim one's SNR is partly the best of the noise."""
        count = len(track.pixels)
        significance = (track.snr - 1) * np.sqrt(count) / track.clutter**2
        track.score = max(track.score, self._law.detection_score(significance, count))
