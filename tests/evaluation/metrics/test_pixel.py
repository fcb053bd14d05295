import numpy as np
import pytest

from dimspot.evaluation.metrics.pixel import MapTally, MaskTally, to_unit


def mask(*boxes, shape=(50, 40)):
    result = np.zeros(shape, bool)
    for x, y, w, h in boxes:
        result[y : y + h, x : x + w] = True
    return result


def tally(kind, *frames):
    result = kind()
    for frame in frames:
        result.add(*frame)
    return result


def test_iou_pd_and_fa_pool_all_frames():
    first = mask((5, 5, 3, 3), (30, 30, 2, 2)), mask((6, 5, 3, 3), (20, 40, 5, 1))
    second = mask(), mask((1, 1, 1, 2))
    assert tally(MaskTally, first, second).metrics() == pytest.approx(
        {"iou": 6 / (12 + 4 + 5 + 2), "pd": 1 / 2, "fa": 7 / 4000 * 1e6}
    )


@pytest.mark.parametrize(("dx", "dy", "pd"), [(2, 2, 1), (3, 0, 0)])
def test_a_blob_must_be_under_three_pixels_away(dx, dy, pd):
    assert tally(MaskTally, (mask((9, 9, 1, 1)), mask((9 + dx, 9 + dy, 1, 1)))).metrics()["pd"] == pd


def test_a_blob_finds_one_target_and_a_diagonal_is_one_blob():
    two = mask((9, 9, 1, 1), (11, 9, 1, 1))
    assert tally(MaskTally, (two, mask((10, 9, 1, 1), (11, 10, 1, 1)))).metrics()["pd"] == 0.5


def test_an_unmatched_blob_is_false_even_if_a_matched_one_has_its_area():
    frame = mask((5, 5, 2, 2)), mask((5, 5, 2, 2), (20, 20, 2, 2))
    assert tally(MaskTally, frame).metrics()["fa"] == 4 / 2000 * 1e6


def test_curve_f_and_mae_follow_their_definitions():
    rng = np.random.default_rng(0)
    truths = rng.random((3, 30, 20)) < 0.1
    greys = np.clip(rng.normal(70 + 90 * truths, 40), 0, 255).round()
    result = tally(MapTally, *zip(truths, greys / 255, strict=True))
    kept = [greys > level for level in range(int(greys.max()))]
    precision = np.array([truths[passed].mean() for passed in kept])
    recall = np.array([passed[truths].mean() for passed in kept])
    assert result.curve()["precision"] == pytest.approx(precision)
    assert result.curve()["recall"] == pytest.approx(recall)
    f = 1.3 * precision * recall / (0.3 * precision + recall)
    assert result.metrics() == pytest.approx({"f_max": f.max(), "mae": np.abs(greys / 255 - truths).mean()})


def test_unbounded_scores_put_the_threshold_at_one_half():
    assert to_unit(np.array([-3, 0, 5, 15, np.inf]), 5).tolist() == [0, 0, 0.5, 0.75, 1]
