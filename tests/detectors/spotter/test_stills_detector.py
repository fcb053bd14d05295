"""Decoding and tiling on maps whose right answer is known, and the shipped model on hard scenes."""

from dataclasses import replace

import cv2
import numpy as np
import onnxruntime
import pytest

import dimspot
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import open_graph
from dimspot.detectors.spotter.stills.detector import StillsDetector
from dimspot.detectors.spotter.stills.inputs import StillInputs
from dimspot.io.model_info import ModelInfo

SETTINGS = {"inputs": {}, "tile": 64, "halo": 32}


def detector(graph, classes=("target",), batch=1, **settings):
    return StillsDetector(
        graph, ModelInfo("spotter", "stills", list(classes), 0.5, SETTINGS | settings), batch
    )


def bright(planes):
    """A graph that takes every pixel over 10 units for a target's."""
    outline = planes[:, 0] - 10
    cells = outline.reshape(len(planes), -1, 4, planes.shape[3] // 4, 4).max(axis=(2, 4))
    return [np.where(cells > 0, 0.9, 0).astype(np.float32), outline]


def boxed(shape, *boxes, level=220):
    frame = np.full(shape, 100, np.uint8)
    frame[dimspot.Detections.from_boxes(boxes).to_mask(shape)] = level
    return frame


def sky(spots, shape=(160, 200), height=70):
    rows, columns = np.indices(shape)
    frame = np.random.default_rng(0).normal(100, 2, shape)
    for x, y in spots:
        frame += height * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 3.4)
    return frame.round().astype(np.uint8)


def test_a_blob_takes_the_score_and_class_of_its_best_cell():
    presence, outline = np.zeros((1, 16, 16), np.float32), np.full((1, 64, 64), -1, np.float32)
    classes = np.zeros((1, 2, 16, 16), np.float32) + np.float32([0.8, 0.2])[:, None, None]
    presence[0, 2, 2:4], classes[0, :, 2, 3], outline[0, 9:11, 10:14] = (0.6, 0.75), (0.25, 0.75), 1
    presence[0, 10, 10], outline[0, 41, 41] = 0.25, 1
    outline[0, 60, 4] = 1
    prediction = detector(lambda _: [presence, outline, classes], ["bird", "drone"]).predict(
        [np.zeros((64, 64))]
    )
    found = prediction.detections
    assert np.c_[found.boxes, found.centres, found.scores].tolist() == [[10, 9, 4, 2, 11.5, 9.5, 0.75]]
    assert (found.classes.tolist(), found.class_probabilities.tolist()) == (["drone"], [[0.25, 0.75]])
    assert prediction.weak.centres.tolist() == [[41, 41]]
    np.testing.assert_array_equal(prediction.score_map, 0.75 * found.to_mask((64, 64)))


@pytest.mark.parametrize("batch", [1, 2])
def test_targets_on_seams_and_in_corners_are_whole_and_found_once(batch):
    boxes = [[0, 0, 2, 2], [61, 62, 6, 4], [126, 20, 4, 3], [200, 147, 3, 3]]
    frames = [boxed((150, 203), *boxes), boxed((150, 203), boxes[1]), boxed((5, 9), [4, 2, 1, 1])]
    found = detector(bright, batch=batch).detect_sequence(frames)
    assert [sorted(each.boxes.tolist()) for each in found] == [boxes, [boxes[1]], [[4, 2, 1, 1]]]


def test_nothing_is_found_on_missing_pixels():
    frame = boxed((64, 64), [10, 10, 3, 3], [40, 40, 3, 3]).astype(np.float32)
    maps = bright(StillInputs().finish(frame[..., None]).transpose(2, 0, 1)[None])
    frame[32:, 32:] = np.nan
    assert detector(lambda _: maps).detect(frame).boxes.tolist() == [[10, 10, 3, 3]]


def test_a_graph_that_does_not_fit_its_classes_is_refused():
    with pytest.raises(dimspot.DimspotError, match="does not fit the task and classes"):
        detector(bright, ["bird", "drone"]).detect(np.zeros((32, 32)))


def test_the_inverted_look_adds_dark_targets_and_keeps_warm_ones():
    frame = boxed((96, 96), [20, 20, 3, 3], level=150)
    frame[60:64, 60:64] = 0
    assert detector(bright).detect(frame).boxes.tolist() == [[20, 20, 3, 3]]
    assert detector(bright, black_hot=True).detect(frame).boxes.tolist() == [[20, 20, 3, 3], [60, 60, 4, 4]]


def test_the_shipped_model_finds_a_black_hot_target_and_no_dead_pixel():
    shipped, dead = dimspot.load("spotter-infrared"), sky([])
    dead[50, 50] = 0
    assert shipped.detect(~sky([(70, 90)])).centres.round().tolist() == [[70, 90]]
    assert not len(shipped.detect(dead))
    smudge = np.full((160, 192), 70, np.uint8)
    smudge[50:54, 50:54] -= 9
    assert not len(shipped.detect(smudge))


@pytest.mark.parametrize("shape", [(160, 192), (150, 203)])
def test_the_shipped_model_finds_targets_at_every_edge(shape):
    spots = [[1, 70], [60, 1], [120, shape[0] - 2], [shape[1] - 2, 80]]
    found = dimspot.load("spotter-infrared").detect(sky(spots, shape))
    np.testing.assert_allclose(sorted(found.centres.tolist()), spots, atol=1)


def test_the_shipped_model_finds_a_large_bright_target_on_a_black_sky():
    frame = np.zeros((256, 320), np.uint8)
    cv2.ellipse(frame, (150, 120), (20, 4), 10, 0, 360, 255, -1)
    cv2.ellipse(frame, (150, 120), (13, 3), 80, 0, 360, 255, -1)
    prediction = dimspot.load("spotter-infrared").predict([cv2.GaussianBlur(frame, None, 1)])
    assert len(prediction.detections) == 1
    assert (prediction.mask & (frame > 0)).sum() / (prediction.mask | (frame > 0)).sum() > 0.6


def test_the_shipped_integers_agree_with_the_floats():
    graph, info = open_graph(SHIPPED["spotter-infrared"])
    session, frame = onnxruntime.InferenceSession(SHIPPED["spotter-infrared"]), sky([(30, 40), (150, 99)])
    floats, integers = (
        StillsDetector(each, replace(info, min_score=0.3)).predict([frame])
        for each in (lambda planes: session.run(None, {"frames": planes}), graph)
    )
    assert len(floats.detections) == 2
    assert 0 < np.abs(floats.detections.scores - integers.detections.scores).max() < 0.03
    assert np.sum(floats.mask != integers.mask) <= 0.15 * floats.mask.sum()
