from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from dimspot.datasets.priors import Priors, k_medoids, matched_share, prior_boxes, ssd_grids


@given(st.lists(st.integers(1, 60), min_size=3, max_size=9, unique=True), st.integers(1, 3))
def test_k_medoids_finds_the_optimum(values, clusters):
    def cost(medoids):
        return np.abs(np.subtract.outer(values, medoids)).min(axis=1).sum()

    found = k_medoids(np.array(values, float), clusters)
    assert set(found) <= set(values)
    assert cost(found) == min(cost(choice) for choice in combinations(values, clusters))


def test_planted_ratios_and_sizes_are_recovered():
    rng = np.random.default_rng(0)
    ratios, sides = rng.choice([0.5, 1, 3], 5000) * rng.normal(1, 0.02, 5000), rng.uniform(0.02, 0.08, 5000)
    priors = Priors.fit(np.column_stack([sides, sides, sides * ratios**0.5, sides / ratios**0.5]), 3)
    assert priors.ratios == pytest.approx([0.5, 1, 3], rel=0.01)
    assert (priors.scales[0], priors.scales[-1]) == pytest.approx((0.02, 0.08), abs=0.002)


def test_boxes_of_one_shape_give_one_prior():
    assert Priors.fit(np.tile([0, 0, 0.1, 0.1], (4, 1)), 3) == Priors([1.0], [0.1])


def test_ssd300_has_its_8732_priors():
    assert len(prior_boxes(ssd_grids(300), 300, 300)) == 8732


@pytest.mark.parametrize("grids", [ssd_grids(300), Priors([0.7, 1.5], [0.03, 0.05, 0.1]).grids(300)])
def test_the_matched_share_equals_that_of_trying_every_prior(grids):
    rng = np.random.default_rng(1)
    boxes = np.hstack([rng.uniform(0, 250, (150, 2)), rng.uniform(4, 45, (150, 2))])
    priors = prior_boxes(grids, 300, 300).astype(float)
    priors[:, :2] -= priors[:, 2:] / 2
    expected = np.mean(mask.iou(boxes, priors, [0] * len(priors)).max(axis=1) >= 0.5)
    assert 0.1 < expected < 0.9
    assert matched_share(boxes, grids) == pytest.approx(expected)
