from dataclasses import replace

import cv2
import numpy as np
import pytest

from dimspot import Detections, DimspotError, Tracker


def at(centres, size=3):
    centres = np.reshape(centres, (-1, 2))
    return Detections.from_boxes(np.hstack([centres + 0.5 - size / 2, np.full_like(centres, size)]))


def follow(paths, size=3, jitter=0.3, seed=0, **options):
    """The (frames, targets) ids given to (frames, targets, 2) paths, seen in a new order each frame."""
    rng, tracker = np.random.default_rng(seed), Tracker(**options)
    ids = np.zeros(paths.shape[:2], int)
    for frame, centres in enumerate(paths + rng.normal(0, jitter, paths.shape)):
        order = rng.permutation(len(centres))
        ids[frame, order] = tracker.update(at(centres[order], size))
    return ids


def lines(starts, velocities, frames):
    return np.asarray(starts, float) + np.asarray(velocities) * np.asarray(frames)[:, None, None]


@pytest.mark.parametrize(("size", "speed"), [(1, 0), (1, 10), (3, 10), (30, 25), (100, 40)])
def test_a_mover_keeps_its_id(size, speed):
    ids = follow(lines([[0, 0]], [[0.6 * speed, 0.8 * speed]], range(30)), size, jitter=0.2 + size / 20)
    assert (ids == 1).all()


def test_max_speed_widens_the_first_link():
    path = lines([[0, 0]], [[60, 0]], range(8))
    assert len(np.unique(follow(path))) == 8
    assert (follow(path, max_speed=60) == 1).all()


@pytest.mark.parametrize("angle", [45, 90, 180])
@pytest.mark.parametrize("speed", [2, 5, 10])
def test_crossing_movers_keep_their_ids_through_a_merged_blob(angle, speed, scene):
    turn = np.radians(angle)
    paths = lines([[110, 110]] * 2, speed * np.array([[1, 0], [np.cos(turn), np.sin(turn)]]), range(-10, 11))
    tracker, ids, counts = Tracker(), [], []
    for points in np.rint(paths).astype(int):
        found = Detections.from_mask(scene(points, (220, 220), 0, np.uint16) > 0)
        nearest = np.linalg.norm(points[:, None] - found.centres, axis=2).argmin(axis=1)
        ids.append(tracker.update(found)[nearest].tolist())
        counts.append(len(found))
    assert min(counts) == 1
    if counts.count(1) <= 3:
        assert ids[-1] == ids[0]
    else:  # Hidden for longer than a gap: one goes on, and the other may start again.
        assert ids[-1][0] != ids[-1][1]
        assert set(ids[-1]) & set(ids[0])


@pytest.mark.parametrize(("gap", "after"), [(3, 1), (4, 2)])
def test_a_track_outlives_a_short_gap_only(gap, after):
    tracker = Tracker(max_gap=3)
    for frame in range(6 + gap):
        tracker.update(at([8.0 * frame, 0] if frame < 6 else []))
    assert tracker.update(at([8.0 * (6 + gap), 0])).tolist() == [after]


def test_a_turning_target_is_followed():
    angles = np.arange(60) * 8 / 50
    assert (follow(50 * np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None]) == 1).all()


def test_thousands_of_movers():
    rng = np.random.default_rng(1)
    paths = lines(rng.uniform(0, 4000, (3000, 2)), rng.uniform(-5, 5, (3000, 2)), range(10))
    ids = follow(paths)
    assert all(len(set(row)) == 3000 for row in ids.tolist())
    assert (ids == ids[0]).all(axis=0).mean() > 0.97


def test_bad_settings_are_refused():
    with pytest.raises(DimspotError, match="max_speed"):
        Tracker(max_speed=0)


def test_a_drifting_star_field_is_not_paired_nearest_first():
    stars = np.column_stack([np.arange(10) * 9.0, np.zeros(10)])
    ids = follow(lines(stars, [[5, 0]], range(6)), jitter=0)
    assert (ids == ids[0]).all()


def test_a_skipped_exposure_is_no_jump():
    times, tracker = np.array([0, 1, 2, 3, 4, 8, 9, 10]) * 95.0, Tracker()
    # After the pause, a decoy lies where the target would be if frames were evenly spaced.
    steps = [tracker.step(at([[time / 10, 0]] + [[47.5, 0]] * int(time == 760)), time=time) for time in times]
    assert [step.ids[0] for step in steps] == [1] * 8


def test_a_long_outage_ends_every_track():
    tracker = Tracker()
    assert [tracker.step(at([5, 5]), time=time).ids[0] for time in (0, 0.1, 0.2, 0.3, 600)] == [1, 1, 1, 1, 2]


def test_tracks_turn_and_zoom_with_the_camera():
    stars, tracker = np.random.default_rng(0).uniform(-300, 300, (40, 2)), Tracker()
    for turn in [0, 0.2, -0.3, 0.1, 0.4]:
        motion = np.eye(3)
        motion[:2] = cv2.getRotationMatrix2D((0, 0), np.degrees(turn), 1 + turn / 2)
        stars = stars @ motion[:2, :2].T
        assert tracker.step(at(stars), motion=motion).ids.tolist() == list(range(1, 41))


def test_a_measured_velocity_links_a_target_beyond_max_speed():
    tracker = Tracker()
    found = (replace(at([40 * frame, 0]), velocities=np.array([[40.0, 0]])) for frame in range(6))
    assert [tracker.update(each)[0] for each in found] == [1] * 6


def test_weak_detections_do_not_keep_a_track_alive_for_ever():
    tracker = Tracker(max_gap=4)
    steps = [tracker.step(at([[5, 5]] * (frame < 5)), weak=at([5, 5])) for frame in range(40)]
    assert sum(len(step.weak) for step in steps) == 20
    assert not steps[-1].hits


@pytest.mark.parametrize("seed", range(5))
def test_frames_that_are_stamped_on_arrival_do_not_break_a_track(seed):
    times, tracker = np.random.default_rng(seed).choice([0.04, 0.1, 0.3], 40).cumsum(), Tracker()
    steps = [tracker.step(at([5 * frame, 3 * frame]), time=time) for frame, time in enumerate(times)]
    assert [step.ids[0] for step in steps] == [1] * 40
