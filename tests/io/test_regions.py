import numpy as np
import pytest

from dimspot import Detections, DimspotError
from dimspot.io.images import write_image
from dimspot.io.regions import covered, read_regions


@pytest.mark.parametrize(
    "region", ["1,2,3,4", " 1, 2, 3, 4", "[1 2 3 4]", "1;2;3;4", [1, 2, 3, 4], [(1, 2, 3, 4)], "m.png"]
)
def test_each_spelling_gives_the_same_mask(region, tmp_path):
    expected = np.zeros((8, 9), bool)
    expected[2:6, 1:4] = True
    write_image(tmp_path / "m.png", expected)
    np.testing.assert_array_equal(read_regions(region, tmp_path).mask((8, 9, 3)), expected)


def test_a_target_is_covered_where_its_centre_is():
    mask = read_regions("-5,-5,9,9").mask((8, 8))
    found = Detections.from_boxes([[3, 3, 1, 1], [4, 3, 1, 1], [2, 2, 6, 6], [7.5, 7.5, 1, 1]])
    assert covered(found, mask).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    "region", ["1,2,3", "1,2,0,4", "1,2,nan,4", "0.1,0.1,0.5,0.5", "gone.png", "white.png", "black.png"]
)
def test_a_region_that_cannot_be_meant_is_refused(region, tmp_path):
    write_image(tmp_path / "white.png", np.ones((4, 4), bool))
    write_image(tmp_path / "black.png", np.zeros((4, 4), bool))
    with pytest.raises(DimspotError, match=region):
        read_regions(region, tmp_path)
