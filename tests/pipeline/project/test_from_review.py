"""From a reviewed folder to a project, its data set and its splits."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import dimspot
from dimspot import DimspotError, detect_files
from dimspot.cli import app
from dimspot.datasets.outside import files_outside
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.split import read_splits
from dimspot.datasets.subset import open_subsets
from dimspot.detections import Detections
from dimspot.detector import Detector, Prediction
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.runtime import read_info
from dimspot.evaluation.score import evaluate
from dimspot.inference.review.review import Review
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.labels.frames import Judgement
from dimspot.io.model_info import UNTRAINED, ModelInfo
from dimspot.io.video import VideoWriter
from dimspot.pipeline.candidates import Candidate
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import create
from dimspot.pipeline.reviewed import read_dataset
from dimspot.pipeline.stages.promote import _against_start
from dimspot.pixels import grey
from dimspot.training.data import TrainingData, unlabelled
from dimspot.training.patches import Patches
from dimspot.training.retention import with_silence_as_background
from dimspot.training.settings import ModelSettings

FRAMES, SHAPE = 48, (128, 192)
FLYER, STRAY, LAMP, FAR = 20, 40, 100, 70
"""The rows of a target, of one beside it that nobody judges, of a lamp, and of one too dim to be found."""


def film(path, seed=0, lamp=150):
    """One fixed camera's view."""
    path, rng = Path(path), np.random.default_rng(seed)
    view = 40 + 60 * cv2.GaussianBlur(np.random.default_rng(99).normal(size=SHAPE), (0, 0), 6)
    path.parent.mkdir(exist_ok=True, parents=True)
    with VideoWriter(path, 25, lossless=True) as video:
        for at in range(FRAMES):
            frame, x = view + rng.normal(0, 1, SHAPE), 10 + 5 * seed + at
            for column, row, gain in ((x, FLYER, 150), (x, STRAY, 150), (30, LAMP, lamp), (190 - x, FAR, 30)):
                frame[row - 1 : row + 2, column - 1 : column + 2] += gain
            video.write(frame.clip(0, 255).astype(np.uint8))
    return path


class Spots(Detector):
    """Finds what is bright, and claims to be a shipped model."""

    name, identity, min_score, probabilities = "spots", "spots", 0.6, True
    classes = ("bird", "drone")

    def __init__(self):
        self.loaded_from = {"model": "spotter-thermal-video"}

    def _predict(self, window, missing):
        return Prediction(Detections.from_mask(grey(window[0]) > 130, name="bird"))


def detect(clip, out="found", detector=None, **options):
    detect_files(clip, detector or Spots(), out, progress=False, threads=1, **options)
    return Review(out)


def in_row(review, row):
    return [event for event in review.events if abs(event.boxes.centres[0, 1] - row) < 2]


def stages(*names):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("project")
        for name in names or ("extract", "inject", "split"):
            app([name], standalone_mode=False)


def init(data="found", labels=None):
    create(Path("project"), "default", Path(data), labels)
    return load_params(Path("project/params.yaml"))


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def review():
    review = detect(film("clips/cam.mkv"))
    review.confirm(in_row(review, FLYER), "Kite")
    review.reject(in_row(review, LAMP))
    return review


def test_one_clip_gives_three_splits_of_verdicts_and_nothing_else(review, monkeypatch):
    params = init()
    tuned = params.models["spotter"]
    assert (tuned.start_from, tuned.retain) == ("spotter-thermal-video", True)
    assert list(params.models) == ["spotter", "spotter-thermal-video"]
    stages()
    monkeypatch.chdir("project")
    splits = open_subsets("found")
    for subset in splits.values():
        assert subset.dataset.classes == ("bird", "drone", "Kite")
        for sample in subset.samples():
            x, unknown = 10 + sample.frame.index, unlabelled(sample)
            assert sample.truth.centres.tolist() == [[x, FLYER]]
            assert sample.truth.classes.tolist() == ["Kite"]
            assert sample.frame.negatives.centres.tolist() == [[30, LAMP]]
            assert unknown[[FLYER, LAMP, STRAY, FAR], [x, 30, x, 190 - x]].tolist() == [0, 0, 1, 1]
        # The lamp is a false alarm in every frame, and the unjudged target is none.
        scores = evaluate(Spots(), subset, "", ignore_classes=True).metrics
        assert (scores["target_recall"], scores["false_alarms_per_frame"]) == (1, 1)
    trained = np.array([frame.index for frame in splits["train"].frames])
    assert min(np.abs(trained - frame.index).min() for frame in splits["val"].frames) > 2


class Blind(Spots):
    def _predict(self, window, missing):
        return Prediction(Detections.empty())


@pytest.mark.parametrize(("start", "trusted"), [(Spots(), True), (Blind(), False)])
def test_a_starts_silence_is_background_but_for_what_it_may_overlook(review, monkeypatch, start, trusted):
    init()
    stages()
    monkeypatch.chdir("project")
    for sample in with_silence_as_background(open_subsets("found")["val"], start).samples():
        unknown = unlabelled(sample)
        assert unknown[STRAY, 10 + sample.frame.index]
        assert not unknown[LAMP, 30]
        assert not unknown[120, 180]
        assert unknown[FAR, 180 - sample.frame.index] != trusted


def test_a_model_of_one_stage_is_tuned_on_patches_of_its_own_size():
    detector = Spots()
    detector.loaded_from = {"model": "spotter-infrared"}
    review = detect(film("clips/cam.mkv"), detector=detector)
    review.confirm(in_row(review, FLYER))
    tuned = init().models["spotter"].resolved()
    assert tuned.starting_from(read_info(SHIPPED["spotter-infrared"])).crop == 256


def test_training_dwells_on_what_was_rejected(monkeypatch):
    review = detect(film("clips/cam.mkv", lamp=110))
    review.reject(in_row(review, LAMP))
    params = init()
    assert params.inject["found"].kind == "flyers"
    stages()
    monkeypatch.chdir("project")
    splits = open_subsets("found")
    assert all(any(frame.boxes for frame in subset.frames) for subset in splits.values())
    train = splits["train"]
    train.frames[:] = [frame for frame in train.frames if not frame.planted]
    options = {"classes": ["bird", "drone"], "shape": (32, 32), "seed": 0, "room": 1 << 24, "upright": True}
    patches = Patches(train, inputs=Inputs(), **options)
    # All else is blank, so only the lamp can stand out this far.
    assert np.mean([patches[number][0].max() > 2.5 for number in range(60)]) > 0.75


def test_later_verdicts_and_nights_join_and_move_nothing(review, capsys):
    init()
    stages()
    first = read_splits(Path("project") / layout.splits("found"))
    review.add(review.sources[0], {at: (179 - at, FAR - 1, 3, 3) for at in range(FRAMES)}, "drone")
    with pytest.MonkeyPatch.context() as patch:  # The recorder gives its files the same names every night.
        Path("second").mkdir()
        patch.chdir("second")
        later = detect(film("clips/cam.mkv", seed=3))
        later.confirm(in_row(later, STRAY), "KITE")
    Path("project/params.yaml").write_text("# Mine.\n" + Path("project/params.yaml").read_text())
    for _ in range(2):
        settings = init("second/found").datasets["found"]
        assert settings.reviews == [Path("second/found").resolve()]
    assert Path("project/params.yaml").read_text().startswith("# Mine.")
    assert Path("second/found/review/verdicts.db").resolve() in files_outside(settings)
    stages()
    assert (
        "2 videos; review labels of bird, drone, Kite; events: 2 renamed, 1 added" in capsys.readouterr().err
    )
    splits = read_splits(Path("project") / layout.splits("found"))
    assert splits.items() > first.items()


def test_a_later_folder_overrules_an_earlier_one_on_the_same_footage(review):
    init()
    again = detect("clips/cam.mkv", "again")
    again.confirm(in_row(again, LAMP), "drone")
    (clip,) = read_dataset(init("again").datasets["found"]).clips
    for label in clip.labels.values():
        assert sorted(target.name for target in label.targets) == ["Kite", "drone"]
        assert not label.judgement.negatives


def as_sequence(count):
    Path("frames").mkdir(exist_ok=True)
    for number, frame in dimspot.read_video("clips/cam.mkv", range(count).__contains__):
        if not (file := Path(f"frames/{number:02}.png")).exists():
            cv2.imwrite(str(file), frame)
    return "frames"


@pytest.mark.parametrize("counts", [(36, FRAMES), (FRAMES, 36)])
def test_a_sequence_that_grew_between_two_folders_is_one_clip(counts):
    film("clips/cam.mkv")
    for count in sorted(counts):
        detect(as_sequence(count), f"of{count}", sequence=True)
    earlier, later = (Review(f"of{count}") for count in counts)
    earlier.reject(in_row(earlier, LAMP))
    later.confirm(in_row(later, LAMP), "drone")
    (clip,) = read_dataset(DatasetSettings(source=earlier.folder, reviews=[later.folder])).clips
    assert (clip.clip.name, len(clip.clip.files)) == ("frames", FRAMES)
    assert not any(label.judgement.negatives for label in clip.labels.values())


@pytest.mark.parametrize("broken", [20, FRAMES - 1])
def test_a_frame_that_detect_could_not_read_does_not_stop_the_training(capsys, monkeypatch, broken):
    film("clips/cam.mkv")
    Path(as_sequence(FRAMES), f"{broken}.png").write_bytes(b"cut short")
    review = detect("frames", sequence=True)
    review.confirm(in_row(review, FLYER))
    review.reject(in_row(review, LAMP))
    init()
    stages()
    assert f"{broken}.png holds no verdict" in " ".join(capsys.readouterr().err.split())
    monkeypatch.chdir("project")
    samples = [sample for subset in open_subsets("found").values() for sample in subset.samples(1, 1)]
    assert len(samples) > 10
    assert all(each.truth.centres.tolist() == [[10 + each.frame.index, FLYER]] for each in samples)


def test_a_clip_keeps_its_stretches_when_a_later_detect_spells_its_path_otherwise(review):
    settings = init().datasets["found"]
    detect(Path("clips").resolve(), fresh=True)
    (clip,) = read_dataset(settings).clips
    assert {clip.clip.name: clip.stretch} == settings.stretches


class Cloudy(Spots):
    def _predict(self, window, missing):
        cloud = Detections.from_boxes([[20, STRAY - 10, 50, 40]], "bird")
        return Prediction(Detections.join([super()._predict(window, missing).detections, cloud]))


def test_an_unjudged_event_before_a_rejected_cloud_is_no_negative(monkeypatch):
    review = detect(film("clips/cam.mkv"), detector=Cloudy())
    review.confirm(in_row(review, FLYER))
    review.reject([event for event in review.events if event.boxes.sides[0] > 30])
    init()
    stages()
    monkeypatch.chdir("project")
    for sample in open_subsets("found")["train"].samples():
        unknown = unlabelled(sample)
        assert unknown[STRAY, 10 + sample.frame.index]
        assert not unknown[STRAY + 10 : STRAY + 30, 20:70].any()


def test_an_unjudged_neighbour_is_no_background_once_its_detections_are_gone(review, monkeypatch):
    detect(film("others/cam.mkv", seed=2), fresh=True)
    init()
    stages()
    monkeypatch.chdir("project")
    for sample in open_subsets("found")["train"].samples():
        assert unlabelled(sample)[[FLYER, STRAY], 10 + sample.frame.index].tolist() == [False, True]


def test_an_event_in_a_gap_between_stretches_is_named_and_not_counted(review):
    review.add(review.sources[0], {16: (160, FAR, 3, 3)}, "bat")
    footage = read_dataset(DatasetSettings(source=Path("found"), stretches={"clips/cam.mkv": 8}))
    assert footage.notes == [
        "events: 1 renamed, 1 rejected",
        "brief events in the gaps between `stretches` are left out (frame 16 of clips/cam.mkv)",
    ]


def test_removing_an_added_target_brings_back_the_verdict_that_it_covered(review):
    review.add(review.sources[0], {at: (9 + at, FLYER - 1, 3, 3) for at in range(FRAMES)}, "drone")
    review.confirm([event for event in review.verdicts() if event.added], "bird")
    review.reject([event for event in review.verdicts() if event.added])
    standing = Review("found").verdicts().values()
    assert {(each.class_name, len(each.boxes)) for each in standing} == {("Kite", FRAMES), (None, FRAMES)}


def test_a_clicked_target_gets_a_box_as_loose_as_the_models(review):
    review.add(review.sources[0], {at: (180 - at, FAR, 1, 1) for at in range(FRAMES)}, "drone")
    for at, label in read_dataset(init().datasets["found"]).clips[0].labels.items():
        assert [each.box for each in label.targets if each.name == "drone"] == [(179 - at, FAR - 1, 3, 3)]


def test_a_model_file_is_kept_as_it_made_the_events():
    file = Path(shutil.copy(SHIPPED["spotter-aerial"], "model.onnx"))
    review = detect(film("clips/cam.mkv"), detector=dimspot.load(file, min_score=0.7))
    review.add(review.sources[0], {at: (9 + at, FLYER - 1, 3, 3) for at in range(FRAMES)}, "bird")
    file.write_bytes(b"trained again")
    tuned, start = init().models.values()
    assert Path("project", tuned.start_from).read_bytes() == SHIPPED["spotter-aerial"].read_bytes()
    assert (start.detector, start.settings) == (tuned.start_from, {"min_score": 0.7})


@pytest.mark.slow
def test_movers_sure_tracks_are_labels_and_are_marked_so(capsys):
    detect(film("clips/cam.mkv"), detector=dimspot.load("mover"))
    params = init()
    assert params.models["spotter"].start_from in SHIPPED
    assert params.inject
    stages("extract", "inject", "split", "validate")
    said = capsys.readouterr().err
    assert "3 model-labelled" in said
    assert "validation frames are model-labelled" in said
    for label in read_dataset(params.datasets["found"]).clips[0].labels.values():
        rows = [target.box[1] + target.box[3] / 2 - 0.5 for target in label.targets]
        assert np.abs(np.subtract.outer(rows, [FLYER, STRAY, FAR])).min(axis=1).max() < 1.5


def test_labelled_footage_into_which_detect_once_wrote_is_no_review():
    film("clips/cam.mkv")
    rows = "".join(f"cam.mkv,{at},{9 + at},{FLYER - 1},3,3,kite\n" for at in range(FRAMES))
    Path("clips/labels.csv").write_text("source,frame,x,y,w,h,class\n" + rows)
    detect("clips/cam.mkv", "clips", Blind())
    footage = read_dataset(DatasetSettings(source=Path("clips")))
    assert (footage.classes, len(footage.clips[0].labels)) == (["kite"], FRAMES)


def test_footage_that_a_recorder_wrote_over_is_left_out_once_detect_has_seen_that(review):
    later = detect(film("clips/cam.mkv", seed=3))
    later.confirm(in_row(later, STRAY), "drone")
    footage = read_dataset(init().datasets["found"])
    assert footage.notes == [
        "events: 1 renamed",
        "verdicts on footage that is gone are left out (clips/cam.mkv)",
    ]


def test_a_filter_that_made_the_events_stays_in_the_table():
    review = detect(film("clips/cam.mkv"), detector=dimspot.load("cfar", pfa=1e-6))
    review.reject(in_row(review, LAMP))
    assert init().models["cfar"].settings == {"pfa": 1e-6}


FINDS, MISSES = 10.0, 1e6
"""Thresholds for a top-hat filter, which stands in for both networks."""


@pytest.mark.parametrize(
    ("classes", "tuned", "reviewed", "promoted"),
    [
        (["target"], FINDS, FINDS, False),
        (["target"], FINDS, MISSES, True),
        (["bird", "Kite"], FINDS, FINDS, True),
        (["bird", "Kite"], MISSES, FINDS, False),
    ],
    ids=["no gain", "gain at the reviewed threshold", "only names", "names but misses"],
)
def test_a_tuned_model_must_gain_on_the_model_as_it_was_reviewed(
    review, monkeypatch, classes, tuned, reviewed, promoted
):
    def candidate(title, names, min_score, settings):
        info = ModelInfo(
            "top-hat", UNTRAINED, ["target"], min_score, origin={"params": settings.model_dump()}
        )
        write_text(file := Path(f"{title}.json"), info.to_json())
        return Candidate(title, file, replace(info, classes=names), settings)

    tuning = init().models["spotter"].model_copy(update={"start_from": "top-hat"})
    baseline = ModelSettings(detector="top-hat", dataset="found", settings={"min_score": reviewed})
    stages()
    monkeypatch.chdir("project")
    write_text(layout.starting_model("tuned"), "It has the file's own threshold, and must not be scored.")
    models = {
        "tuned": candidate("tuned", classes, tuned, tuning),
        "start": candidate("start", ["target"], reviewed, baseline),
    }
    better, reason = _against_start("tuned", models, open_subsets("found")["val"], "target_f1")
    assert better == promoted, reason


@pytest.mark.parametrize(("renamed", "kept"), [(0, True), (24, True), (72, False)])
def test_a_track_classifier_outlives_a_few_renamings(renamed, kept):
    def frame(**judgement):
        return SimpleNamespace(judgement=Judgement(**judgement), boxes=[[0, 0, 3, 3]], planted=False)

    frames = [frame(renamed=True)] * renamed + [frame()] * 64
    train = SimpleNamespace(frames=frames, dataset=SimpleNamespace(classes=["bird", "drone"]))
    assert TrainingData(train, known_classes=["bird", "drone"]).keeps_names == kept
    assert not TrainingData(train, known_classes=["bird"]).keeps_names


def test_faults_are_named_and_nothing_is_written(review):
    detect("clips/cam.mkv", "unreviewed")
    with pytest.raises(DimspotError, match=r"holds no verdicts.*dimspot review unreviewed"):
        init("unreviewed")
    with pytest.raises(DimspotError, match="Leave out --labels"):
        init(labels="coco")
    brief = Review("unreviewed")
    brief.add(brief.sources[0], {4: (5, 5, 3, 3)}, "bird")
    with pytest.raises(DimspotError, match="too little footage"):
        init("unreviewed")
    film("clips/cam.mkv", seed=1)
    with pytest.raises(DimspotError, match=r"cam\.mkv, but that footage has moved or changed"):
        init()
    assert not Path("project").exists()


@pytest.mark.slow
def test_a_review_becomes_a_champion_that_has_learned_it_and_kept_its_classes(sh):
    shipped = dimspot.load("spotter-thermal-video")
    review = detect(film("clips/cam.mkv"), detector=shipped)
    for row in (FLYER, STRAY):
        review.add(review.sources[0], {at: (5 + at, row - 5, 11, 11) for at in range(FRAMES)}, "kite")
    review.add(review.sources[0], dict.fromkeys(range(FRAMES), (25, LAMP - 5, 11, 11)), "kite")
    review.reject([event for event in review.verdicts() if event.boxes.centres[0, 1] > FAR + 10])
    sh("dimspot", "init", "project", "--data", "found")
    params = Path("project/params.yaml")
    params.write_text(re.sub(r"steps: \d+, crop: \d+", "steps: 300, crop: 64", params.read_text()))
    sh("dvc", "repro", "promote", cwd="project")
    decision = json.loads(Path("project/reports/promotion.json").read_text())["spotter"]
    assert decision["promoted"]
    assert "beats its starting model" in decision["reason"]

    tuned = dimspot.load("project/models/spotter/model.onnx")
    assert tuned.classes == (*shipped.classes, "kite")
    later = detect(film("tuesday/cam.mkv", seed=4), "later", tuned)
    assert [event.class_name for event in in_row(later, FLYER)] == ["kite"]
    assert not in_row(later, LAMP)

    later.confirm(in_row(later, FLYER))
    sh("dimspot", "init", ".", "--data", "../later", cwd="project")
    assert "2 videos" in sh("dvc", "repro", "extract", cwd="project")
    later.reject(in_row(later, FLYER))
    assert "2 rejected" in " ".join(sh("dvc", "repro", "extract", cwd="project").split())
