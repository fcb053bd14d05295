import numpy as np
import pytest
from scipy import ndimage

from dimspot.detectors.networks.detail import DetailFrame, prepare, stacked
from dimspot.detectors.networks.inputs import Inputs
from dimspot.pixels.stream import SceneFrame, windows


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


def ramp(pose, dtype, shape=(40, 60)):
    """A plane of the scene, which interpolation gives exactly, as a camera at `pose` sees it."""
    rows, columns = np.indices(shape)
    x, y, _ = np.tensordot(np.linalg.inv(pose), [columns, rows, np.ones(shape)], 1)
    return DetailFrame((x + 2 * y).astype(dtype), None, pose=pose, unit=0.5, source=x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("turn", [0, 0.02])
@pytest.mark.parametrize("shift", [(0, 0), (0.3, -0.6), (-7, 4), (12.5, 0.25), (58.5, -39), (500, 0)])
def test_a_neighbour_cancels_the_scene_up_to_the_frames_edges(shift, turn, dtype):
    pose = np.array([[1, -turn, shift[0]], [turn, 1, shift[1]], [0, 0, 1]])
    own, shorter = ramp(np.eye(3), dtype), ramp(np.linalg.inv(pose), dtype, (39, 60))
    planes = stacked([ramp(pose, dtype), own, shorter])
    assert planes.dtype == np.float32
    np.testing.assert_allclose(planes[0], own.pixels / own.unit)
    assert np.quantile(np.abs(planes[1:]), 0.95) < 0.15
    assert np.abs(planes[1:]).max() < 6


def test_what_only_a_neighbour_shows_lands_where_the_scene_has_it():
    other = ramp(np.array([[1, 0, 5.5], [0, 1, -3], [0, 0, 1]]), np.float32)
    other.pixels[10, 30] += 8
    own = ramp(np.eye(3), np.float32)
    expected = np.zeros(own.pixels.shape)
    expected[13, 24:26] = -8
    np.testing.assert_allclose(stacked([other, own, own])[1], expected, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float64])
def test_shrunk_frames_keep_the_cameras_motion(dtype):
    scene = np.random.default_rng(0).integers(200, size=(128, 200)).astype(dtype)
    pose = np.array([[1, 0, -32], [0, 1, 0], [0, 0, 1.0]])
    frames = SceneFrame(scene[:, :160], None), SceneFrame(scene[:, 32:192], None, pose=pose)
    own, other = (prepare(frame).shrunk for frame in frames)
    assert own.pixels.shape == (32, 40)
    np.testing.assert_allclose(other.to(own), [[1, 0, 8], [0, 1, 0], [0, 0, 1]], atol=1e-9)
