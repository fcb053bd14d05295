import numpy as np
import pytest

from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.scorer import Scorer

NOISE = np.random.default_rng(0).normal(size=(120, 120))


def scr(image, box, mask=None):
    scorer = Scorer(0.5, probabilities=True, classes=None)
    return scorer.add(Detections.from_boxes(box), mask, Prediction(Detections.empty()), image).scr[0]


@pytest.mark.parametrize("slope", [0, 0.3])
@pytest.mark.parametrize("slack", [0, 2, 12])
@pytest.mark.parametrize(("side", "height"), [(1, 12), (3, 8), (3, -8), (10, 3), (10, -30)])
def test_a_loose_box_gives_the_scr_of_the_mask(side, height, slack, slope):
    tight = [50, 55, side, side]
    mask = Detections.from_boxes(tight).to_mask(NOISE.shape)
    image = 7000 + NOISE + slope * np.arange(120) + height * mask
    loose = [50 - slack, 55 - slack / 2, side + 2 * slack, side + 2 * slack]
    assert scr(image, loose) == pytest.approx(scr(image, tight, mask), rel=0.1)


def test_noise_is_not_taken_for_a_brighter_target_inside_a_tight_box():
    tight = [50, 50, 6, 6]
    mask = Detections.from_boxes(tight).to_mask(NOISE.shape)
    images = np.random.default_rng(1).normal(size=(40, 120, 120)) + mask
    assert np.mean([scr(image, tight) - scr(image, tight, mask) for image in images]) < 0.1


def test_a_labelled_mask_is_taken_as_it_is():
    box = [40, 40, 20, 20]
    mask = Detections.from_boxes(box).to_mask(NOISE.shape)
    image = NOISE + 40 * Detections.from_boxes([48, 48, 4, 4]).to_mask(NOISE.shape)
    assert scr(image, box, mask) == pytest.approx(40 * 16 / 400, abs=0.1)


@pytest.mark.parametrize("box", [[0, 0, 120, 120], [300, 300, 4, 4], [-50, -50, 4, 4]])
def test_a_box_with_no_background_or_no_pixels_has_no_scr(box):
    assert np.isnan(scr(NOISE, box))


def test_a_target_that_cannot_be_seen_has_an_scr_of_zero():
    assert scr(np.full((120, 120), 7000.0), [50, 50, 9, 9]) == 0
