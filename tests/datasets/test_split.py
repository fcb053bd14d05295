import hashlib
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dimspot.datasets.assign import assign
from dimspot.datasets.content import Content
from dimspot.datasets.groups import SPLITS, collect_groups
from dimspot.datasets.settings import SplitSettings
from dimspot.datasets.split import adopt_splits, read_splits, update_splits
from dimspot.datasets.store import Blob, Frame
from dimspot.errors import DimspotError


def frame(name, classes="a", split=None, digest=None, group=None, **fields):
    """Each letter of `classes` is one target."""
    pixels = Blob("shard", 0, 1, [8, 8], "uint8", digest or name)
    labels = {"labelled": True, "boxes": [[0, 0, 1, 1]] * len(classes), "classes": list(classes)}
    return Frame(name, name, 0, group or name, pixels, split, **labels | fields)


def many(count, prefix="g", **fields):
    return [frame(f"{prefix}{number}", **fields) for number in range(count)]


def contents(frames):
    digests = {
        f.clip: [] if f.flat else [hashlib.sha256(f.pixels.digest.encode()).digest()[:6]] for f in frames
    }
    return {clip: Content(frozenset(own)) for clip, own in digests.items()}


def split(frames, recorded=None, seed=0, **settings):
    groups = collect_groups(frames, contents(frames))
    return assign(groups, recorded or {}, [], SplitSettings(**settings), seed, Path("splits.csv")).splits


def counts(splits, prefix=""):
    found = Counter(value for name, value in splits.items() if name.startswith(prefix))
    return tuple(found[name] for name in SPLITS)


def update(frames, path):
    update_splits(SimpleNamespace(frames=frames, contents=contents(frames)), path, SplitSettings(), 0)
    return read_splits(path)


@pytest.mark.parametrize(
    ("count", "shares"),
    [(3, (1, 1, 1)), (8, (4, 2, 2)), (12, (6, 3, 3)), (30, (24, 3, 3)), (100, (80, 10, 10))],
)
def test_groups_are_shared_8_1_1_with_enough_to_score_on_small_data(count, shares):
    assert counts(split(many(count))) == shares


def test_the_least_number_can_be_turned_off():
    assert counts(split(many(10), least=1)) == (8, 1, 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_large_set_of_copies_goes_to_train_and_counts_by_its_size(seed):
    splits = split(many(70, "same", digest="same") + many(30), seed=seed)
    assert (counts(splits, "same"), counts(splits, "g")) == ((70, 0, 0), (10, 10, 10))
    assert counts(split(many(8, "same", digest="same") + many(2), seed=seed)) == (8, 1, 1)


def test_the_seed_decides_and_the_order_does_not():
    assert split(many(50)) == split(many(50)[::-1]) != split(many(50), seed=1)


def test_growing_one_clip_at_a_time_moves_none_and_keeps_the_shares():
    recorded = {}
    for count in range(3, 51):
        grown = split(many(count), recorded)
        assert grown.items() > recorded.items()
        recorded = grown
    assert counts(recorded) == (40, 5, 5)


@settings(max_examples=150)
@given(st.lists(st.sets(st.sampled_from("abc"), min_size=1), min_size=3, max_size=7), st.integers(0, 99))
def test_every_class_reaches_every_split_whenever_any_assignment_does_that(groups, seed):
    def complete(splits):
        pairs = {(name, where) for names, where in zip(groups, splits, strict=True) for name in names}
        return len(pairs) == 3 * len(set().union(*groups))

    found = split([frame(f"g{at}", sorted(names)) for at, names in enumerate(groups)], seed=seed).values()
    assert set(found) == set(SPLITS)
    assert complete(found) == any(map(complete, product(SPLITS, repeat=len(groups))))


@pytest.mark.parametrize("seed", range(5))
def test_rare_classes_go_to_train_first(seed):
    splits = split([*many(40), *many(3, "three", classes="b"), frame("one", "c")], seed=seed)
    assert (counts(splits, "three"), splits["one"], counts(splits)) == ((1, 1, 1), "train", (36, 4, 4))


def test_unlabelled_groups_take_no_share_from_the_labelled():
    splits = split([*many(20), *many(100, "raw", classes="", labelled=False)])
    assert (counts(splits, "g"), counts(splits, "raw")) == ((14, 3, 3), (82, 9, 9))


def test_planted_targets_make_a_background_worth_scoring():
    backgrounds = many(3, classes="", labelled=False)
    planted = [frame(f"{f.clip}#1", digest="same", group=f.group, base=f.pixels) for f in backgrounds]
    assert counts(split(backgrounds + planted)) == (1, 1, 1)


@pytest.mark.parametrize(("other", "shares"), [("test", (80, 10, 0)), ("val", (80, 0, 10))])
def test_a_split_that_was_not_given_comes_out_of_train(other, shares):
    frames = many(90, split="train") + many(30, other, split=other)
    splits = split(frames)
    assert counts(splits, "g") == shares
    assert {splits[f"{other}{number}"] for number in range(30)} == {other}
    assert split(frames, splits) == splits


def test_a_whole_given_split_is_kept_and_further_clips_go_to_train():
    splits = split([frame(name, split=name) for name in SPLITS] + many(30))
    assert [splits[name] for name in SPLITS] == list(SPLITS)
    assert counts(splits, "g") == (30, 0, 0)


def test_contradictions_are_reported_together():
    frames = [*many(9), frame("moved", split="test"), *(frame(s, split=s, group="hill") for s in SPLITS[:2])]
    with pytest.raises(DimspotError, match=r"'moved' is given as test, but recorded as train.*\n.*'hill'"):
        split(frames, {"moved": "train"})


def test_groups_joined_by_identical_frames_go_together():
    chain = [
        frame(f"c{at}-{end}", digest=f"d{at + end}", group=f"c{at}") for at in range(9) for end in (0, 1)
    ]
    for seed in range(10):
        assert sorted(counts(split(chain + many(3), seed=seed), "c")) == [0, 0, 9]
    assert counts(split(many(10, digest="black", flat=True))) == (6, 2, 2)


def test_clips_with_nothing_to_hash_are_known_by_a_telling_track():
    def clip(name, scale, x):
        blob = Blob("shard", 0, 1, [100 * scale] * 2, "uint8", name)
        boxes = [[[scale * side for side in (x + n, 20, 3 + n, 4)]] for n in range(6)]
        return [replace(frame(name), index=n, pixels=blob, boxes=box) for n, box in enumerate(boxes)]

    frames = [f for n in range(6) for f in clip(f"a{n}", 1, 7 * n) + clip(f"b{n}", 2, 7 * n)]
    for seed in range(5):
        splits = split(frames, seed=seed)
        assert [splits[f"a{n}"] for n in range(6)] == [splits[f"b{n}"] for n in range(6)]


def test_a_twin_across_given_splits_is_left_out():
    frames = [*many(9, split="train"), frame("t", split="test")]
    twins = [frame("x", split="train", digest="same"), frame("y", split="test", digest="same")]
    fresh, trained = split(frames + twins), split(frames + twins, {"x": "train"})
    assert (fresh["x"], fresh["y"]) == ("unused", "test")
    assert (trained["x"], trained["y"]) == ("train", "unused")
    assert split(frames + twins, fresh) == fresh


def test_a_renamed_group_stays_where_it_was():
    frames = [*many(9), frame("007"), frame("a", group="hill"), frame("b", group="hill")]
    splits = split(frames, {"7": "val", "a": "test", "b": "train"})
    assert (splits["007"], splits["hill"]) == ("val", "train")


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (many(2) + many(9, "empty", classes=""), "groups with targets: 2.*Add labelled clips"),
        (many(9, digest="same"), "groups with targets: 1.*share a frame"),
        (many(9, classes="", labelled=False), "groups with targets: 0.*plant targets"),
    ],
)
def test_too_few_groups_is_an_error_and_records_nothing(tmp_path, frames, message):
    with pytest.raises(DimspotError, match=message):
        update(frames, tmp_path / "s.csv")
    assert not (tmp_path / "s.csv").exists()


def test_names_survive_the_file_and_stay_text(tmp_path):
    names = ["=1+1", 'a "b", c', "größe;1", "'x", "group"]
    assert list(update([frame(name) for name in names], path := tmp_path / "s.csv")) == names
    assert "\n'=1+1," in path.read_text()


def test_a_file_saved_by_a_spreadsheet_is_appended_to_in_its_own_form(tmp_path):
    text = "My splits\nNote;Split;Group\nfoggy;TEST;g0\n;;\n;Validation;g1\n;val;gone"
    (path := tmp_path / "s.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert update(many(3), path) == {"g0": "test", "g1": "val", "gone": "val", "g2": "train"}
    assert path.read_text() == text + "\n;train;g2\n"


def test_a_row_that_moves_keeps_its_other_cells_and_the_rest_of_the_file(tmp_path):
    text = 'My splits\nNote;Split;Group\n"fog;\nrain";val;Hill\nx; train;a\n;val;g0\n;test;g1\n'
    (path := tmp_path / "s.csv").write_text(text)
    update([*many(2), frame("a", group="Hill"), frame("b", group="Hill")], path)
    assert path.read_text() == text.replace("val;Hill", "train;Hill")


def test_an_old_file_is_matched_in_any_letter_case_and_from_any_subfolder():
    frames = [*many(9), frame("a", group="Harbour"), frame("b", group="pier"), frame("2024/May/c.mp4")]
    splits = split(frames, {"Harbour": "val", "harbour": "train", "PIER": "test", "c.mp4": "val"})
    assert [splits[name] for name in ("Harbour", "pier", "2024/May/c.mp4")] == ["train", "test", "val"]


def test_a_damaged_history_is_named_by_line(tmp_path):
    update(many(3), path := tmp_path / "s.csv")
    with (tmp_path / "s.content.jsonl").open("a") as file:
        file.write("<<<<<<< HEAD\n")
    with pytest.raises(DimspotError, match=r"s\.content\.jsonl, line 4: cannot be read"):
        update(many(3), path)


def test_adopted_groups_bring_their_history(tmp_path):
    theirs = update(many(30), tmp_path / "theirs.csv")
    adopt_splits(tmp_path / "theirs.csv", tmp_path / "ours.csv")
    ours = update([frame(f"new{at}", digest=f"g{at}") for at in range(30)], tmp_path / "ours.csv")
    assert [ours[f"new{at}"] for at in range(30)] == list(theirs.values())


def test_unused_footage_stays_unused_under_another_name(tmp_path):
    (path := tmp_path / "s.csv").write_text("group,split\nblurred,unused\n")
    update([*many(3), frame("blurred")], path)
    assert update([*many(3), frame("renamed", digest="blurred")], path)["renamed"] == "unused"


def test_faults_in_the_file_are_named_by_line(tmp_path):
    (path := tmp_path / "s.csv").write_text("group,split\na,trian\nb,val\nb,test\n")
    with pytest.raises(DimspotError, match=r"line 2.*Did you mean 'train'.*\n.*line 4: 'b' is in both"):
        read_splits(path)
