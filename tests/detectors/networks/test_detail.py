import numpy as np
import pytest
from scipy import ndimage

from dimspot.detectors.networks.inputs import Inputs
from dimspot.pixels.stream import windows


def detail(window):
    inputs = Inputs(before=len(window) // 2, after=len(window) // 2, normaliser="local")
    return np.moveaxis(inputs.of_frames(window), 2, 0)


RNG = np.random.default_rng(0)
STARS = ndimage.gaussian_filter(900.0 * (RNG.random((260, 280)) < 0.01), 1.2)


def spot(x, y):
    rows, columns = np.ogrid[:240, :260]
    return 200 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 6)


def test_gain_and_offset_make_no_difference():
    frame = RNG.normal(100, 5, (50, 70))
    np.testing.assert_allclose(detail([frame * 1e-3 + 7e4]), detail([frame]), atol=1e-4)


@pytest.mark.parametrize("level", [0, -3.3, 7e9])
def test_a_flat_frame_is_zero(level):
    assert not detail([np.full((33, 20), level)] * 3).any()


def test_the_cameras_motion_is_undone_and_a_targets_is_not():
    frames = [STARS[10 + 3 * t :, 10 - 5 * t :][:240, :260] + spot(70 + 9 * t, 60) for t in (-1, 0, 1)]
    own, *differences = detail(frames)
    for plane in differences:
        assert plane[60, 70] == pytest.approx(own[60, 70], rel=0.2)
        assert np.abs(plane[85:110, 20:120]).max() < 0.1 * own[85:110, 20:120].max()


def test_a_lone_target_is_not_taken_for_the_scene():
    own, *differences = detail([spot(70 + 9 * t, 60) for t in (-1, 0, 1)])
    assert [plane[60, 70] for plane in differences] == pytest.approx([own[60, 70]] * 2, rel=0.05)


def test_a_frame_is_its_own_neighbour_only_where_it_has_no_other():
    assert list(map("".join, windows("abcd", 2, 2))) == ["cbabc", "dabcd", "abcda", "bcdcb"]
    assert list(map("".join, windows("a", 1, 1))) == ["aaa"]
