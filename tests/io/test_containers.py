"""SER video, ENVI and MATLAB cubes, and what a search makes of the files around them."""

import struct
from datetime import UTC, datetime, timedelta

import matio
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from spectral.io import envi

import dimspot
from dimspot.errors import FootageError
from dimspot.io.clips import find_clips, find_files, is_footage, passed_over

RNG = np.random.default_rng(0)
CUBE = RNG.integers(1000, 1100, (16, 20, 5)).astype(np.int16)
FILM = RNG.integers(1000, 1100, (4, 16, 20)).astype(np.uint16)
START = datetime(2024, 5, 6, 21, tzinfo=UTC)


def write_ser(path, frames, colour=0, flag=0, seconds=()):
    count, height, width = frames.shape[:3]
    header = struct.pack(
        "<14s7i136x", b"LUCAM-RECORDER", 0, colour, flag, width, height, 8 * frames.itemsize, count
    )
    start = (START - datetime(1, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 10
    ticks = np.array([start + round(second * 1e7) for second in seconds], "<i8")
    path.write_bytes(header + frames.tobytes() + ticks.tobytes())
    return path


def film(path):
    return np.stack([pixels for _, pixels in dimspot.read_video(path)])


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("order", ["<u2", ">u2"])
def test_ser_frames_are_right_whatever_the_byte_order_flag_says(tmp_path, order, flag):
    assert_array_equal(film(write_ser(tmp_path / "a.SER", FILM.astype(order), flag=flag)), FILM, strict=True)


@pytest.mark.parametrize(("colour", "mosaic"), [(8, "RGGB"), (9, "GRBG"), (10, "GBRG"), (11, "BGGR")])
def test_ser_colour_is_rgb(tmp_path, colour, mosaic):
    rgb = np.broadcast_to(np.uint8([200, 100, 30]), (2, 16, 20, 3))
    raw = np.tile(rgb[0, 0, 0, ["RGB".index(letter) for letter in mosaic]].reshape(2, 2), (2, 8, 10))
    for stored, code in ((raw, colour), (rgb, 100), (rgb[..., ::-1], 101)):
        assert_array_equal(film(write_ser(tmp_path / "a.ser", stored, code)), rgb)


def test_a_ser_trailer_gives_the_times(tmp_path):
    (clip,) = find_clips(write_ser(tmp_path / "a.ser", FILM, seconds=[0, 0.1, 0.2, 0.6]))
    assert (clip.kind, clip.length_hint(), clip.fps()) == ("video", 4, 5)
    read = list(clip.frames(lambda number: number > 1))
    assert [(frame.time, frame.clock - START) for frame in read] == [
        (s, timedelta(seconds=s)) for s in (0.2, 0.6)
    ]


def test_a_cut_ser_file_gives_its_whole_frames_and_then_a_record(tmp_path):
    path = write_ser(tmp_path / "a.ser", FILM)
    path.write_bytes(path.read_bytes()[:-700])
    frames = find_clips(path)[0].frames()
    assert [next(frames).number, next(frames).number] == [0, 1]
    with pytest.raises(FootageError, match="after 2 of 4 frames") as error:
        next(frames)
    assert [(failure.path, failure.frame) for failure in error.value.failures] == [(path, 2)]


@pytest.mark.parametrize(
    ("interleave", "order", "suffix"), [("bsq", 0, ".img"), ("bil", 1, ".dat"), ("bip", 1, "")]
)
def test_an_envi_cube_is_found_once_by_either_of_its_files(tmp_path, interleave, order, suffix):
    cube, header = CUBE.copy(), tmp_path / "a.hdr"
    cube[0, 0] = -5
    ignored = {"data ignore value": -5}
    envi.save_image(str(header), cube, interleave=interleave, byteorder=order, ext=suffix, metadata=ignored)
    (tmp_path / "a.csv").write_text("x,y\n")
    assert passed_over(find_files(tmp_path)) == []
    for source in (tmp_path, header, tmp_path / f"a{suffix}"):
        (clip,) = find_clips(source)
        assert_array_equal(next(clip.frames()).pixels, np.where(cube == -5, np.nan, cube))
    assert_array_equal(dimspot.read_image(header), np.where(cube == -5, np.nan, cube))


def test_a_cut_envi_cube_is_named(tmp_path):
    envi.save_image(str(tmp_path / "a.hdr"), CUBE)
    (tmp_path / "a.img").write_bytes(bytes(100))
    with pytest.raises(FootageError, match=r"a\.img.*shorter than its header"):
        dimspot.read_image(tmp_path / "a.img")


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_matlab_cube_is_footage_and_labels_are_not(tmp_path, version):
    truth = (CUBE[..., 0] > 1090).astype(np.uint8)
    contents = {
        "cube": {"data": CUBE, "map": truth, "bands": np.arange(5.0)[None]},
        "plane": {"picture": CUBE[..., 0], "gt": truth},
        "scene_gt": {"scene_gt": truth},
        "boxes": {"boxes": np.ones((40, 4))},
    }
    for name, variables in contents.items():
        matio.save_to_mat(str(tmp_path / f"{name}.mat"), variables, version=version)
    cube, plane = (next(clip.frames()).pixels for clip in find_clips(tmp_path))
    assert_array_equal(cube, CUBE, strict=True)
    assert_array_equal(plane, CUBE[..., 0], strict=True)


def test_video_labeler_files_are_not_footage(shared):
    assert not is_footage(shared / "formats" / "matlab" / "V_BIRD_001_LABELS.mat")


def test_what_could_be_footage_and_is_not_read_is_named(tmp_path):
    unread = ["a.CR2", "b.heic", "c.seq", "d.h5", "e.zip", "lone.hdr", "other.raw"]
    for name in [
        *unread,
        "f.png",
        "labels.csv",
        "notes.md",
        "README",
        "model.onnx",
        ".hidden.seq",
        "Thumbs.db",
    ]:
        (tmp_path / name).write_bytes(b"\0\1")
    assert [failure.path.name for failure in passed_over(find_files(tmp_path))] == unread
