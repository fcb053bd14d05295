"""A detector's track classifier, from the contract to the tables."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dimspot
from dimspot import Detections, Tracker
from dimspot.detector import Prediction
from dimspot.inference.persistence import tracked
from dimspot.inference.results import FrameResult
from dimspot.inference.track_classes import classified


def by_distance(sighting, memory):
    """Whatever has gone 20 pixels to the right is a drone."""
    drone = 0.9 if sighting.travelled[0] > 20 else 0.2
    return np.array([1 - drone, drone]), {}


def counting(sighting, memory):
    count = memory.get("count", 0) + 1
    return np.array([1 - count / 100, count / 100]), {"count": count}


class Birds(dimspot.Detector):
    """Calls every bright blob a bird."""

    name, identity, min_score, classes = "birds", "birds", 0.5, ("bird", "drone")

    def __init__(self, classifier):
        self.track_classifier = classifier

    def _predict(self, window, missing):
        found = Detections.from_mask(np.atleast_3d(window[0])[..., 0] > 128, name="bird")
        return Prediction(replace(found, class_probabilities=np.tile([1.0, 0.0], (len(found), 1))))


def results(centres, pan=0, drone=lambda frame: 0.5):
    motion = np.array([[1, 0, -pan], [0, 1, 0], [0, 0, 1.0]])
    for frame, own in enumerate(centres):
        found = Detections.from_boxes([[x - 1, y - 1, 3, 3] for x, y in own], "bird")
        found = replace(found, class_probabilities=np.tile([1 - drone(frame), drone(frame)], (len(own), 1)))
        yield FrameResult(None, "a", frame, np.zeros((99, 99)), found, None, None, motion=motion)


@pytest.mark.parametrize(
    ("classifier", "rows", "event"),
    [
        (by_distance, ["bird"] * 7 + ["drone"] * 7, {"drone": 0.9, "bird": 0.1}),
        (None, ["bird"] * 14, {"bird": 1, "drone": 0}),
    ],
)
def test_rows_take_their_tracks_class_so_far_and_the_event_its_last(classifier, rows, event, footage, table):
    footage("a.mkv", *([(10 + 3 * frame, 30)] for frame in range(14)))
    dimspot.detect_files("a.mkv", Birds(classifier), "out")
    detections, (track,) = table(), table("tracks.csv")
    assert [row["class"] for row in detections] == rows
    assert (track["class"], json.loads(track["class_probabilities"])) == (rows[-1], event)
    streamed = dimspot.detect_stream("a.mkv", Birds(classifier))
    assert [each.detections.classes.item() for each in streamed] == rows


def test_a_classifier_sees_the_path_against_the_scene_and_the_frames_mean_opinion():
    seen = []
    detector = Birds(lambda sighting, memory: seen.append(sighting) or by_distance(sighting, memory))
    followed = [[(50, 50)] * (frame != 5) for frame in range(11)]
    list(classified(tracked(results(followed, pan=2, drone=lambda frame: frame / 10), Tracker()), detector))
    assert (seen[-1].travelled.tolist(), seen[-1].time, seen[-1].size) == ([20, 0], 0.4, 3)
    assert seen[-1].class_probabilities == pytest.approx([0.5, 0.5])


def test_each_track_has_its_own_memory_which_ends_with_it():
    centres = [[(20, 20)] + [(80, 80)] * (3 <= frame < 9) for frame in range(30)]
    named = list(classified(tracked(results(centres), Tracker()), Birds(counting)))
    assert named[8].detections.class_probabilities[:, 1].tolist() == [0.09, 0.06]
    assert [each["memory"] for each in named[-1].track_classes] == [{"count": 30}]


def test_a_broken_run_carries_on_with_what_the_classifier_knew(footage, table, monkeypatch):
    def breaking(sighting, memory):
        if memory.get("count") == 25:
            raise KeyboardInterrupt
        return counting(sighting, memory)

    monkeypatch.setattr("dimspot.inference.segments.SEGMENT_FRAMES", 16)
    footage("a.mkv", *[[(30, 30)]] * 30)
    with pytest.raises(KeyboardInterrupt):
        dimspot.detect_files("a.mkv", Birds(breaking), "out")
    calls = []
    dimspot.detect_files("a.mkv", Birds(lambda *given: calls.append(1) or counting(*given)), "out")
    assert (len(calls), table("tracks.csv")[0]["class_probabilities"]) == (14, '{"bird":0.7,"drone":0.3}')
