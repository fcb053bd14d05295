import numpy as np
import pytest

from dimspot.detections import Detections
from dimspot.detectors.spotter.patches import UNKNOWN, part
from dimspot.training.data import TrainingFrame

PLANES = np.arange(30 * 40, dtype=np.float32).reshape(30, 40, 1) / 100 + 1
TRUTH = Detections.from_boxes([[20, 10, 4, 2]])


@pytest.mark.parametrize("corner", [(0, 8), (4, 0), (8, 18)])
def test_a_part_keeps_pixels_mask_and_boxes_together(corner):
    item = TrainingFrame(PLANES, TRUTH, TRUTH.to_mask((30, 40)))
    planes, mask, truth = part(item, corner, (32, 32), (32, 32))
    assert truth.boxes.tolist() == [[20 - corner[1], 10 - corner[0], 4, 2]]
    np.testing.assert_array_equal(mask, truth.to_mask((32, 32)))
    np.testing.assert_array_equal(planes[mask > 0], PLANES[item.mask])
    assert not planes[30 - corner[0] :].any()


def test_a_box_without_an_outline_is_unknown_at_any_zoom():
    _, mask, truth = part(TrainingFrame(PLANES, TRUTH, None), (4, 12), (16, 16), (32, 32))
    assert truth.boxes.tolist() == [[16, 12, 8, 4]]
    np.testing.assert_array_equal(mask < UNKNOWN / 2, truth.to_mask((32, 32)))
