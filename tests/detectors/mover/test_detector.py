"""`mover` on planted targets. The noise has a deviation of 1 unless a test says otherwise."""

import tracemalloc
from collections import deque

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from moving_scenes import add_spot, matches, stars, straight_paths, texture, with_spots

import dimspot
from dimspot import DimspotError, TimedFrame
from dimspot.detector import NoMotionWarning

SHAPE = (96, 128)
DIM = 2.5 / np.sqrt(np.pi)
"""The peak of a spot with a matched SNR of 2.5, which no single frame can show."""


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, count, shape=SHAPE):
    return rng.normal(100, 1, (count, *shape))


def line(count, start, velocity):
    return (np.array(start) + np.arange(count)[:, None] * np.array(velocity, float))[:, None]


def detect(frames, /, **settings):
    return list(dimspot.load("mover", **settings).detect_sequence(frames))


def rates(frames, paths, **settings):
    """The share of places that are hit, and the false detections in a frame."""
    hits, false = matches(detect(frames, **settings), paths)
    return hits.mean(), np.mean([len(each) for each in false])


def assert_found(frames, paths, least=0.9, **settings):
    hit, false = rates(frames, paths, **settings)
    assert hit >= least
    assert false <= 0.15


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_that_no_frame_shows_is_found_with_its_velocity_and_snr(rng, sign):
    path = line(40, (20, 30), (1.7, 0.9))
    frames = with_spots(noise(rng, 40), path, sign * DIM)
    assert not matches([dimspot.load("log").detect(frame) for frame in frames], path)[0].mean() > 0.1
    found = detect(frames)
    hits, false = matches(found, path, 1.5)
    assert hits.mean() >= 0.9
    assert not any(map(len, false))
    found = dimspot.Detections.join(found)
    assert np.median(found.velocities, axis=0) == pytest.approx([1.7, 0.9], abs=0.1)
    assert np.median(found.snr) == pytest.approx(2.5, rel=0.25)


@pytest.mark.parametrize(("peak", "sigma"), [(10, 0.6), (30, 1), (5000, 1), (-60, 1.5), (20, 3), (200, 4)])
def test_a_bright_target_is_one_detection_from_its_first_frame_to_its_last(rng, peak, sigma):
    frames, path = noise(rng, 50), line(20, (30, 30), (2.5, 1.2))
    frames[13:33] = with_spots(frames[13:33], path, peak, sigma)
    found = detect(frames)
    assert [len(each) for each in found] == [0] * 13 + [1] * 20 + [0] * 17
    assert matches(found[13:33], path, max(sigma / 2, 0.6))[0].all()


def test_a_wide_and_faint_target_is_found(rng):
    path = line(40, (30, 40), (1.5, 0.4))
    assert_found(with_spots(noise(rng, 40), path, 0.7, 3.5), path, 0.85)


@pytest.mark.parametrize("count", [3, 4, 9, 12])
def test_a_few_frames_are_enough_for_a_bright_target(rng, count):
    path = line(count, (40, 40), (3, -2))
    assert rates(with_spots(noise(rng, count), path, 15), path) == (1, 0)


@pytest.mark.parametrize(("peak", "radius", "speed"), [(20, 12, 2.5), (2.5, 35, 1.5)])
def test_a_target_is_followed_round_a_turn(rng, peak, radius, speed):
    angles = np.arange(70) * speed / radius
    path = ((64, 48) + radius * np.column_stack([np.cos(angles), np.sin(angles)]))[:, None]
    assert_found(with_spots(noise(rng, 70), path, peak), path)


@pytest.mark.parametrize(("peak", "speed"), [(3, 0.25), (40, 0.2), (100, 0.06)])
def test_a_slow_target_is_not_taken_for_background(rng, peak, speed):
    path = line(80, (50, 50), (speed, 0))
    assert_found(with_spots(noise(rng, 80), path, peak, 1.3), path, 0.85)


def test_max_speed_bounds_the_search(rng):
    path = line(16, (10, 20), (7, 3))
    frames = with_spots(noise(rng, 16), path, 2.5)
    assert rates(frames, path)[0] == 0
    assert_found(frames, path, max_speed=8)


def test_a_short_streak_is_one_target(rng):
    frames, path = noise(rng, 20), line(20, (25, 25), (3.5, 1))
    for share in np.linspace(-2.5, 2.5, 40):
        frames = with_spots(frames, path + share * np.array([3.5, 1]), 1.5)
    assert_found(frames, path)


def test_a_trail_needs_only_one_frame(rng):
    frames = noise(rng, 12)
    for x in np.arange(10, 120, 0.5):
        add_spot(frames[7], x, 90 - x / 5, 1.5)
    found = detect(frames)
    assert [len(each) for each in found] == [0] * 7 + [1] + [0] * 4
    assert found[7].boxes[0] == pytest.approx([10, 65, 110, 25], abs=6)


CAMERAS = {
    "shake": lambda at, rng: (0, 1, rng.normal(0, 2, 2)),
    "pan": lambda at, rng: (0, 1, (1.2 * at - 24, 0.3 * at)),
    "roll": lambda at, rng: (0.4 * at, 1, (0, 0)),
    "zoom": lambda at, rng: (0, 1.006**at, (0, 0)),
}


def filmed(rng, scene, camera, path, peak, pattern=0.0, shape=(160, 200)):
    """Frames of a (400, 400) scene, and the places in them of a target on `path` in the scene."""
    frames, places, fixed = [], [], rng.normal(1000, pattern, shape)
    for at, place in enumerate(path):
        angle, zoom, shift = CAMERAS[camera](at, rng)
        view = cv2.getRotationMatrix2D((200, 200), angle, zoom)
        view[:, 2] += np.add(shift, np.divide(shape[::-1], 2) - 200)
        frames.append(cv2.warpAffine(scene, view, shape[::-1], flags=cv2.INTER_LANCZOS4) + fixed)
        places.append(place @ view[:, :2].T + view[:, 2])
    return with_spots(frames + rng.normal(0, 1, (len(path), *shape)), places, peak), np.array(places)


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_moving_camera_with_changing_gain_hides_nothing_and_adds_nothing(rng, camera):
    frames, path = filmed(rng, texture(rng, (400, 400)), camera, line(40, (180, 215), (0.9, -0.7)), 2.5)
    assert_found([frame * rng.uniform(0.8, 1.2) for frame in frames], path)


@pytest.mark.parametrize("pattern", [1, 10])
@pytest.mark.parametrize("camera", ["shake", "pan"])
def test_stars_are_told_from_the_sensors_pattern(rng, camera, pattern):
    sky = stars(rng, (400, 400), 400, least=6)
    assert_found(*filmed(rng, sky, camera, line(40, (180, 215), (0.9, -0.7)), 2.5, pattern))


@pytest.mark.parametrize("camera", [None, "shake", "pan"])
def test_stuck_and_blinking_pixels_and_cosmic_rays_are_no_targets(rng, camera):
    path = line(60, (170, 215), (0.9, -0.5))
    if camera:
        frames, path = filmed(rng, texture(rng, (400, 400)), camera, path, 2.5)
    else:
        frames = with_spots(noise(rng, 60, (160, 200)), path := path - 120, 2.5)
    frames = np.array(frames)
    for row, column in rng.integers(12, 148, (25, 2)):
        lit = np.repeat(rng.random(12) < rng.uniform(0.2, 1.2), 5)
        frames[:, row, column] += lit * rng.choice([-1, 1]) * rng.uniform(8, 200)
    for frame in frames:
        frame[tuple(rng.integers(0, 160, (2, 8)))] += rng.uniform(20, 2000, 8)
    assert_found(frames, path, 0.85)


def test_drifting_stars_too_faint_to_follow_the_camera_by_are_no_targets(rng):
    shape, path = (160, 160), line(40, (30, 40), (2, 1))
    field = rng.uniform(15, 135, (25, 2)) + line(40, (0, 0), (0.1, 0.3))
    frames = with_spots(noise(rng, 40, shape) + rng.standard_normal(shape), field, 2.5, 1.2)
    assert_found(with_spots(frames, path, 2), path)


def test_a_flock_before_a_still_scene_is_reported(rng):
    flock = np.mgrid[20:90:30, 20:70:25].reshape(2, -1).T + line(32, (0, 0), (0.8, 0.3))
    assert_found(with_spots(noise(rng, 32) + texture(rng, SHAPE), flock, 2.5), flock)


def test_glare_and_restless_ground_are_no_targets(rng):
    count, path = 60, line(60, (15, 20), (1.5, 0.2))
    rows, columns = np.indices(SHAPE, np.float32)
    leaves, phases = texture(rng, SHAPE, 15), texture(rng, SHAPE, 1)
    frames = noise(rng, count)
    for at, frame in enumerate(frames):
        sway = 1.2 * np.sin(at / 3 + phases)
        frame[60:] += cv2.remap(leaves, columns + sway, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)[
            60:
        ]
        frame += 80 * np.exp(-at / 10 - ((columns - 2 * at) ** 2 + rows**2) / 5000)
    assert_found(with_spots(frames, path, 2), path)


def test_nothing_crosses_a_cut(rng):
    path = np.vstack([line(20, (30, 30), (2, 1)), line(20, (100, 70), (-2, 0))])
    scenes = np.repeat([texture(rng, SHAPE), texture(rng, SHAPE)], 20, axis=0)
    assert_found(with_spots(scenes + noise(rng, 40), path, 3), path)


def test_repeated_frames_are_not_added_twice(rng):
    path = line(30, (20, 30), (2, 1))
    frames = np.repeat(with_spots(noise(rng, 30), path, 2), 3, axis=0)
    assert_found(frames, np.repeat(path, 3, axis=0))
    assert len(detect([frames[0]] * 30)) == 30


def test_uneven_times_are_no_jumps(rng):
    times = np.cumsum(rng.choice([1, 1, 1, 2, 4], 24))
    path = ((15, 20) + times[:, None] * np.array([2.1, 1.1]))[:, None]
    frames = with_spots(noise(rng, 24), path, 1.6)
    assert_found([TimedFrame(frame, 95.0 * time) for frame, time in zip(frames, times, strict=True)], path)
    assert rates(frames, path)[0] < 0.5


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: (frame * 2 - 100).round().astype(np.uint8),
        lambda frame: np.dstack([frame * 2 - 100] * 3).round().astype(np.uint8),
        lambda frame: (frame * 30).astype(np.uint16),
        lambda frame: (frame.astype(float) * 4).astype(np.int32) + 2**30,
        lambda frame: frame * 1e-20,
        lambda frame: frame * 1e25,
        lambda frame: np.where(np.arange(128) < 12, np.nan, frame),
    ],
)
def test_depth_scale_and_gaps_make_no_difference(rng, convert):
    path = line(32, (30, 30), (2, 1))
    assert_found([convert(frame) for frame in with_spots(noise(rng, 32), path, DIM * 1.2)], path)


def test_footage_without_noise_works(rng):
    path = line(20, (30, 30), (2, 1))
    frames = with_spots(np.zeros((20, *SHAPE)), path, 200)
    assert rates(frames, path) == rates([frame.astype(np.uint8) for frame in frames], path) == (1, 0)
    assert not any(map(len, detect(np.zeros((20, *SHAPE)))))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"frames": 16, "max_speed": 2}])
def test_noise_gives_the_false_alarms_that_are_asked_for(rng, settings):
    found = detect((rng.normal(100, 1, SHAPE) for _ in range(3000)), false_alarms=0.3, **settings)
    assert 0.15 < np.mean([len(each) for each in found]) < 0.6


def test_threads_and_context_change_no_result(rng):
    frames = with_spots(noise(rng, 60), straight_paths(rng, 3, range(60), SHAPE, (0.5, 1)), 2)
    alone = detect(frames)
    marked = [TimedFrame(frame, context=at % 2 == 0) for at, frame in enumerate(frames)]
    shared = dimspot.load("mover").predict_sequence(marked, threads=2)
    for one, other in zip(alone[1::2], shared, strict=True):
        assert len(one)
        assert np.array_equal(one.centres, other.detections.centres)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_stream(rng):
    def peak(count):
        tracemalloc.start()
        deque(dimspot.load("mover").detect_sequence(rng.normal(100, 1, (64, 64)) for _ in range(count)), 0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(2000) < 1.2 * peak(200)


def test_results_come_while_the_stream_goes_on(rng):
    read, detector = [], dimspot.load("mover")
    stream = (read.append(at) or rng.normal(100, 1, (32, 32)) for at in range(200))
    waits = [len(read) - 1 - at for at, _ in enumerate(detector.detect_sequence(stream))]
    assert max(waits[40:]) <= detector.after


@pytest.mark.filterwarnings("ignore::dimspot.detector.NoMotionWarning", "error::RuntimeWarning")
@given(
    shape=st.tuples(*[st.sampled_from([1, 19, 20, 61])] * 2),
    repeats=st.lists(st.integers(1, 7), max_size=20),
    frames=st.sampled_from([3, 7, 32]),
    max_speed=st.sampled_from([0.1, 4, 12]),
    step=st.sampled_from([0, 1, -1]),
)
def test_any_stream_has_one_result_for_each_frame(shape, repeats, frames, max_speed, step):
    stream = np.repeat(np.random.default_rng(0).standard_cauchy((len(repeats), *shape)), repeats, axis=0)
    timed = [TimedFrame(frame, step * at) for at, frame in enumerate(stream)]
    assert len(detect(timed, frames=frames, max_speed=max_speed)) == len(stream)


def test_a_lone_frame_gives_nothing_and_a_warning(rng):
    with pytest.warns(NoMotionWarning):
        assert not len(dimspot.load("mover").detect(noise(rng, 1)[0]))


@pytest.mark.parametrize(
    "settings", [{"frames": 2}, {"max_speed": 0}, {"false_alarms": 0}, {"frames": 256, "max_speed": 50}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(DimspotError, match=next(iter(settings))):
        dimspot.load("mover", **settings)
