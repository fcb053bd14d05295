"""Outlines grown from point labels."""

import numpy as np
import pytest

from dimspot.datasets.extract import extract
from dimspot.datasets.points import grown_mask
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.store import Dataset
from dimspot.datasets.subset import Subset
from dimspot.detections import Detections
from dimspot.detectors.networks.inputs import Inputs
from dimspot.io.images import write_image
from dimspot.training.data import training_frame

ROWS, COLUMNS = np.indices((48, 64))


def spot(sigma):
    return np.exp(-((COLUMNS - 30) ** 2 + (ROWS - 20) ** 2) / (2 * sigma**2))


@pytest.mark.parametrize(("sigma", "peak"), [(0.6, 80), (1.5, 80), (3, 80), (2, -80)])
def test_a_point_grows_to_half_of_its_targets_peak(sigma, peak):
    image = 100 + peak * spot(sigma) + np.random.default_rng(0).normal(0, 0.3, ROWS.shape)
    beside = Detections.from_boxes([30, 18, 3, 3])
    np.testing.assert_array_equal(grown_mask(image, beside), spot(sigma) >= 0.5)


@pytest.mark.parametrize("image", [np.random.default_rng(0).normal(100, 3, ROWS.shape), 90.0 * (ROWS == 20)])
def test_a_point_on_noise_or_on_a_wire_keeps_its_box(image):
    point = Detections.from_boxes([29, 19, 3, 3])
    np.testing.assert_array_equal(grown_mask(image, point), point.to_mask(image.shape))


@pytest.mark.parametrize(("outlines", "side"), [(None, 7), (False, 3)])
def test_point_labels_train_outlines_and_stay_points_in_the_data_set(tmp_path, outlines, side):
    write_image(tmp_path / "in/a.png", np.rint(50 + 100 * spot(3)).astype(np.uint8))
    (tmp_path / "in/labels.csv").write_text("file,cx,cy\na.png,30,20\n")
    extract(DatasetSettings(source=tmp_path / "in", outlines=outlines), tmp_path / "out")
    dataset = Dataset(tmp_path / "out")
    assert dataset.frames[0].boxes == [[29, 19, 3, 3]]
    frame = training_frame(Subset(dataset, dataset.frames).sample(0), Inputs())
    assert frame.truth.boxes[0, 2:].tolist() == [side, side]
    assert frame.mask.sum() == (9 if outlines is False else (spot(3) >= 0.5).sum())
