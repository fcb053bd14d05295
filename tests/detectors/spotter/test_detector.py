import numpy as np
import pytest

from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.io.model_info import ModelInfo


def detect(min_score):
    def graph(frames, least):
        box, square = np.float32([[30, 20, 10, 8]]), np.float32([[30, 20, 32]])
        return box, np.float32([0.9]), np.float32([[0.4, 0.6]]), square, np.zeros((1, 0), np.float32)

    info = ModelInfo("spotter", "spots", ["bird", "drone"], min_score, {"neighbours": 0, "outlines": False})
    return SpotterDetector(graph, info).detect(np.zeros((64, 64), np.uint8))


def test_doubt_about_the_class_neither_hides_a_target_nor_doubles_it():
    found = detect(0.7)
    assert (found.classes.tolist(), found.boxes.tolist()) == (["drone"], [[25, 16, 10, 8]])


def test_at_a_low_threshold_a_target_is_still_listed_once():
    found = detect(0.1)
    assert found.classes.tolist() == ["drone"]
    assert found.scores == pytest.approx([0.9 * 0.6**0.25])
    np.testing.assert_allclose(found.class_probabilities, [[0.4, 0.6]])
