import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import dimspot
from dimspot import Detections, Tracker
from dimspot.inference.events import COLUMNS, EventLog
from dimspot.inference.open_event import _thin_in
from dimspot.inference.persistence import tracked, weak_detections
from dimspot.inference.results import FrameResult

STILL = np.eye(3)


def spots(centres, score=1.0, drone=None):
    centres = np.reshape(centres, (-1, 2)).astype(float)
    count = len(centres)
    return Detections(
        np.hstack([centres - 1, np.full_like(centres, 3)]),
        centres,
        np.full(count, score),
        np.full(count, "target" if drone is None else "drone" if drone > 0.5 else "bird"),
        class_probabilities=None if drone is None else np.tile([1 - drone, drone], (count, 1)),
    )


def result(frame, found, motion=STILL, **more):
    image = np.full((120, 200), 40, np.uint8)
    for x, y in found.clipped(image.shape).centres.astype(int):
        image[y, x] = 200
    return FrameResult(None, Path("a.mp4"), frame, image, found, image > 99, None, motion=motion, **more)


def events_of(results, out, clips=False):
    log = EventLog(out, "a", "a.mp4", ("bird", "drone"), clips)
    return [event for each in tracked(results, Tracker()) for event in log.add(each)] + log.close()


def test_one_object_is_one_row_through_a_gap_of_a_second(tmp_path):
    seen = [frame for frame in range(5, 95) if not 40 <= frame < 65]
    results = [
        result(frame, spots([[2 * frame, 60]] * (frame in seen), 1 - abs(frame - 70) / 100), time=frame / 25)
        for frame in range(100)
    ]
    (event,) = events_of(results, tmp_path)
    row = event.row()
    assert tuple(row) == COLUMNS
    path = json.loads(row.pop("path"))
    assert (path[0], path[-1]) == ([10, 60], [188, 60])
    assert row == {
        "source": "a.mp4",
        "track": 1,
        "class": "target",
        "first_frame": 5,
        "last_frame": 94,
        "start_time": "0.200",
        "end_time": "3.760",
        "speed": 50,
        "speed_unit": "px/s",
        "best_score": 1,
        "thumbnail": "events/a/1.jpg",
        "clip": None,
        "sightings": 65,
        "size": 3,
        "frame_width": 200,
        "frame_height": 120,
        "class_probabilities": '{"target":1.0}',
    }
    close_up = dimspot.read_image(tmp_path / event.thumbnail)[:, 200:, 0]
    assert np.argwhere(close_up > 128).mean(axis=0) == pytest.approx([79.5, 79.5], abs=1)


def test_a_flicker_is_no_event_and_leaves_no_file(tmp_path):
    results = [result(frame, spots([[50, 50]] * (frame % 10 < 2))) for frame in range(60)]
    assert events_of(results, tmp_path) == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("velocity", "count"), [((80, 30), 1), ((2, 1), 0)])
def test_a_trail_is_an_event_in_one_frame_and_a_large_flicker_is_not(tmp_path, velocity, count):
    trail = replace(Detections.from_boxes([10, 20, 80, 30]), velocities=np.array([velocity], float))
    results = [result(frame, trail[[frame == 3]]) for frame in range(9)]
    events = events_of(results, tmp_path)
    assert [(each.first_frame, each.last_frame, each.speed) for each in events] == [(3, 3, 85.44)] * count


def test_a_long_faint_trail_shows_in_its_close_up_beside_a_hot_pixel(tmp_path):
    image = np.random.default_rng(0).normal(1000, 5, (300, 800)).astype(np.uint16)
    image[147:154] += 100
    image[120, 380] = 60000
    trail = replace(Detections.from_boxes([0, 147, 800, 7]), velocities=np.array([[800.0, 0]]))
    events_of([replace(result(0, trail), image=image)], tmp_path)
    (file,) = tmp_path.rglob("*.jpg")
    close_up = dimspot.read_image(file)[:, -160:]
    assert close_up[79:82].min() > close_up[:60].mean() + 100


def test_an_event_is_reported_once_its_gap_has_passed(tmp_path):
    log = EventLog(tmp_path, "a", "a.mp4", ())
    results = (result(frame, spots([[50, 50]] * (frame < 30)), time=frame / 10) for frame in range(99))
    assert [each.frame for each in tracked(results, Tracker()) if log.add(each)] == [50]


def test_a_cut_starts_a_new_event(tmp_path):
    results = [result(frame, spots([50, 50]), None if frame in (0, 6) else STILL) for frame in range(12)]
    assert [(each.first_frame, each.last_frame) for each in events_of(results, tmp_path)] == [(0, 5), (6, 11)]


def test_speed_is_against_the_scene_while_a_shaking_camera_follows(tmp_path):
    camera = np.arange(40)[:, None] * [3, 0] + np.random.default_rng(0).uniform(-25, 25, (40, 2))
    results = []
    for frame in range(40):
        motion = np.eye(3)
        motion[:2, 2] = camera[frame - 1] - camera[frame]
        results.append(result(frame, spots(np.array([100 + 3 * frame, 60]) - camera[frame]), motion))
    (event,) = events_of(results, tmp_path)
    assert (event.sightings, event.speed, event.speed_unit) == (40, 3, "px/frame")


@pytest.mark.parametrize(
    ("drone", "name"), [([0.9] * 17 + [0.2] * 3, "drone"), ([0.1] * 20, "bird"), ([0.55] * 20, "unsure")]
)
def test_the_class_is_decided_over_the_whole_track(drone, name, tmp_path):
    results = [result(frame, spots([50, 50], drone=each)) for frame, each in enumerate(drone)]
    assert [event.class_name for event in events_of(results, tmp_path)] == [name]


def test_weak_detections_carry_a_track_but_start_none(tmp_path):
    def frames(weak):
        for frame in range(60):
            dim = 10 <= frame < 50
            candidates = spots([[20, 20]] + [[3 * frame, 60]] * dim, 0.3)
            yield result(frame, spots([[3 * frame, 60]] * (not dim)), weak=candidates if weak else None)

    assert [event.sightings for event in events_of(frames(False), tmp_path)] == [10, 10]
    assert [event.sightings for event in events_of(frames(True), tmp_path)] == [60]


def test_a_score_map_gives_weak_detections():
    confidence = np.zeros((20, 20))
    confidence[5, 5:7], confidence[10, 12], confidence[15, 15] = (9, 4), 4, 1
    prediction = dimspot.detector.Prediction(Detections.empty(), confidence=confidence)
    assert weak_detections(prediction, 5).centres.tolist() == [[12, 10]]


def test_clock_times_are_iso_8601(tmp_path):
    start = datetime(2026, 3, 1, 23, 59, 59, tzinfo=UTC)
    results = [result(at, spots([9, 9]), time=at, clock=start + timedelta(seconds=at)) for at in range(3)]
    (event,) = events_of(results, tmp_path)
    assert (event.start_time, event.end_time) == ("2026-03-01T23:59:59.000Z", "2026-03-02T00:00:01.000Z")


def test_a_clip_shows_the_target_magnified_in_its_middle(tmp_path):
    results = [result(frame, spots([5 * frame, 60]), time=frame / 25) for frame in range(12)]
    (event,) = events_of(results, tmp_path, clips=True)
    frames = [frame for _, frame in dimspot.read_video(tmp_path / event.clip)]
    assert len(frames) == 12
    for frame in frames:
        bright = np.argwhere(np.atleast_3d(frame)[..., 0] > 128)
        assert len(bright) > 80
        assert bright.mean(axis=0) == pytest.approx([127.5, 127.5], abs=1)


@pytest.mark.parametrize("min_track", [1, 4])
@pytest.mark.parametrize("stop", [1, 7, 33, 58])
def test_a_resumed_log_ends_as_an_unbroken_one(stop, min_track, tmp_path):
    rng, results = np.random.default_rng(stop), []
    for frame in range(70):
        centres = [[3 * frame, 30], [190 - 2 * frame, 90], rng.uniform(0, 119, 2)]
        found, motion = spots(centres, rng.random(), rng.random()), np.eye(3)
        motion[:2, 2] = rng.normal(0, 0.3, 2)
        seen = rng.random(3) < 0.7
        results.append(result(frame, found[seen], motion, weak=found[~seen], time=frame + rng.random() / 3))

    def run(out, stop):
        log, tracker = EventLog(out, "a", "a.mp4", ("bird", "drone"), True), Tracker()
        first = list(islice(tracked(results, tracker, min_track), stop))
        events = [event for each in first for event in log.add(each)]
        if stop:
            saved = json.loads(json.dumps([first[-1].step.state(), log.state()]))
            log, tracker = EventLog(out, "a", "a.mp4", ("bird", "drone"), True, saved[1]), Tracker()
            tracker.restore(saved[0])
        rest = list(tracked(results[stop:], tracker, min_track))
        events += [event for each in rest for event in log.add(each)] + log.close()
        files = {file.name: file.read_bytes() for file in out.rglob("*.*")}
        return events, [each.tracks.tolist() for each in first + rest], files

    unbroken = run(tmp_path / "unbroken", 0)
    assert len(unbroken[0]) >= 2
    assert run(tmp_path / "resumed", stop) == unbroken


@pytest.mark.parametrize("most", [5, 32, 300])
def test_what_is_kept_of_a_long_event_is_bounded_and_evenly_spaced(most):
    kept = []
    for count in range(1, 3000):
        _thin_in(kept, count, count, most)
        assert (kept[0], kept[-1]) == (1, count)
        assert min(count, most // 2) <= len(kept) <= most + 1
        assert len(set(np.diff(kept[:-1]))) <= 1


@pytest.mark.parametrize(
    ("seen", "fps", "count"),
    [(range(4), 30, 0), (range(6), 30, 1), ((0, 1, 2, 6, 10, 14, 18), 30, 0), ((0, 1, 2, 6), 0.1, 1)],
    ids=["a glint", "a meteor", "scattered clutter", "a faint asteroid"],
)
def test_a_brief_track_must_be_steady(seen, fps, count, tmp_path):
    results = [result(frame, spots([[50, 50]] * (frame in seen)), time=frame / fps) for frame in range(20)]
    assert len(events_of(results, tmp_path)) == count


@pytest.mark.parametrize("every", [5, 20])
def test_frames_that_a_live_stream_drops_do_not_count_against_a_target(every, tmp_path):
    results = [result(frame, spots([2 * frame, 60]), time=frame / 50) for frame in range(0, 90, every)]
    assert [(event.sightings, event.speed) for event in events_of(results, tmp_path)] == [(len(results), 100)]


def test_the_state_of_a_lamp_that_never_goes_out_does_not_grow(tmp_path):
    log, sizes = EventLog(tmp_path, "a", "a.mp4", (), clips=True), []
    for each in tracked(
        (result(frame, spots([50, 50]), time=frame / 25) for frame in range(1200)), Tracker()
    ):
        log.add(each)
        if each.frame in (299, 1195):  # The close-ups are at their most just before they are thinned.
            sizes.append(len(json.dumps([each.step.state(), log.state()])))
    assert sizes[1] < 1.02 * sizes[0]


def test_false_alarms_at_random_places_make_no_event(tmp_path):
    rng = np.random.default_rng(0)
    results = [
        result(at, spots(rng.uniform(0, 256, (rng.poisson(0.5), 2))), time=at / 25) for at in range(1000)
    ]
    assert events_of(results, tmp_path) == []
