import numpy as np
import pytest

from dimspot import Detections, draw
from dimspot.inference.overlay import steady_limits


def test_a_dim_target_is_ringed_untouched_and_magnified():
    image = np.full((120, 160), 100, np.uint8)
    image[49:52, 79:82] = 104
    picture = draw(image, Detections.from_mask(image > 100))
    frame, inset = picture[:, :160].astype(int), picture[:96, 160:]
    assert (frame[47:54, 77:84] == image[47:54, 77:84, None]).all()
    assert all(np.ptp(frame[y, x]) > 100 for x, y in [(72, 50), (88, 50), (80, 42), (80, 58)])
    assert (inset[41:55, 41:55] == 255).all()
    assert (inset[60:90, 5:90] == 0).all()


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (40, 30, 3), (40, 30, 7)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float64])
def test_any_frame_can_be_drawn(shape, dtype):
    image = np.random.default_rng(0).uniform(0, 200, shape).astype(dtype)
    if dtype == np.float64:
        image[0, 0] = np.nan
    picture = draw(image, Detections.from_boxes([[0, 0, 1, 1], [0, 0, shape[1], shape[0]]], "Möwe"))
    assert picture.dtype == np.uint8
    assert picture.shape == (96, shape[1] + 96, 3)


def test_a_flash_hardly_moves_the_limits_but_a_cut_resets_them():
    calm = np.random.default_rng(0).normal(7000, 10, (100, 100))
    flash = calm.copy()
    flash[:10, :10] += 200
    limits = steady_limits(calm)
    assert steady_limits(flash)[1] > limits[1] + 150
    assert steady_limits(flash, limits) == pytest.approx(limits, abs=10)
    assert steady_limits(calm + 500, limits) == steady_limits(calm + 500)
