from pathlib import Path

import pytest

from dimspot.inference.names import Names, output_names
from dimspot.inference.sources import find_sources
from dimspot.io.clips import Clip


def files(*sources, sequences=False):
    found = find_sources(sources, sequences)
    assert found.failures == []
    return [" ".join(file.as_posix() for file in clip.files) for clip in found.clips]


def test_files_folders_and_globs_in_natural_order_without_repeats(footage, tmp_path):
    for name in ("d/10.png", "d/2.png", "d/e/1.png"):
        footage(name)
    Path("d/notes.txt").touch()
    assert files("d") == files("d/*") == files("**/*.png") == ["d/2.png", "d/10.png", "d/e/1.png"]
    assert files("d/10.png", "d", tmp_path / "d/2.png") == ["d/10.png", "d/2.png", "d/e/1.png"]
    assert files("d/[2-9].png") == ["d/2.png"]


def test_brackets_in_real_names(footage):
    for name in ("a[1].png", "a1.png", "take [2]/b.png"):
        footage(name)
    assert files("a[1].png", "take [2]/*.png") == ["a[1].png", "take [2]/b.png"]


def test_a_glob_that_the_shell_sorted_is_one_sequence_in_natural_order(footage):
    for name in ("d/10.png", "d/2.png", "e/1.png"):
        footage(name)
    assert files("d/10.png", "d/2.png", "e", sequences=True) == ["d/2.png d/10.png", "e/1.png"]


@pytest.mark.parametrize("source", ["gone.png", "*.mp4", "empty", "notes.txt", ""])
def test_a_source_without_footage_is_named(source, footage):
    footage("a.png")
    Path("empty").mkdir()
    Path("notes.txt").touch()
    found = find_sources([source, "a.png"], False)
    assert len(found.clips) == 1
    assert [str(each.path) for each in found.failures] == [source or '""']


@pytest.mark.parametrize(
    "expected",
    [
        {"a/x.png": "x", "b/y.v2.jpg": "y.v2"},
        {"r/a/x.png": "a_x", "r/b/x.png": "b_x", "r/x.png": "x"},
        {"x.png": "x_png", "x.jpg": "x_jpg"},
        {"x.png": "x_png", "X.png": "X_png_2"},
        {"a/x.png": "a_x_2", "b/x.png": "b_x", "a_x.png": "a_x"},
    ],
)
def test_names_are_plain_where_they_can_be_and_never_shared(expected):
    names = output_names([Clip(name, (Path(name),), "still") for name in expected], {})
    assert names == [Names(None, {file: name}) for file, name in expected.items()]


def test_a_new_source_takes_no_name_that_is_in_use():
    clips = [Clip(name, (Path(name),), "video") for name in ("a/x.mp4", "b/x.mp4", "y.mp4")]
    names = output_names(clips, {0: Names("x", {})}, [Names("Y", {})])
    assert [each.clip for each in names] == ["x", "b_x", "y_2"]


def test_addresses_that_differ_only_in_a_secret_are_two_sources():
    found = find_sources(["http://h/v?token=a", "http://h/v?token=b", "http://h/v?token=a"], False)
    assert [clip.name for clip in found.clips] == ["http://h/v?token=***", "http://h/v?token=*** (2)"]
