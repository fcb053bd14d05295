"""A detector's track classifier, from the contract to the tables."""

import csv
import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import dimspot
from dimspot import Detections, Tracker
from dimspot.detector import Prediction
from dimspot.inference.persistence import tracked
from dimspot.inference.results import FrameResult
from dimspot.inference.track_classes import classified
from dimspot.io.video import VideoWriter


def by_distance(sighting, memory):
    """Whatever has gone 20 pixels to the right is a drone."""
    drone = 0.9 if sighting.travelled[0] > 20 else 0.2
    return np.array([1 - drone, drone]), {}


class Birds(dimspot.Detector):
    """Calls every bright blob a bird."""

    name, min_score, classes = "birds", 0.5, ("bird", "drone")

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
def test_rows_take_their_tracks_class_so_far_and_the_event_its_last(classifier, rows, event, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 25) as video:
        for frame in range(14):
            image = np.full((64, 96, 3), 40, np.uint8)
            image[30:34, 10 + 3 * frame : 14 + 3 * frame] = 250
            video.write(image)
    dimspot.detect_files(tmp_path / "a.mp4", Birds(classifier), tmp_path / "out")
    detections, (track,) = (
        list(csv.DictReader((tmp_path / "out" / name).read_text().splitlines()))
        for name in ("detections.csv", "tracks.csv")
    )
    assert [row["class"] for row in detections] == rows
    assert (track["class"], json.loads(track["class_probabilities"])) == (rows[-1], event)
    streamed = dimspot.detect_stream(tmp_path / "a.mp4", Birds(classifier))
    assert [each.detections.classes.item() for each in streamed] == rows


def test_a_classifier_sees_the_path_against_the_scene_and_the_frames_mean_opinion():
    seen = []
    detector = Birds(lambda sighting, memory: seen.append(sighting) or by_distance(sighting, memory))
    followed = [[(50, 50)] * (frame != 5) for frame in range(11)]
    list(classified(tracked(results(followed, pan=2, drone=lambda frame: frame / 10), Tracker()), detector))
    assert (seen[-1].travelled.tolist(), seen[-1].time, seen[-1].size) == ([20, 0], 0.4, 3)
    assert seen[-1].class_probabilities == pytest.approx([0.5, 0.5])


def test_each_track_has_its_own_memory_which_ends_with_it_and_survives_a_restart():
    def counting(sighting, memory):
        count = memory.get("count", 0) + 1
        return np.array([1 - count / 100, count / 100]), {"count": count}

    centres = [[(20, 20)] + [(80, 80)] * (3 <= frame < 9) for frame in range(30)]
    linked = list(tracked(results(centres), Tracker()))
    first = list(islice(classified(linked, Birds(counting)), 6))
    rest = list(classified(linked[6:], Birds(counting), json.loads(json.dumps(first[-1].track_classes))))
    assert rest[2].detections.class_probabilities[:, 1].tolist() == [0.09, 0.06]
    assert [each["memory"] for each in rest[-1].track_classes] == [{"count": 30}]
