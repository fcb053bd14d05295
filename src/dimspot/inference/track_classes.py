"""Giving each detection the class of its track so far, where the detector has a track classifier."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dimspot.detections import Array
from dimspot.detector import Detector, Sighting, TrackClassifier
from dimspot.inference.results import FrameResult
from dimspot.inference.tracks import moved

_NOMINAL_FPS = 25
"""The pace that is assumed of frames without times."""


@dataclass(frozen=True)
class _Track:
    """JSON can hold every field."""

    track: int
    centre: list[float]
    """Where the place of its last detection lies in the latest frame."""
    travelled: list[float] = field(default_factory=lambda: [0, 0])
    hits: int = 0
    votes: list[float] | float = 0
    """The sum of its detections' own class probabilities."""
    memory: dict[str, Any] = field(default_factory=dict)


def classified(
    results: Iterable[FrameResult], detector: Detector, state: Iterable[dict[str, Any]] | None = None
) -> Iterator[FrameResult]:
    """One clip's results, with the classes and class probabilities of their tracks. No frame waits.

    Args:
        results: From `persistence.tracked`.
        detector: The one that found them. If it has no `track_classifier`, they pass unchanged.
        state: The `track_classes` of the result before the first, to carry on from there.
    """
    if (classifier := detector.track_classifier) is None:
        yield from results
        return
    tracks = {each["track"]: _Track(**each) for each in state or ()}
    for result in results:
        assert result.step is not None
        assert result.tracks is not None
        motion, alive = np.eye(3) if result.motion is None else result.motion, result.step.hits
        tracks = {
            key: replace(track, centre=moved(motion, np.array(track.centre)).tolist())
            for key, track in tracks.items()
            if key in alive
        }
        found, rows = result.detections, []
        for at, key in enumerate(result.tracks.tolist()):
            track = tracks.get(key) or _Track(key, found.centres[at].tolist())
            probabilities, tracks[key] = _classify(classifier, track, result, at)
            rows.append(probabilities)
        if rows:
            names = np.array(detector.classes)[np.argmax(rows, axis=1)]
            found = replace(found, classes=names, class_probabilities=np.array(rows))
        yield replace(result, detections=found, track_classes=[vars(track) for track in tracks.values()])


def _classify(
    classifier: TrackClassifier, track: _Track, result: FrameResult, at: int
) -> tuple[Array, _Track]:
    """The class probabilities of `track` once row `at` of the result has joined it, and the longer track."""
    found = result.detections
    assert found.class_probabilities is not None, (
        "A track classifier needs its detector's class probabilities."
    )
    centre, hits = found.centres[at], track.hits + 1
    travelled = centre - track.centre + track.travelled
    votes = found.class_probabilities[at].astype(np.float64) + track.votes
    time = result.frame / _NOMINAL_FPS if result.time is None else result.time
    sighting = Sighting(result.image, centre, float(found.boxes[at, 2:].max()), time, travelled, votes / hits)
    probabilities, memory = classifier(sighting, track.memory)
    return probabilities, _Track(
        track.track, centre.tolist(), travelled.tolist(), hits, votes.tolist(), memory
    )
