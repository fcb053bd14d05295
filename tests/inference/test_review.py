import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dimspot
from dimspot import DimspotError, detect_files
from dimspot.detectors.catalog import SHIPPED
from dimspot.inference.footage import Source
from dimspot.inference.review.matching import Matches
from dimspot.inference.review.reading import gathered
from dimspot.inference.review.review import Review
from dimspot.inference.review.store import Verdict, transaction
from dimspot.io.files import file_hash, write_json, write_text
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter

MAST = (50, 40)


def night(frames=12):
    """A bird that flies along the top, and a mast."""
    return [[(5 + 2 * at, 10), MAST] for at in range(frames)]


@pytest.fixture
def detect(bright):
    def run(sources="night.mkv", detector=bright, **options):
        detect_files(sources, detector, "out", progress=False, threads=1, **options)
        return Review("out")

    return run


@pytest.fixture
def judged(footage, detect):
    """The bird is confirmed and the mast is rejected."""
    footage("night.mkv", *night())
    review = detect()
    review.confirm([at(review, 10)], "bird")
    review.reject([at(review, 40)])
    return review


def at(review, y):
    (event,) = (event for event in review.events if abs(event.boxes.centres[0, 1] - y) < 1)
    return event


def said(review):
    """By the row in which each detected event lies, its verdict's class, or else what became of it."""
    verdicts = {round(event.boxes.centres[0, 1]): review.verdict(event) for event in review.events}
    return {y: verdict and (verdict.class_name or verdict.kind) for y, verdict in verdicts.items()}


def boxes(review, kind, source=0):
    """The frame, x, y, w and h of each box of a source's verdicts of one kind."""
    standing = review.matches(review.sources[source]).standing
    return [tuple(row) for each in standing if each.kind == kind for row in each.boxes.table.tolist()]


def test_verdicts_hold_each_kind_of_box_after_a_restart(footage, detect):
    footage("night.mkv", *([*points, (30, 25)] for points in night()))
    review = detect()
    review.confirm([at(review, 10)], " Big  bird ")
    review.reject([at(review, 40)])
    review.add(review.sources[0], {3: (20, 30, 2, 2), 4: (21, 30, 2, 2)}, "big Bird")
    later = Review("out")
    matches = later.matches(*later.sources)
    assert later.sources[0].clip.files == (Path("night.mkv").resolve(),)
    assert boxes(later, "confirmed") == [(n, 4 + 2 * n, 9, 3, 3) for n in range(12)]
    assert boxes(later, "rejected") == [(n, 49, 39, 3, 3) for n in range(12)]
    assert matches.found.boxes[matches.unjudged].table.tolist() == [[n, 29, 24, 3, 3] for n in range(12)]
    assert boxes(later, "added") == [(3, 20, 30, 2, 2), (4, 21, 30, 2, 2)]
    assert [each.class_name for each in matches.standing] == ["Big bird", None, "Big bird"]
    assert list(review.queue()) == [[at(review, 25)]]


def test_the_latest_verdict_stands_and_undo_brings_back_the_one_before(judged):
    judged.reject([at(judged, 10)])
    assert not boxes(judged, "confirmed")
    Review("out").undo()
    judged.refresh()
    assert said(judged) == {10: "bird", 40: "rejected"}
    assert [judged.undo(), judged.undo(), judged.undo()] == [2, 1, None]
    assert said(Review("out")) == {10: None, 40: None}


def test_the_model_is_recorded_with_a_copy_of_its_file(footage, detect):
    footage("a.png")
    shutil.copy(SHIPPED["spotter-infrared"], "mine.onnx")
    model = detect("a.png", dimspot.load("mine.onnx", min_score=0.25)).model
    assert (model.model, model.settings) == (str(Path("mine.onnx").absolute()), {"min_score": 0.25})
    assert Path("out", model.copy).read_bytes() == Path("mine.onnx").read_bytes()
    later = detect("a.png", dimspot.load("cfar", pfa=1e-6)).model
    assert (later.model, later.copy, later.classes) == ("cfar", None, ["target"])
    assert not Path("out", model.copy).exists()


def test_verdicts_follow_their_objects_when_track_ids_change(footage, detect, bright):
    frames = np.full((12, 48, 64), 20, np.uint8)
    frames[:, 2:5, 2:5], frames[1:, 9:12, 20:23], frames[1:, 39:42, 49:52] = 55, 220, 220
    frames[1:, 38, 49:52] = 55  # A lower threshold also makes this box larger.
    with VideoWriter(Path("night.mkv"), 25, lossless=True) as video:
        for frame in frames:
            video.write(frame)
    review = detect()
    review.confirm([at(review, 10)], "=bird")
    review.reject([at(review, 40)])
    bright.min_score = 30.0
    later = detect()
    assert at(later, 10).row["track"] != at(review, 10).row["track"]
    assert said(later) == {3: None, 10: "=bird", 40: "rejected"}
    assert Path("out/review/verdicts.csv").read_text().splitlines()[1:] == [
        "night.mkv,2,confirmed,'=bird,target,1,11,20,9,3,3",
        "night.mkv,3,rejected,,target,1,11,49,38,3,4",
    ]
    assert b'{"events/night/2.jpg":"=bird","events/night/3.jpg":null}' in Path("out/index.html").read_bytes()


def test_verdicts_outlive_runs_that_do_not_find_their_objects(judged, footage, detect, bright):
    footage("other.mkv", *night(14))
    assert said(detect(["other.mkv"], fresh=True)) == {10: None, 40: None}
    assert [len(boxes(Review("out"), "confirmed", source)) for source in (0, 1)] == [0, 12]
    assert said(detect(ignore=["0,0,64,20"])) == {40: "rejected"}
    assert len(boxes(Review("out"), "confirmed")) == 12
    assert said(detect(fresh=True)) == {10: "bird", 40: "rejected"}


def test_other_footage_under_the_same_name_gets_no_verdict(judged, footage, detect):
    footage("night.mkv", *night(), level=21)
    assert Review("out").sources[0].clip is None
    later = detect()
    assert said(later) == {10: None, 40: None}
    assert [
        (each.clip is None, len(boxes(later, "rejected", n))) for n, each in enumerate(later.sources)
    ] == [
        (False, 0),
        (True, 12),
    ]


def test_a_copied_project_finds_its_footage_and_a_renamed_video_keeps_its_verdicts(
    judged, detect, monkeypatch
):
    shutil.copytree("out", "there/out")
    shutil.copy("night.mkv", "there")
    Path("night.mkv").unlink()
    monkeypatch.chdir("there")
    assert Review("out").sources[0].clip.files == (Path("night.mkv").resolve(),)
    Path("disk").mkdir()
    Path("night.mkv").rename("disk/night.mkv")
    assert (Review("out").sources[0].clip, said(Review("out"))[10]) == (None, "bird")
    assert Review("out", footage="disk").sources[0].clip
    Path("disk/night.mkv").rename("monday.mkv")
    later = detect("monday.mkv", fresh=True)
    assert (said(later), len(later.sources)) == ({10: "bird", 40: "rejected"}, 1)


def test_a_sequence_keeps_its_verdicts_as_it_grows_but_not_once_its_frames_shift(footage, detect):
    for number, points in enumerate(night(9)[:7], 1):
        footage(f"run/{number}.png", points)
    review = detect("run", sequence=True)
    review.reject([at(review, 40)])
    footage("run/8.png", night(9)[7])
    grown = detect("run", sequence=True)
    assert (said(grown)[40], [box[0] for box in boxes(grown, "rejected")]) == ("rejected", list(range(7)))
    footage("run/0.png", [(3, 10), MAST])
    shifted = detect("run", sequence=True)
    assert said(shifted)[40] is None
    assert shifted.sources[1].clip.files[0].name == "1.png"


def test_stills_of_one_size_and_time_are_told_apart(footage, detect):
    for name, y in (("a/1.bmp", 10), ("b/1.bmp", 11)):
        footage(name, [(10, y), MAST])
        os.utime(name, (0, 0))
    review = detect("a")
    review.reject(review.events)
    assert not any(said(detect("b", fresh=True)).values())


def found(*tracks):
    """Each track is a range of frames, and the x and the side of its box."""
    rows = [
        {
            "frame": n,
            "x": x - side / 2,
            "y": 50 - side / 2,
            "w": side,
            "h": side,
            "score": 1,
            "class": "a",
            "track": track,
        }
        for track, (frames, x, side) in enumerate(tracks, 1)
        for n in frames
    ]
    return gathered(Source("", "live", None, (), "", 99), rows, None)


@pytest.mark.parametrize(
    ("later", "judged"),
    [
        ([(range(10), 54, 24)], [True]),
        ([(range(4), 50, 3), (range(5, 12), 50, 3)], [True, True]),
        ([(range(10), 52, 3), (range(10), 50, 3)], [False, True]),
        ([(range(10), 55, 3)], [False]),
        ([(range(10), 50, 40)], [False]),
        ([(range(10, 20), 50, 3)], [False]),
        ([(range(40), 50, 3)], [False]),
    ],
    ids=["looser box", "split", "neighbour", "elsewhere", "cloud", "later", "much longer"],
)
def test_a_verdict_lands_only_on_the_same_place_time_and_size(later, judged):
    matches = Matches(found(*later))
    matches.update([Verdict("rejected", None, "a", found((range(10), 50, 3)).boxes, id=1)], ())
    assert [event in matches.verdicts for event in matches.found.events] == judged
    assert [each.boxes.frames.tolist() for each in matches.standing] == [list(range(10))]


def test_a_track_that_joins_two_verdicts_is_asked_again_and_close_neighbours_keep_their_own():
    matches = Matches(found((range(10), 50, 3), (range(10), 52, 3)))
    one, other = matches.found.events
    for key, verdict in enumerate(
        [
            Verdict("confirmed", "a", "a", one.boxes[:6]),
            Verdict("rejected", None, "a", one.boxes[6:]),
            Verdict("confirmed", "b", "a", other.boxes),
        ]
    ):
        matches.update([replace(*matches.with_replaced([verdict]), id=key)], ())
    assert (one in matches.verdicts, matches.verdicts[other].class_name) == (False, "b")
    assert [len(each.boxes) for each in matches.standing] == [6, 4, 10]


def test_an_added_target_can_be_renamed_and_is_no_negative_once_removed(judged):
    def added():
        return [event for event in judged.verdicts() if event.added]

    judged.add(judged.sources[0], {3: (20, 30, 2, 2)}, "bird")
    judged.confirm(added(), "bat")
    assert [judged.verdict(event).class_name for event in added()] == ["bat"]
    judged.reject(added())
    later = Review("out")
    assert (boxes(later, "added"), len(boxes(later, "rejected"))) == ([], 12)
    with pytest.raises(DimspotError, match="only the frames 0 to 11"):
        judged.add(judged.sources[0], {12: (20, 30, 2, 2)}, "bird")


def test_doubtful_events_come_first_and_only_look_alikes_share_a_group(footage, detect):
    for number in range(6):
        frame = np.full((48, 64), 140, np.uint8)
        frame[9:12, 4 + 9 * number : 7 + 9 * number] = 200 + number
        if number < 4:
            frame[39:42, 49:52] = 250 - number
        elif number == 4:
            frame[39:42, 49:52], frame[35:46, 53:56] = 240, 9  # The same place, beside something dark.
        write_image(Path(f"stills/{number}.png"), frame)
    groups = [[event.score for event in group] for group in detect("stills").queue()]
    assert groups == [[60], [61], [62], [63], [64], [65], [100], [107, 108, 109, 110]]


def test_two_reviews_of_one_folder_lose_nothing(footage, detect):
    footage("a.png", [(4 + 7 * n, 10) for n in range(8)])
    detect("a.png")

    def judge(half):
        review = Review("out")
        for event in review.events[half::2]:
            review.confirm([event], f"class {half}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(judge, (0, 1)))
    review = Review("out")
    assert [review.verdict(event).class_name for event in review.events] == ["class 0", "class 1"] * 4


def test_a_review_opens_while_another_saves_the_first_verdict(footage, detect):
    footage("a.png", [(10, 10)])
    detect("a.png")
    with transaction(Path("out"), write=True) as log:
        log.add_step(None)
        assert said(Review("out")) == {10: None}


def test_reading_leaves_alone_the_empty_file_of_a_first_verdict_that_failed(footage, detect):
    footage("a.png", [(10, 10)])
    review = detect("a.png")
    with pytest.raises(KeyboardInterrupt), transaction(Path("out"), write=True):
        raise KeyboardInterrupt
    review.refresh()
    assert Path("out/review/verdicts.db").stat().st_size == 0
    review.reject(review.events)
    assert said(Review("out")) == {10: "rejected"}


def test_a_kill_in_the_middle_of_a_step_leaves_the_earlier_verdicts(judged):
    with closing(sqlite3.connect("out/review/verdicts.db")) as db:
        db.execute("PRAGMA cache_size = 1")  # So that the half-written step reaches the file.
        db.executemany("INSERT INTO verdicts (boxes) VALUES (?)", [["x" * 9999]] * 50)
        shutil.copytree("out", "killed")
    assert Path("killed/review/verdicts.db").stat().st_size > 99_999
    assert said(Review("killed")) == {10: "bird", 40: "rejected"}


def test_what_cannot_be_reviewed_is_named_and_left_alone(judged, detect):
    with pytest.raises(DimspotError, match="nowhere holds no results"):
        Review("nowhere")
    with closing(sqlite3.connect(file := Path("out/review/verdicts.db"))) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(DimspotError, match="format 2, from a newer dimspot"):
        judged.reject(judged.events)
    file.write_bytes(b"not a database" * 99)
    with pytest.raises(DimspotError, match=r"verdicts\.db is damaged"):
        detect(fresh=True)
    assert file.read_bytes() == b"not a database" * 99


def test_a_folder_of_the_first_release_opens_and_its_verdicts_outlive_it(footage, detect):
    footage("night.mkv", *night())
    footage("still.png", [(30, 25)])
    footage("empty.png", [])
    for number in range(3):
        footage(f"run/{number}.png", [(20 + number, 33)])
    rows = [f"night.mkv,{n},49,39,3,3,50,40,200,target,2" for n in range(12)]
    rows += [f"run/{n}.png,{n},{19 + n},32,3,3,{20 + n},33,200,target,1" for n in range(3)]
    rows += ["still.png,0,29,24,3,3,30,25,200,target,"]
    write_text(
        table := Path("out/detections.csv"),
        "\n".join(["source,frame,x,y,w,h,cx,cy,score,class,track", *rows]),
    )
    names = ["night.mkv", "run/0.png", "run/1.png", "run/2.png", "still.png", "empty.png"]
    marker = {"format": 1, "files": {table.name: file_hash(table)}, "sources": dict.fromkeys(names, "x")}
    write_json(Path("out/.dimspot-detect.json"), marker)
    review = Review("out")
    assert {each.name: each.clip.kind for each in review.sources} == {
        "night.mkv": "video",
        "run": "sequence",
        "still.png": "still",
        "empty.png": "still",
    }
    review.reject(review.events)
    rejected = dict.fromkeys((25, 33, 40), "rejected")
    Path("night.mkv").rename("hidden")
    assert said(Review("out")) == rejected
    Path("hidden").rename("night.mkv")
    assert said(detect(["night.mkv", "run", "still.png"], sequence=True)) == rejected | {10: None}


def test_an_edited_table_of_verdicts_is_set_aside(judged):
    judged.export()
    judged.undo()
    judged.export()
    Path("out/review/verdicts.csv").write_text("my notes")
    judged.export()
    edited, table = (file.read_text() for file in sorted(Path("out/review").glob("*.csv"), key=str))
    assert (edited, table.count("night.mkv")) == ("my notes", 1)
