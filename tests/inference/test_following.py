from pathlib import Path

import cv2
import numpy as np
import pytest

from dimspot import DimspotError
from dimspot.inference.review.following import follow
from dimspot.inference.review.frames import Frames
from dimspot.io.clips import find_clips
from dimspot.io.video import VideoWriter


def written(path, frames, lossless=True):
    with VideoWriter(path, 25, lossless) as video:
        for frame in frames:
            video.write(np.clip(frame, 0, 255).astype(np.uint8))
    return find_clips(path)[0]


def spot(x, y, shape=(96, 128)):
    rows, columns = np.indices(shape)
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2)


def centres(boxes):
    return np.array([(x + w / 2 - 0.5, y + h / 2 - 0.5) for x, y, w, h in boxes.values()])


@pytest.mark.parametrize("contrast", [45, -45])
def test_a_point_is_followed_both_ways_under_a_shaking_camera_and_past_its_twin(tmp_path, contrast):
    random = np.random.default_rng(1)
    ground = cv2.GaussianBlur(random.normal(120, 130, (140, 170)), (0, 0), 4) + contrast * spot(
        82, 73, (140, 170)
    )
    shakes = random.integers(14, 27, (30, 2))
    truth = np.array([(60 + 1.5 * n, 68) for n in range(30)]) - shakes
    # It is hidden in frames 22 and 23, and gone from frame 27 on.
    shown = [n for n in range(27) if n not in (22, 23)]
    frames = (
        ground[y : y + 96, x : x + 128]
        + contrast * (n in shown) * spot(*truth[n])
        + random.normal(0, 2, (96, 128))
        for n, (x, y) in enumerate(shakes)
    )
    boxes = follow(Frames(written(tmp_path / "a.mkv", frames)), 5, truth[5] + (1.5, -1))
    assert list(boxes) == shown
    assert np.abs(centres(boxes) - truth[shown]).max() < 1
    assert 2 <= min(boxes[5][2:]) <= max(boxes[5][2:]) <= 5


def test_a_dragged_box_keeps_its_size_and_ends_at_the_edge(tmp_path):
    frames = Frames(written(tmp_path / "a.mkv", (30 + 99 * spot(105 + 4 * n, 40) for n in range(10))))
    boxes = follow(frames, 1, (106, 37, 7, 7))
    assert list(boxes) == list(range(6))
    assert boxes[4] == pytest.approx((118, 37, 7, 7), abs=0.2)
    assert boxes[5] == pytest.approx((122, 37, 6, 7), abs=0.2)
    with pytest.raises(DimspotError, match="outside the frame"):
        follow(frames, 1, (200, 40))


def test_a_click_in_a_still_gives_its_blob_and_on_nothing_one_pixel(footage):
    footage("a.png", [(1, 20)])
    frames = Frames(find_clips(Path("a.png"))[0])
    assert follow(frames, 0, (2.4, 21)) == {0: pytest.approx((0, 19, 3, 3))}
    assert follow(frames, 0, (55, 40)) == {0: (55, 40, 1, 1)}


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_frames_in_any_order_are_those_that_detect_read(tmp_path, name):
    clip = written(
        tmp_path / name, (30 + 200 * spot(n % 32, n // 32 + 5, (32, 32)) for n in range(560)), False
    )
    read, frames = [frame.pixels for frame in clip.frames()], Frames(clip)
    for number in (555, 554, 300, 299, 301, 0, 510, 559):
        assert np.array_equal(frames.get(number), read[number])
    assert frames.get(560) is None


def test_a_step_back_from_the_last_frame_keeps_no_more_frames_than_fit(tmp_path, monkeypatch):
    frames = Frames(written(tmp_path / "a.mkv", (30 + 99 * spot(n, 40) for n in range(60))))
    monkeypatch.setattr("dimspot.inference.review.frames._BLOCK_BYTES", 5 * 96 * 128)
    for number in range(59, 40, -1):
        assert frames.get(number)[40].argmax() == number
        assert len(frames._block) <= 5
