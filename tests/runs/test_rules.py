import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimspot.runs.rules import Standing, judge, judge_start, rank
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
        ("iou", 0, None, {}, False),
        ("fa", 0, None, {}, True),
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
    won, reason = judge(PromotionRule(replaces=replaces), "pd", Standing({"pd": 1}, frozenset()), champion)
    assert won is expected
    assert "champion's pd is not defined" in reason


def test_metric_names():
    assert PromotionRule().metric_for("boxes") == "ap50"
    assert PromotionRule().metric_for("masks") == "target_f1"
    assert PromotionRule(metric="IoU").metric_for("masks") == "iou"


SATURATED = Standing({"target_f1": 1, "ap_centre": 1, "ap50": 0.48, "iou": 0.6})


@pytest.mark.parametrize(
    ("changes", "margin", "expected", "words"),
    [
        ({"ap50": 0.78}, 0.002, True, "target_f1 of 1 ties, and its ap50 of 0.78 beats version 1's 0.48."),
        ({"ap50": 0.4, "iou": 0.9}, 0, False, "ties, and its ap50 of 0.4 loses to version 1's 0.48."),
        ({"ap50": 0.481, "iou": 0.7}, 0.002, True, "its iou of 0.7 beats"),
        ({"ap50": 0.481}, 0.002, False, "target_f1 of 1 does not beat version 1's 1."),
        ({"target_f1": 0.9, "ap50": 0.99}, 0, False, "target_f1 of 0.9 loses to"),
    ],
)
def test_finer_measures_break_a_tie(changes, margin, expected, words):
    challenger = Standing({**SATURATED.metrics, **changes})
    won, reason = judge(PromotionRule(margin=margin), "target_f1", challenger, (1, SATURATED))
    assert won is expected
    assert words in reason


def test_a_champion_within_the_margin_of_perfect_can_still_be_beaten():
    champion = Standing({"ap_centre": 0.999, "ap50": 0.48})
    challenger = Standing({"ap_centre": 1, "ap50": 0.78})
    assert judge(PromotionRule(margin=0.002), "ap_centre", challenger, (1, champion))[0]


@given(st.lists(st.sampled_from([0.5, 0.999, 1]), min_size=6, max_size=6), st.sampled_from([0, 0.002]))
def test_two_models_never_beat_each_other_in_a_tie(values, margin):
    one, other = (
        Standing(dict(zip(("pd", "ap50", "iou"), part, strict=True))) for part in (values[:3], values[3:])
    )
    rule = PromotionRule(margin=margin)
    assert not (judge(rule, "pd", one, (1, other))[0] and judge(rule, "pd", other, (1, one))[0])


def test_a_model_that_finds_nothing_does_not_win_by_having_no_false_alarms():
    blind, useful = Standing({"fa": 0, "target_recall": 0}), Standing({"fa": 9, "target_recall": 0.8})
    for champion in (None, (1, useful)):
        assert judge(PromotionRule(), "fa", blind, champion) == (
            False,
            "It finds no target in the validation split.",
        )
    assert rank("fa", {"blind": blind, "useful": useful}) == ["useful", "blind"]


@pytest.mark.parametrize(("tuned", "refused"), [(0.4, True), (0.5, False), (0.6, False)])
def test_a_tuned_model_need_only_not_lose_to_its_start(tuned, refused):
    assert judge_start("iou", Standing({"iou": tuned}), Standing({"iou": 0.5}))[0] is not refused


@pytest.mark.parametrize(("tuned", "wins"), [({"iou": 0.5}, False), ({"iou": 0.6}, True), ({}, False)])
def test_a_model_from_a_review_must_beat_its_start(tuned, wins):
    assert judge_start("iou", Standing(tuned), Standing({"iou": 0.5}), must_win=True)[0] is wins
