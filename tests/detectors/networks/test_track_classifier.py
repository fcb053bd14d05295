import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import dimspot
from dimspot.detector import Sighting
from dimspot.detectors.catalog import SHIPPED
from dimspot.detectors.networks.runtime import read_info
from dimspot.detectors.networks.track_classifier import CropClassifier, crop, resampled_path
from dimspot.errors import DimspotError

MODELS = "spotter-aerial", "spotter-thermal-video"


def follow(classifier, picture, fps=25, seconds=1, size=40, speed=0, votes=(0.25,) * 4):
    """The last probabilities and memory of a target in the middle of `picture(time)`."""
    memory = {}
    for time in np.arange(round(seconds * fps)) / fps:
        image, travelled = picture(time), np.array([speed * size * time, 0])
        centre = np.array(image.shape[1::-1]) / 2 - 0.5
        sighting = Sighting(image, centre, size, time, travelled, np.array(votes))
        probabilities, memory = classifier(sighting, json.loads(json.dumps(memory)))
    return probabilities, memory


def silhouette(*strokes, zoom=1):
    """Lines of (x, y, x, y, thickness) about the middle of a frame, in which they fill a box of 40 pixels."""
    image = np.full((400, 400), 60, np.uint8)
    for *ends, thickness in strokes:
        start, end = np.rint(200 + 4 * np.reshape(ends, (2, 2))).astype(int).tolist()
        cv2.line(image, start, end, 200, 4 * thickness)
    return cv2.resize(cv2.blur(image, (5, 5)), None, fx=zoom / 4, fy=zoom / 4, interpolation=cv2.INTER_AREA)


def quadcopter(_, zoom=1):
    halves = [(0, 0, 12 * x, -1, 2) for x in (-1, 1)], [(12 * x, -3, 12 * x, 0, 3) for x in (-1, 1)]
    legs = [(2 * x, 0, 5 * x, 7, 1) for x in (-1, 1)]
    return silhouette((-2, 0, 2, 0, 6), *halves[0], *halves[1], *legs, zoom=zoom)


def gull(time, zoom=1):
    tip = 9 * np.sin(2 * np.pi * 4 * time)
    return silhouette((0, 0, 0, 1, 4), (0, 0, -11, tip, 2), (0, 0, 11, tip, 2), zoom=zoom)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("zoom", "fps"), [(0.5, 30), (1, 12), (4, 50)])
@pytest.mark.parametrize(("picture", "name"), [(quadcopter, "drone"), (gull, "bird")])
def test_a_followed_target_is_named_at_any_size_and_frame_rate(model, zoom, fps, picture, name):
    detector = dimspot.load(model, threads=1)
    probabilities, _ = follow(
        detector.track_classifier, lambda time: picture(time, zoom), fps, size=40 * zoom
    )
    assert detector.classes[probabilities.argmax()] == name


@pytest.mark.parametrize(
    "camera",
    [
        lambda image: 255 - image,
        lambda image: image.astype(np.uint16) * 3 + 20_000,
        lambda image: image * 1e-9,
        lambda image: np.dstack([image] * 3),
    ],
    ids=["black-hot", "16 bits", "radiance", "RGB"],
)
def test_the_answer_does_not_depend_on_how_the_camera_stores_its_levels(camera):
    classifier = dimspot.load(MODELS[1], threads=1).track_classifier
    assert follow(classifier, lambda time: camera(gull(time)))[0] == pytest.approx(
        follow(classifier, gull)[0], abs=0.005
    )


def test_the_network_is_weighed_with_the_frames_in_the_detectors_order():
    classifier = CropClassifier(lambda *_: [np.log([[0.2, 0.8]])], [1, 0], frames_weight=0.5)
    odds = np.array([0.8, 0.2]) * np.sqrt([0.02, 1.02])
    assert follow(classifier, gull, votes=(0, 1))[0] == pytest.approx(odds / odds.sum())


@pytest.mark.parametrize(("fps", "runs"), [(5, 40), (25, 100), (100, 115)])
def test_neither_work_nor_memory_grows_with_frame_rate_or_length(fps, runs):
    classifier, image = CropClassifier(lambda *_: [np.zeros((1, 4))], [0, 1, 2, 3], 1), gull(0)
    _, memory = follow(classifier, lambda _: image, fps, seconds=8)
    assert memory["runs"] == pytest.approx(runs, rel=0.2)
    assert (len(memory["crops"]), len(memory["path"]) <= 51) == (2, True)


def test_a_path_is_in_seconds_and_sizes():
    times = np.array([10, 10.1, 11.5, 12])
    path = resampled_path(np.column_stack([times, 30 * times, 0 * times + 7]), size=10)
    assert path == pytest.approx(np.linspace([-2, -6, 0], [0, 0, 0], 9))


@pytest.mark.parametrize("centre", [(30, 20), (0, 0), (59, 39)])
def test_a_crop_is_centred_at_a_corner_and_beside_a_gap_too(centre):
    rows, columns = np.indices((40, 60))
    image = np.exp(-((columns - centre[0]) ** 2 + (rows - centre[1]) ** 2) / 4)
    image[abs(centre[1] - 5), abs(centre[0] - 5)] = np.nan
    square = crop(image, np.array(centre, float), 15, 15)
    assert (square[7, 7], square.min()) == (255, 0)
    assert square[7, 6 if centre[0] else 8] == pytest.approx(255 * np.exp(-1 / 4), abs=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ["bat", "bird"]}, "knows"),
        ({"graph": "AAAA"}, "track classifier is damaged"),
        ({"graph": "A"}, "track classifier is damaged"),
        ({"frames_weight": -1}, "frames_weight"),
    ],
)
def test_a_faulty_classifier_is_named_with_its_file(changes, message, tmp_path):
    info, file = read_info(SHIPPED[MODELS[0]]), tmp_path / "mine.onnx"
    faulty = replace(info, track_classifier=replace(info.track_classifier, **changes))
    file.write_bytes(faulty.stored_in(SHIPPED[MODELS[0]].read_bytes()))
    with pytest.raises(DimspotError, match=rf"mine\.onnx.*{message}"):
        dimspot.load(file)
