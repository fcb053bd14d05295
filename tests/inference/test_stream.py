import weakref
from operator import length_hint
from pathlib import Path

import cv2
import numpy as np
import pytest

from dimspot import DimspotError, detect_stream, read_video
from dimspot.io.images import write_image
from dimspot.pixels.overlap import BATCH_FRAMES, PIXELS_AT_ONCE, overlapped


@pytest.mark.filterwarnings("ignore::dimspot.detector.NoMotionWarning")
@pytest.mark.parametrize(
    ("before", "after", "length"), [(0, 1, 5), (2, 2, 13), (3, 0, 2), (1, 2, 1), (1, 1, 12)]
)
def test_a_temporal_detector_sees_the_same_windows_as_in_a_sequence(
    before, after, length, footage, bright, monkeypatch
):
    monkeypatch.setattr("dimspot.inference.segments.SEGMENT_FRAMES", 3)
    monkeypatch.setattr("dimspot.inference.segments.CONTEXT_MULTIPLE", 0)

    def weigh(window, missing):
        scores = sum(frame * 2.0**place for place, frame in enumerate(window))
        return scores, scores

    bright.before, bright.after, bright._maps = before, after, weigh
    footage("v.mkv", *([(5 + 4 * i, 9)] for i in range(length)))
    for i in range(length):
        footage(f"frames/{i + 8}.png", [(5 + 4 * i, 9)])
    expected = [seen.score_map for seen in bright.predict_sequence(f for _, f in read_video("v.mkv"))]
    for source in ("v.mkv", "frames"):
        results = list(detect_stream(source, bright, threads=3))
        assert [result.frame for result in results] == list(range(length))
        np.testing.assert_array_equal([result.score_map for result in results], expected)


def test_failures_come_after_all_good_frames(footage, bright):
    for i in range(6):
        footage(f"s/{i}.png", [(5 + 9 * i, 9)])
    Path("s/2.png").write_bytes(b"not a picture")
    footage("s/3.png", [], level=255)
    seen = []
    with pytest.raises(DimspotError, match=r"(?s)nowhere.*2\.png.*3\.png, frame 3: The frame is saturated"):
        seen.extend((r.frame, *r.tracks) for r in detect_stream(["s", "nowhere"], bright, sequence=True))
    assert seen == [(0, 1), (1, 1), (4, 1), (5, 1)]


def test_a_videos_rejected_frames_share_one_message(footage, bright):
    footage("v.mkv", *[[]] * 7, level=255)
    with pytest.raises(DimspotError, match=r"v\.mkv, frame 0: The frame is saturated.*4, 5 and 1 more\.$"):
        list(detect_stream("v.mkv", bright))


def test_min_track_keeps_exactly_the_tracks_that_last(footage, bright):
    rng = np.random.default_rng(0)
    footage("v.mkv", *(rng.integers(2, 94, (rng.integers(5), 2)) for _ in range(80)), shape=(96, 96))
    everything = list(detect_stream("v.mkv", bright))
    seen = np.bincount(np.concatenate([result.tracks for result in everything]))
    assert 0 < (seen >= 3).sum() < len(seen) / 2
    for whole, kept in zip(everything, detect_stream("v.mkv", bright, min_track=3), strict=True):
        lasts = seen[whole.tracks] >= 3
        np.testing.assert_array_equal(kept.tracks, whole.tracks[lasts])
        np.testing.assert_array_equal(kept.detections.boxes, whole.detections.boxes[lasts])
        np.testing.assert_array_equal(kept.mask, whole.mask & kept.detections.to_mask((96, 96)))


def test_few_frames_are_held_however_long_the_video(footage, bright, monkeypatch):
    monkeypatch.setattr("dimspot.pixels.overlap.BATCH_PIXELS", 1)  # As if the frames were large.
    footage("v.mkv", *([(10, 10), (50, 35)][: 1 + (i % 6 == 0)] for i in range(150)))
    alive, maps = [], bright._maps

    def watch(window, missing):
        alive.append(weakref.ref(window[0]))
        return maps(window, missing)

    bright._maps = watch
    held = [
        sum(ref() is not None for ref in alive)
        for _ in detect_stream("v.mkv", bright, min_track=4, threads=2)
    ]
    assert len(held) == 150
    assert 0 < max(held) < 15


@pytest.mark.parametrize(("pixels", "ahead"), [(1, 5), (PIXELS_AT_ONCE + 1, 1)])
def test_work_runs_only_a_little_ahead(pixels, ahead):
    items = iter(range(100))
    results = overlapped(str, items, 2, lambda _: pixels)
    assert next(results) == "0"
    assert next(items) == ahead


def test_many_small_items_keep_their_order_and_a_bounded_lead():
    items, leads = iter(range(500)), []
    for number, result in enumerate(overlapped(str, items, 2, lambda _: 1)):
        assert result == str(number)
        leads.append(500 - length_hint(items) - number)
    assert number == 499
    assert max(leads) == 5 * BATCH_FRAMES


def test_min_track_on_stills_names_the_fix(footage, bright):
    footage("a.png")
    with pytest.raises(DimspotError, match="--sequence"):
        list(detect_stream("a.png", bright, min_track=2))


def test_an_error_comes_in_its_turn():
    results = overlapped(lambda item: 1 / (item - 100), range(200), 2, lambda _: 1)
    assert len([next(results) for _ in range(100)]) == 100
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.filterwarnings("ignore::dimspot.detector.NoMotionWarning")
def test_unrelated_stills_give_a_temporal_detector_what_each_gives_alone(footage, bright):
    def mean(window, missing):
        scores = np.mean(window, axis=0) - 200
        return scores, scores

    bright.before, bright.after, bright._maps = 1, 1, mean
    rng = np.random.default_rng(0)
    images = [cv2.resize(rng.integers(0, 170, (12, 16), np.uint8), (160, 120)) for _ in range(4)]
    for i, image in enumerate(images):
        image[50:53, 60:63] = 255
        write_image(Path(f"stills/{i}.png"), image)
    results = list(detect_stream("stills", bright))
    np.testing.assert_array_equal([r.score_map for r in results], [bright.score_map(each) for each in images])
    assert [result.tracks.tolist() for result in results] == [[1], [2], [3], [4]]
