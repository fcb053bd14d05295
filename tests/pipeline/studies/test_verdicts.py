"""The bootstrap and the verdicts, against known truth."""

import math
from functools import partial

import numpy as np
import pytest

from dimspot import Detections, DimspotError
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.scorer import Scorer
from dimspot.pipeline.studies.papers.resampling import RESAMPLED, draw_counts, interval, pooling, resample
from dimspot.pipeline.studies.papers.settings import Claim
from dimspot.pipeline.studies.papers.verdicts import Scored, compare, deciding, late_growth


def frame(rng):
    """What `Scorer.add` takes: two targets, and a map that finds them more or less."""
    truth = Detections.from_boxes([[rng.integers(2, 12), 5, 3, 3], [25, rng.integers(10, 25), 4, 2]])
    mask = truth.to_mask((32, 32))
    scores = (0.55 * rng.random((32, 32)) ** 8 + rng.uniform(0.2, 0.9) * mask).clip(0, 1).astype(np.float32)
    prediction = Prediction(Detections.from_mask(scores >= 0.5, scores), scores, scores, scores >= 0.5)
    return truth, mask, prediction, rng.normal(0, 1, (32, 32)) + 4 * mask


def scorer(frames=(), classes=None):
    result = Scorer(0.5, probabilities=True, classes=classes)
    for each in frames:
        result.add(*each)
    return result


def test_a_resample_scores_what_its_frames_would():
    rng = np.random.default_rng(0)
    groups = [[frame(rng) for _ in range(size)] for size in (1, 3, 2, 1)]
    scorers, counts = [scorer(group) for group in groups], draw_counts(4, seed=0)[:6]
    draws = resample(scorer(), scorers, counts, RESAMPLED)
    assert draws.keys() == set(RESAMPLED)
    assert len(set(draws["iou"])) > 3
    for number, row in enumerate(counts):
        expected = scorer(each for group, count in zip(groups, row, strict=True) for each in group * count)
        metrics = expected.result().metrics
        assert pooling(scorer(), scorers)(row).result().metrics == pytest.approx(metrics)
        assert {key: draws[key][number] for key in draws} == pytest.approx(
            {key: metrics[key] for key in draws}
        )


def test_a_resample_of_boxes_with_classes_and_crowds_scores_as_pycocotools_would():
    rng = np.random.default_rng(0)

    def boxes(count):
        places = np.hstack([rng.integers(0, 4, (count, 2)), rng.integers(5, 8, (count, 2))])
        return Detections.from_boxes(places, rng.choice(["a", "b"], count), rng.random(count))

    frames = [(boxes(count), None, Prediction(boxes(9)), None, boxes(1)) for count in (0, 1, 3, 6)]
    named, counts = partial(scorer, classes={"a": "a", "b": "b"}), draw_counts(4, seed=0)[:8]
    draws = resample(named(), [named([each]) for each in frames], counts, ["ap", "ap50"])
    for number, row in enumerate(counts):
        metrics = named(frames[at] for at in np.repeat(range(4), row)).result().metrics
        assert [draws[key][number] for key in draws] == pytest.approx([metrics["ap"], metrics["ap50"]])


@pytest.mark.parametrize("groups", [8, 50])
def test_intervals_hold_the_true_mean_19_times_in_20(groups):
    samples = np.random.default_rng(1).normal(3, 1, (600, groups))
    means = samples @ draw_counts(groups, seed=0)[1:].T / groups
    covered = [low < 3 < high for low, high in (interval(row, groups) for row in means)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def scored(shift, groups=40, growth=0.0, own=0.002, metric="iou"):
    """Groups differ far more than the models do, so only a paired interval can tell the models apart."""
    values = np.random.default_rng(0).uniform(0.2, 0.8, groups) + shift
    values += own * np.resize([1, -1], groups) * np.sign(shift)
    draws = draw_counts(groups, seed=0) @ values / groups
    return Scored({metric: draws}, [str(number) for number in range(groups)], groups, growth)


def judge(ours, theirs, again=None, by=0.0, metric="iou"):
    scores = {("t", "a"): ours, ("t", "b"): theirs} | ({("t", "a2"): again} if again else {})
    claim = Claim(model="a", rivals=["b"], tests=["t"], metrics=[metric], by=by)
    (comparison,) = compare("title", claim, scores, {"a": "a2"})
    return comparison


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "verdict"),
    [
        (scored(0.02), scored(0), {}, "holds"),
        (scored(-0.02), scored(0), {}, "does not hold"),
        (scored(0.02), scored(0), {"by": 0.03}, "does not hold"),
        (scored(-0.02), scored(0), {"by": -0.03}, "holds"),
        (scored(0.02, own=0.2), scored(0), {}, "too few groups to tell"),
        (scored(0.02, groups=4), scored(0, groups=4), {}, "too few groups to tell"),
        (scored(0.02), scored(0, growth=0.1), {}, "too short to tell"),
        (scored(-0.02, growth=0.1), scored(0), {}, "too short to tell"),
        (scored(0.02, growth=0.1), scored(0, growth=0.01), {}, "holds"),
        (scored(0.02), scored(0), {"again": scored(0.05)}, "too few seeds to tell"),
        (scored(0.02), scored(0), {"again": scored(0.025)}, "holds"),
        (scored(0.02, metric="mae"), scored(0, metric="mae"), {"metric": "mae"}, "does not hold"),
    ],
)
def test_verdicts(ours, theirs, options, verdict):
    assert judge(ours, theirs, **options).verdict == verdict


def test_the_worst_comparison_decides():
    good, unclear, bad = (
        judge(ours, scored(0)) for ours in (scored(0.1), scored(0.02, own=0.2), scored(-0.1))
    )
    assert (deciding([good, unclear]), deciding([good, bad, unclear])) == (unclear, bad)


@pytest.mark.parametrize(
    ("ours", "theirs", "lead"), [(300, 3, 2), (math.inf, 3, math.inf), (math.inf, math.inf, 0)]
)
def test_gains_are_compared_as_ratios(ours, theirs, lead):
    pair = (Scored({"scrg": np.full(50, value)}, list("abcdef"), 6, 0) for value in (ours, theirs))
    comparison = judge(*pair, metric="scrg")
    assert (comparison.low, comparison.high) == pytest.approx((lead, lead))
    assert (comparison.verdict == "holds") == (lead > 0)


def test_other_groups_cannot_be_paired():
    with pytest.raises(DimspotError, match="same groups"):
        judge(scored(0), scored(0, groups=30))


def test_growth_is_that_of_the_second_half():
    assert late_growth({"val_iou": [0.5, 0.4, 0.6, 0.55]}) == pytest.approx(0.2)
    assert late_growth({"val_ap50": [0.5]}) == math.inf
    assert late_growth({"epoch": []}) == 0
