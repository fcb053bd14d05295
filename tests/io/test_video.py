import csv
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest

from dimspot.errors import DimspotError
from dimspot.io import limits
from dimspot.io.clips import find_clips
from dimspot.io.video import VideoWriter, probe, read_video
from dimspot.pixels import grey


def dot(pixels):
    plane = grey(pixels).astype(float)
    rows, columns = np.nonzero(plane > (plane.max() + np.median(plane)) / 2)
    return round(columns.mean()), round(rows.mean())


def write(path, frames, lossless=True):
    with VideoWriter(path, 25, lossless) as video:
        for frame in frames:
            video.write(frame)
    return path


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def test_frames_are_numbered_and_turned_as_a_player_shows_them(shared):
    folder = shared / "formats" / "videos"
    with (folder / "expected.csv").open(encoding="utf-8") as file:
        expected = {(r["file"], int(r["frame"])): (int(r["x"]), int(r["y"])) for r in csv.DictReader(file)}
    found, errors = {}, []
    for name in {name for name, _ in expected}:
        try:
            for index, pixels in read_video(folder / name):
                found[name, index] = dot(pixels)
        except DimspotError as error:
            errors.append(str(error))
    assert found == expected
    assert len(errors) == 1
    assert "truncated.mp4: is truncated or damaged after 10 of 20 frames" in errors[0]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("frames", [noise((7, 33, 47)), noise((7, 33, 47, 3)), noise((7, 33, 47), np.uint16)])
def test_lossless_video_gives_back_the_wanted_frames(tmp_path, frames, threads):
    read = dict(read_video(write(tmp_path / "a.mkv", frames), lambda index: index % 3 == 0, threads))
    assert list(read) == [0, 3, 6]
    np.testing.assert_array_equal(np.stack(list(read.values())), frames[::3], strict=True)


def test_lossy_video_keeps_colours_and_is_repeatable(tmp_path):
    frames = np.broadcast_to(np.uint8([200, 100, 30]), (5, 32, 48, 3))
    first, second = (write(tmp_path / name, frames, lossless=False) for name in ("a.mp4", "b.mp4"))
    assert first.read_bytes() == second.read_bytes()
    assert probe(first) == (5, 25)
    np.testing.assert_allclose([pixels for _, pixels in read_video(first)], frames, atol=3)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["cut.mkv", "cut.avi", "cut.mp4"])
def test_a_cut_file_is_never_taken_for_a_short_one(tmp_path, name, threads):
    path = write(tmp_path / name, noise((40, 32, 48)), lossless=name != "cut.mp4")
    assert len(list(read_video(path))) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DimspotError, match=name):
        list(read_video(path, threads=threads))


def test_a_playlist_opens_no_other_file(tmp_path):
    write(tmp_path / "other.mkv", noise((2, 32, 32)))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    with pytest.raises(DimspotError, match=r"list\.mp4: cannot be read as a video"):
        list(read_video(tmp_path / "list.mp4"))


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mkv", noise((1, 32, 48)))
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(DimspotError, match="48 x 32 is past the limit"):
        next(read_video(path))


def encode(path, frames, codec="libx264", stamps=None, metadata=(), options=(), fields="prog"):
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frames.shape[2], frames.shape[1], "gray", time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", fields), graph.add("buffersink")).configure()
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, 25, dict(options))
        stream.height, stream.width = frames.shape[1:3]
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts, frame.time_base = stamps[number] if stamps else number, Fraction(1, 25)
            graph.vpush(frame)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode(None))
    return find_clips(path)[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_are_the_containers_and_count_from_the_first_frame(tmp_path, name):
    clip = encode(tmp_path / name, noise((5, 32, 48)), stamps=[50, 51, 52, 60, 61])
    assert [frame.time for frame in clip.frames(lambda number: number > 1)] == [0.08, 0.4, 0.44]


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_frames_with_no_timestamps_are_evenly_spaced(tmp_path, name):
    clip = encode(tmp_path / name, np.zeros((12, 32, 48), np.uint8), options={"bf": "3"})
    assert [frame.time for frame in clip.frames()] == [number / 25 for number in range(12)]


def test_the_clock_comes_from_the_creation_time(tmp_path):
    clip = encode(tmp_path / "a.mp4", noise((3, 32, 48)), metadata={"creation_time": "2024-05-06T21:00:00Z"})
    assert list(clip.frames())[2].clock == datetime(2024, 5, 6, 21, tzinfo=UTC) + timedelta(seconds=0.08)
    assert next(encode(tmp_path / "b.mp4", noise((1, 32, 48))).frames()).clock is None


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"x264-params": "tff=1", "crf": "5"}),
        ("a.mts", "libx264", {"x264-params": "bff=1", "crf": "5"}),
        ("a.mpg", "mpeg2video", {"flags": "+ildct+ilme", "qmax": "2"}),
    ],
)
def test_an_interlaced_target_shows_once_in_each_frame(tmp_path, name, codec, options):
    frames, first = np.full((6, 64, 160), 60, np.uint8), name == "a.mp4"
    for number, frame in enumerate(frames):
        for field, row in enumerate((30, 31) if first else (31, 30)):
            x = 10 + 24 * number + 12 * field
            frame[row : row + 6 : 2, x - 2 : x + 3] = 200
    read = list(
        encode(tmp_path / name, frames, codec, options=options, fields="tff" if first else "bff").frames()
    )
    assert [(frame.number, frame.time) for frame in read] == [(number, number / 25) for number in range(6)]
    for frame in read:
        columns = np.flatnonzero((grey(frame.pixels) > 90).any(axis=0))
        assert list(columns) == list(range(8 + 24 * frame.number, 13 + 24 * frame.number))


def test_a_small_interlaced_target_leaves_no_ghost_in_the_first_frame(tmp_path):
    rows, columns = np.ogrid[:64, :160]
    frames = np.full((4, 64, 160), 60.0)
    for moment in range(8):
        spot = 120 * np.exp(-((columns - 10 - 18 * moment) ** 2 + (rows - 30) ** 2) / 4)
        frames[moment // 2, moment % 2 :: 2] += spot[moment % 2 :: 2]
    options = {"flags": "+ildct+ilme", "qmax": "2"}
    clip = encode(tmp_path / "a.mpg", frames.astype(np.uint8), "mpeg2video", options=options, fields="tff")
    for frame in clip.frames():
        bright = np.flatnonzero((grey(frame.pixels) > 80).any(axis=0))
        assert np.abs(bright - 10 - 36 * frame.number).max() <= 3
