"""The shipped models, on scenes that are made here."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import ndimage

import dimspot
from dimspot.detectors.catalog import BUILT_IN, SHIPPED
from dimspot.detectors.networks.runtime import open_graph, read_info
from dimspot.detectors.spotter.network import Spotter
from dimspot.detectors.spotter.stills.detector import StillsDetector
from dimspot.detectors.spotter.stills.network import Small
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.pipeline.stages import train
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings

NAMES = [name for name in BUILT_IN if name.startswith("spotter") and not name.endswith("large")]


def scene(shape, places, height=60, sigma=1.3, seed=0):
    points = np.zeros(shape)
    points[tuple(np.transpose(places)[::-1].astype(int))] = height * 2 * np.pi * sigma**2
    sky = np.linspace(80, 120, shape[0])[:, None] + np.random.default_rng(seed).normal(0, 2, shape)
    return (sky + ndimage.gaussian_filter(points, sigma)).round()


def places(found):
    return sorted(found.centres.round().tolist())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore::dimspot.detector.NoMotionWarning")
def test_each_is_small_has_a_card_and_finds_nothing_in_noise(name):
    classifier = read_info(SHIPPED[name]).track_classifier
    assert SHIPPED[name].stat().st_size < 3e6 + 1e6 * (classifier is not None)
    assert name in SHIPPED[name].with_suffix(".md").read_text()
    frames = [scene((200, 300), [(0, 0)], height=0, seed=seed).astype(np.uint8) for seed in range(3)]
    for sequence in (frames, [np.zeros((50, 50))], [np.full((50, 50), np.nan)]):
        assert not sum(map(len, dimspot.load(name).detect_sequence(sequence)))


@pytest.mark.parametrize(
    "convert", [np.uint8, lambda frame: (frame * 3.3 + 7000).astype(np.uint16), lambda frame: frame / 255 - 1]
)
def test_infrared_at_any_depth(convert):
    assert places(dimspot.load("spotter-infrared").detect(convert(scene((200, 300), [(51, 130)])))) == [
        [51, 130]
    ]


def test_two_targets_that_share_a_peak_are_both_found():
    frame = scene((200, 300), [(51, 130), (57, 130)], 90, sigma=0.9).astype(np.uint8)
    assert places(dimspot.load("spotter-infrared").detect(frame)) == [[51, 130], [57, 130]]


def test_hundreds_of_targets_are_each_found_once_across_tiles():
    graph, info = open_graph(SHIPPED["spotter-infrared"])
    detector = StillsDetector(graph, replace(info, settings=info.settings | {"tile": 256}))
    grid = [[x, y] for x in range(16, 690, 30) for y in range(16, 590, 30)]
    assert places(detector.detect(scene((600, 700), grid, 90).astype(np.uint8))) == grid


def test_a_dense_flock_is_not_taken_for_clutter():
    spots = np.random.default_rng(2).integers(8, (312, 248), (75, 2))
    found = dimspot.load("spotter-infrared").detect(scene((256, 320), spots.tolist(), 60).astype(np.uint8))
    assert (np.linalg.norm(spots[:, None] - found.centres, axis=2) < 3).any(axis=1).mean() > 0.9


def test_the_mask_and_the_score_map_show_the_detections():
    prediction = dimspot.load("spotter-infrared").predict(
        [scene((90, 70), [(8, 40), (50, 80)]).astype(np.uint8)]
    )
    blobs = dimspot.Detections.from_mask(prediction.mask, prediction.score_map)
    assert len(blobs) == 2
    assert sorted(np.c_[blobs.boxes, blobs.scores].tolist()) == sorted(
        np.c_[prediction.detections.boxes, prediction.detections.scores].tolist()
    )


def test_space_finds_the_mover_and_not_stars_hot_pixels_or_a_cosmic_ray():
    stars = np.random.default_rng(1).integers(10, 190, (25, 2))
    frames = [scene((200, 300), [*stars, (220 + 5 * t, 100 - 3 * t)], 40, seed=t) for t in range(6)]
    for frame in frames:
        frame[50, 250] = frame[150, 260] = 250
    cv2.line(frames[2], (230, 160), (236, 163), 220)
    found = dimspot.load("spotter-space").detect_sequence(frame.astype(np.uint16) for frame in frames)
    assert [places(each) for each in found] == [[[220 + 5 * t, 100 - 3 * t]] for t in range(6)]


def crossing(background, target):
    """Seven frames of a still scene with fresh noise, and the centres of a target that crosses it."""
    centres, frames = [(90 + 6 * t, 100 - 3 * t) for t in range(7)], []
    for t, (x, y) in enumerate(centres):
        layer = np.zeros(background.shape, np.float32)
        target(layer, x, y)
        noise = np.random.default_rng(t).normal(0, 1, background.shape)
        frames.append((background + ndimage.gaussian_filter(layer, 0.8) + noise).round().astype(np.uint8))
    return frames, centres


def dark_bird(layer, x, y):
    cv2.polylines(layer, [np.array([[x - 6, y - 2], [x, y + 1], [x + 6, y - 2]])], False, -90, 2)


def warm_drone(layer, x, y):
    cv2.ellipse(layer, (x, y), (3, 1), 0, 0, 360, 70, -1)


@pytest.mark.parametrize(
    ("name", "level", "target"),
    [("spotter-aerial", 170, dark_bird), ("spotter-thermal-video", 60, warm_drone)],
)
def test_a_flyer_is_found_once_in_each_frame_and_the_clouds_are_not(name, level, target):
    clouds = 300 * ndimage.gaussian_filter(np.random.default_rng(9).normal(size=(200, 260)), 12)
    frames, centres = crossing(level + clouds, target)
    found = list(dimspot.load(name).detect_sequence(frames))
    assert [len(each) for each in found] == [1] * len(frames)
    assert np.abs(np.vstack([each.centres for each in found]) - centres).max() < 3


@pytest.mark.parametrize(
    ("name", "camera"), [("spotter-aerial", "visible"), ("spotter-thermal-video", "infrared")]
)
def test_real_flyers_are_found_in_validation_clips(shared, name, camera):
    table = pd.read_csv(shared / f"aerial/{camera}-clips.csv")
    detector, hits, others = dimspot.load(name), [], 0
    clips = table[table["split"] == "val"].iloc[:, 0].tolist()
    for clip in clips[:: len(clips) // 5]:
        video = shared / "aerial" / camera / f"{Path(clip).stem}.mp4"
        labels = pd.read_csv(video.with_suffix(".csv"))
        frames = (pixels for _, pixels in islice(dimspot.read_video(video), 12))
        for number, found in enumerate(detector.detect_sequence(frames)):
            boxes = labels[labels["frame"] == number][["x", "y", "w", "h"]].to_numpy()[:, None]
            inside = (
                (found.centres >= boxes[..., :2]) & (found.centres <= boxes[..., :2] + boxes[..., 2:])
            ).all(2)
            hits += inside.any(axis=1).tolist()
            others += np.count_nonzero(~inside.any(axis=0))
    assert len(hits) >= 50
    assert np.mean(hits) > 0.6
    assert sum(hits) / (sum(hits) + others) > 0.6


def test_a_batch_gives_each_frame_what_it_gets_alone():
    graph, _ = open_graph(SHIPPED["spotter-aerial"])
    frames, least = np.random.default_rng(0).normal(0, 9, (3, 3, 64, 96)).astype(np.float32), np.float32(0.01)
    *together, owners = graph(frames, np.array(least))
    for number, frame in enumerate(frames):
        for ours, alone in zip(together, graph(frame[None], np.array(least)), strict=False):
            np.testing.assert_allclose(ours[owners == number], alone, atol=1e-4)


def test_one_param_fine_tunes(untrained):
    entry = "{detector: spotter, dataset: infrared, start_from: spotter-infrared, epochs: 1, steps: 5}"
    layout.PARAMS.write_text(layout.PARAMS.read_text().replace("models:\n", f"models:\n  tuned: {entry}\n"))
    train.run(load_params(), "tuned")
    frame = scene((200, 300), [(51, 130)]).astype(np.uint8)
    assert places(dimspot.load(layout.model_file("tuned")).detect(frame)) == [[51, 130]]


@pytest.mark.parametrize("name", NAMES)
def test_each_holds_every_weight_that_fine_tuning_starts_from(name):
    info = read_info(SHIPPED[name])
    net = Spotter(1, 1 + 2 * info.settings["neighbours"], len(info.classes), info.settings["outlines"])
    net = Small(1, len(info.classes)) if info.task == "stills" else net
    stored = {each.name: tuple(each.dims) for each in onnx.load(SHIPPED[name]).graph.initializer}
    assert {f"net.{key}": value.shape for key, value in net.named_parameters()}.items() <= stored.items()


def test_cuda_runs_or_says_what_it_needs():
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        assert len(dimspot.load("spotter-infrared", device="cuda").detect(scene((99, 99), [(50, 50)]))) == 1
    else:
        with pytest.raises(dimspot.DimspotError, match="onnxruntime-gpu"):
            dimspot.load("spotter-infrared", device="cuda")


@pytest.mark.parametrize("pattern", [1, 10])
def test_space_finds_dim_movers_among_stars_that_drift_over_a_pattern(pattern):
    scene = {"scene": "space", "width": 256, "height": 256, "pan": 2, "pattern": pattern}
    settings = SceneSettings(**scene, kind="movers", targets=4, peak=6, sigma=1.5, speed=4)
    frames, truths, _ = zip(*simulate_clip(np.random.default_rng(0), settings), strict=True)
    found = list(dimspot.load("spotter-space").detect_sequence(frames))
    hits = sum(
        (np.linalg.norm(truth.centres[:, None] - own.centres, axis=2) < 2).any(axis=1).sum()
        for truth, own in zip(truths, found, strict=True)
    )
    assert hits >= 0.9 * sum(map(len, truths)) > 0
    assert sum(map(len, found)) - hits <= 2
