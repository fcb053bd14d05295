import cv2
import numpy as np
import pytest

from dimspot.detectors.mover.planes import middle, moved
from dimspot.detectors.mover.seeds import CAP, best_sums, velocities


@pytest.mark.parametrize("count", [1, 2, 3, 8, 9])
def test_the_middle_is_the_median(count):
    planes = np.random.default_rng(count).standard_normal((count, 5, 7), np.float32)
    np.testing.assert_allclose(middle(list(planes)), np.median(planes, axis=0), rtol=1e-6)


@pytest.mark.parametrize("times", [np.arange(3.0), np.arange(8.0), np.array([0, 1, 2, 5, 6, 7, 9.0])])
def test_every_path_that_is_tried_adds_up(times):
    since = times - times[: len(times) // 2].mean()
    rows, columns = np.indices((64, 64))
    for velocity in velocities(times, 3)[::7]:
        planes = [
            np.float32(2 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4))
            for x, y in 32 + np.outer(since, velocity)
        ]
        greatest, least = best_sums(planes, times, 3)
        assert 0.8 < greatest[32, 32] / (2 * np.sqrt(len(times))) <= 1.05
        assert least.min() == 0


@pytest.mark.parametrize("shift", [(0.3, -0.8), (-5.5, 2), (7, 0.01)])
def test_a_plain_shift_gives_what_a_warp_would(shift):
    values, pose = np.random.default_rng(0).standard_normal((40, 50), np.float32), np.eye(3)
    pose[:2, 2] = shift
    warped = cv2.warpAffine(values, pose[:2], (50, 40), flags=cv2.INTER_CUBIC)
    np.testing.assert_allclose(
        moved(values, np.eye(3), pose)[10:-10, 10:-10], warped[10:-10, 10:-10], atol=1e-3
    )


def test_one_frame_cannot_carry_a_path():
    planes = np.zeros((8, 20, 20), np.float32)
    planes[3, 10, 10] = 1e6
    assert best_sums(list(planes), np.arange(8.0), 2)[0].max() == pytest.approx(CAP / np.sqrt(8), rel=0.05)
