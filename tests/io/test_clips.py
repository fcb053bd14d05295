import cv2
import numpy as np
import pytest

from dimspot.errors import DimspotError
from dimspot.inference.sources import find_sources
from dimspot.io.clips import find_clips
from dimspot.io.images import write_image


def test_a_folder_is_read_in_natural_order_whatever_its_sizes(tmp_path):
    for name, level in {"f10.png": 10, "F2.PNG": 2, "f1.bmp": 1, ".f0.png": 0}.items():
        write_image(tmp_path / "run" / name, np.full((level + 1, 4), level, np.uint8))
    (tmp_path / "run" / "notes.txt").touch()
    assert [clip.name for clip in find_clips(tmp_path)] == ["run/f1.bmp", "run/F2.PNG", "run/f10.png"]
    (clip,) = find_sources(tmp_path, sequences=True).clips
    assert (clip.name, clip.kind, clip.length_hint()) == ("run", "sequence", 3)
    assert [(f.number, f.pixels.max()) for f in clip.frames()] == [(0, 1), (1, 2), (2, 10)]


def test_a_tiff_of_several_pages_is_a_sequence(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [np.full((4, 4), level, np.uint16) for level in range(5)])
    (clip,) = find_clips(tmp_path)
    assert (clip.kind, clip.length_hint()) == ("sequence", 5)
    assert [frame.pixels.max() for frame in clip.frames(lambda index: index % 2)] == [1, 3]


def test_bad_files_of_a_sequence_are_all_named_after_the_good_ones_are_read(tmp_path):
    write_image(tmp_path / "2.png", np.zeros((4, 4), np.uint8))
    for name in ("1.png", "3.png"):
        (tmp_path / name).write_text("not an image")
    (clip,) = find_sources(tmp_path, sequences=True).clips
    frames = clip.frames()
    assert next(frames).number == 1
    with pytest.raises(DimspotError, match=r"1\.png.*\n.*3\.png"):
        next(frames)


def test_a_link_that_loops_is_followed_no_further(tmp_path):
    write_image(tmp_path / "run" / "a.png", np.zeros((4, 4), np.uint8))
    (tmp_path / "run" / "again").symlink_to(tmp_path)
    assert [clip.name for clip in find_clips(tmp_path)] == ["run/a.png"]
