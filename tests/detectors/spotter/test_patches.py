import numpy as np
import pytest

from dimspot.datasets.subset import open_subsets
from dimspot.detections import Detections
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.spotter import patches as spotter_patches
from dimspot.detectors.spotter.pieces import clutter_part, part, quantised
from dimspot.training.data import TrainingFrame

PLANES = np.arange(30 * 40, dtype=np.float32).reshape(30, 40, 1) / 100 + 1
TRUTH = Detections.from_boxes([[20, 10, 4, 2]])


@pytest.mark.parametrize("corner", [(-5, 8), (4, -3), (8, 18)])
def test_a_part_keeps_pixels_mask_and_boxes_together(corner):
    item = TrainingFrame(PLANES, TRUTH, TRUTH.to_mask((30, 40)))
    planes, mask, truth = part(item, corner, np.array([32, 32]), (32, 32))
    assert truth.boxes.tolist() == [[20 - corner[1], 10 - corner[0], 4, 2]]
    np.testing.assert_array_equal(mask, truth.to_mask((32, 32)))
    np.testing.assert_array_equal(planes[mask > 0], PLANES[item.mask])
    assert not clutter_part(item, corner, np.array([32, 32]), (32, 32))[mask > 0].any()


def test_quantised_levels_are_within_three_percent():
    planes = part(TrainingFrame(quantised(PLANES), TRUTH, None), (0, 0), np.array([30, 40]), (30, 40)).planes
    np.testing.assert_allclose(planes, PLANES, rtol=0.033)


def test_pasted_targets_and_swarms_are_boxed_where_they_are_outlined(untrained, monkeypatch):
    monkeypatch.setattr(spotter_patches, "SWARMS", 0.3)
    train = open_subsets("infrared")["train"]
    shared = {
        "classes": ["target"],
        "inputs": Inputs(normaliser="local"),
        "shape": (96, 96),
        "seed": 0,
        "room": 2**28,
    }
    patches = spotter_patches.SpotterPatches(train, outlines=True, **shared)
    made = [patches[number] for number in range(60)]
    assert max(len(boxes) for _, boxes in made) > 8
    for image, boxes in made:
        for x, y, w, h in boxes[:, :4].round().astype(int).tolist():
            assert image[max(y - 1, 0) : y + h + 1, max(x - 1, 0) : x + w + 1, -1].max() > 0
