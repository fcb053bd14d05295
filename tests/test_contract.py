"""What every detector promises. The tables of built-in detectors and of networks enter each one here."""

import pickle

import cloudpickle
import numpy as np
import pytest

import dimspot
from dimspot.detectors.catalog import BUILT_IN, NETWORKS

NOISE = np.random.default_rng(0).normal(100, 2, (70, 90))
SPOT = NOISE.copy()
SPOT[30:33, 50:53] += 90
LARGE = "spotter-infrared-large"
MARKS = {LARGE: pytest.mark.slow}


@pytest.fixture(params=[pytest.param(name, marks=MARKS.get(name, ())) for name in (*BUILT_IN, *NETWORKS)])
def detector(request):
    if request.param == LARGE:
        request.getfixturevalue("dinov2")
    if request.param in BUILT_IN:
        return dimspot.load(request.param)
    return dimspot.load(request.getfixturevalue("tiny_original") / "models" / request.param / "model.onnx")


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (70, 90), (33, 20, 1), (33, 20, 3), (33, 20, 5)])
def test_any_frame_gives_sorted_detections_inside_it(detector, shape, kind):
    frame = np.random.default_rng(1).integers(0, 200, shape).astype(kind)
    frame.flags.writeable = False
    prediction = detector.predict([frame] * (detector.before + 1 + detector.after))
    found = prediction.detections
    assert found.boxes.shape == (len(found), 4)
    assert (found.boxes >= 0).all()
    assert (found.boxes[:, :2] + found.boxes[:, 2:] <= np.add(shape[1::-1], 1e-3)).all()
    assert found.scores.tolist() == sorted(found.scores.tolist(), reverse=True)
    assert (found.scores >= detector.min_score).all()
    assert set(found.classes) <= set(detector.classes)
    if prediction.score_map is not None:
        assert detector.score_map(frame).shape == shape[:2]
        assert np.isfinite(prediction.score_map).all()


def test_detect_keeps_no_state(detector):
    first = detector.detect(SPOT)
    detector.detect(NOISE[::-1])
    list(detector.detect_sequence([NOISE] * 3))
    assert np.array_equal(detector.detect(SPOT).scores, first.scores)


def test_a_detector_can_be_sent_to_another_process(detector):
    copy = pickle.loads(cloudpickle.dumps(detector))
    frames = [np.roll(SPOT, 3 * step, axis=1) for step in range(3)]
    for own, other in zip(detector.detect_sequence(frames), copy.detect_sequence(frames), strict=True):
        assert np.array_equal(own.scores, other.scores)


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_a_sequence_has_one_result_for_each_frame(detector, count):
    assert len(list(detector.detect_sequence(SPOT for _ in range(count)))) == count


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 4)), "photo.png", None])
def test_what_is_no_image_is_refused(detector, image):
    with pytest.raises(dimspot.DimspotError):
        detector.detect(image)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if not name.startswith(("spotter", "mover"))])
class TestUntrained:
    @pytest.mark.parametrize("level", [0, 7000, -3.5, np.nan])
    def test_a_flat_frame_is_empty(self, name, level):
        frame = np.full((40, 50), level)
        assert not len(dimspot.load(name).detect(frame))
        assert np.isfinite(dimspot.load(name).score_map(frame)).all()

    @pytest.mark.parametrize(
        "frame", [SPOT.astype(np.uint8), (SPOT + 7000).astype(np.uint16), (SPOT > 150) * 9.0]
    )
    def test_a_clear_target_is_found(self, name, frame):
        assert dimspot.load(name).detect(frame).centres.tolist() == [pytest.approx([51, 31], abs=0.6)]

    def test_a_gap_is_no_target_and_hides_none(self, name):
        frame = SPOT.copy()
        frame[:, :20] = frame[60, 70] = np.nan
        assert dimspot.load(name).detect(frame).centres.tolist() == [pytest.approx([51, 31], abs=0.6)]
