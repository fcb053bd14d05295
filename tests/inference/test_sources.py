from pathlib import Path

import pytest

from dimspot.inference.names import Names
from dimspot.inference.sources import find_sources
from dimspot.io.clips import Clip


def files(*sources, sequences=False):
    clips, problems = find_sources(sources, sequences)
    assert problems == []
    return [" ".join(file.as_posix() for file in clip.files) for clip in clips]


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
    clips, (problem,) = find_sources([source, "a.png"], False)
    assert len(clips) == 1
    assert problem.startswith(source)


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
    names = Names.of([Clip(name, (Path(name),), "still") for name in expected])
    assert names.images == {Path(file): name for file, name in expected.items()}
