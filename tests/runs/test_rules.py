import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimspot.runs.rules import Standing, judge
from dimspot.runs.settings import PromotionRule


def wins(metric, value, champion=None, **rule):
    def standing(number):
        return Standing({metric: number}, frozenset({"spot"}))

    rival = None if champion is None else (1, standing(champion))
    return judge(PromotionRule(**rule), metric, standing(value), rival)[0]


@pytest.mark.parametrize(
    ("metric", "value", "champion", "rule", "expected"),
    [
        ("iou", 0.5, 0.5, {}, False),
        ("iou", 0.3, 0.2, {"margin": 0.1}, True),
        ("iou", 0.29, 0.2, {"margin": 0.1}, False),
        ("iou", 0.1, None, {"floor": 0.1}, True),
        ("iou", 0.09, None, {"floor": 0.1}, False),
        ("iou", 0.09, 0.01, {"floor": 0.1}, False),
        ("iou", 0.1, 0.2, {"replaces": 1}, False),
        ("fa", 3, 5, {"margin": 2}, True),
        ("fa", 5, 3, {}, False),
        ("fa", 11, None, {"floor": 10}, False),
        ("fa", 9, None, {"floor": 10}, True),
    ],
)
def test_margin_floor_and_direction(metric, value, champion, rule, expected):
    assert wins(metric, value, champion, **rule) is expected


@given(st.sampled_from(["pd", "mae"]), *[st.floats(0, 1)] * 3)
def test_two_models_never_beat_each_other(metric, one, other, margin):
    assert not (wins(metric, one, other, margin=margin) and wins(metric, other, one, margin=margin))


@pytest.mark.parametrize(("replaces", "expected"), [(None, False), (2, False), (3, True)])
def test_a_champion_with_no_value_is_replaced_only_by_name(replaces, expected):
    champion = 3, Standing({}, frozenset())
    verdict = judge(PromotionRule(replaces=replaces), "pd", Standing({"pd": 1}, frozenset()), champion)
    assert verdict[0] is expected
    assert "champion's pd is not defined" in verdict[1]


def test_metric_names():
    assert PromotionRule().metric_for("boxes") == "ap50"
    assert PromotionRule().metric_for("masks") == "target_f1"
    assert PromotionRule(metric="IoU").metric_for("masks") == "iou"
