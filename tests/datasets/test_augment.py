import numpy as np
import pytest

from dimspot.datasets.augment import Photometric

PLANES = np.random.default_rng(0).normal(0, 3, (20, 30, 3)).astype(np.float32)


def draws(change, planes, count=40):
    return [change(planes, np.random.default_rng(seed)) for seed in range(count)]


def test_one_gain_and_offset_change_all_channels_and_both_signs_alike():
    lines = []
    for changed in draws(Photometric((0.5, 2), offset=0.5), PLANES):
        lines.append(np.polyfit(PLANES.ravel(), changed.ravel(), 1))
        np.testing.assert_allclose(changed, np.polyval(lines[-1], PLANES), atol=0.005)
    gains, offsets = np.transpose(lines)
    assert 0.5 <= gains.min() < 0.8 < 1.7 < gains.max() <= 2
    assert -0.5 <= offsets.min() < -0.3 < 0.3 < offsets.max() <= 0.5


@pytest.mark.parametrize("channels", [1, 3])
def test_noise_blur_and_sharpening_keep_a_bright_point_where_it_is(channels):
    point = np.zeros((20, 30, channels), np.float32)
    point[7, 11] = 4000
    changed = draws(Photometric((1, 1), texture=1), point)
    assert {(each.shape, each[..., 0].argmax()) for each in changed} == {(point.shape, 7 * 30 + 11)}
    peaks, noise = [each.max() for each in changed], [each[12:].std() for each in changed]
    assert min(peaks) < 3900 < 4100 < max(peaks)
    assert 0.3 < max(noise) < 0.7
