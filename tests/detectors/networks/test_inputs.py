"""Training sees what detection sees."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy import ndimage

from dimspot.datasets.store import Blob, Frame
from dimspot.datasets.subset import Sample
from dimspot.detections import Detections
from dimspot.detectors.networks.detectors import MaskNetwork
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.specs import MaskSpec
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo
from dimspot.pixels.stream import windows
from dimspot.training.data import training_frame


def panning(seed, count=3):
    scene = 1000 + 900 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(140, 180)), 2)
    return [scene[:128, 3 * t : 160 + 3 * t].astype(np.float32) for t in range(count)]


def sample(window, **regions):
    truth = Detections.from_boxes([[10, 10, 2, 2]])
    return Sample(
        Frame("clip.mp4", "clip", 0, "clip", Blob("shard", 0, 0, window[0].shape, "uint8", "")),
        window,
        truth,
        truth.to_mask(window[0].shape),
        **regions,
    )


@pytest.mark.parametrize("normaliser", ["global", "local", "temporal"])
def test_with_missing_pixels_a_moving_camera_and_a_cut(normaliser):
    frames, inputs, seen = panning(0) + panning(1), Inputs(before=1, after=1, normaliser=normaliser), []
    if normaliser == "temporal":  # Its unit is the noise, so these frames need some.
        frames = list(frames + np.random.default_rng(0).normal(0, 10, np.shape(frames)).astype(np.float32))
    frames[1][40:50, 60:90] = np.nan
    frames[4][7, 7] = -9999

    def graph(batch):
        seen.append(batch[0].transpose(1, 2, 0))
        return [batch[:, 0]]

    info = ModelInfo("spy", "masks", ["target"], 0.5, asdict(MaskSpec(inputs, 1, 0)))
    list(MaskNetwork(graph, info).detect_sequence(frames))
    for window, detected in zip(windows(frames, 1, 1), seen, strict=True):
        trained = inputs.finish(training_frame(sample(window), inputs).planes.astype(np.float32))
        assert np.abs(trained - detected).mean() < 0.01
    before_the_cut = seen[2][..., [0, 2] if normaliser == "global" else [1, 2]]
    np.testing.assert_array_equal(before_the_cut[..., 0], before_the_cut[..., 1])


def test_crowds_and_ignored_regions_teach_nothing():
    ignored, crowds = np.zeros((128, 160), bool), Detections.from_boxes([[0, 0, 30, 30]])
    ignored[100:] = True
    planes = training_frame(sample(panning(0, 1), crowds=crowds, ignored=ignored), Inputs()).planes
    assert not planes[100:].any()
    assert np.count_nonzero(planes[:30, :30]) == 4, "the labelled target stays"
    assert planes[40:90].std() > 0.5


def test_a_wide_gap_changes_neither_the_unit_nor_teaches_a_target():
    (frame,) = panning(0, 1)
    gap = frame.copy()
    gap[:64] = np.nan
    with_gap = training_frame(sample([gap]), Inputs())
    np.testing.assert_allclose(with_gap.planes[64:], Inputs().of_frames([frame[64:]]), atol=0.01)
    assert not len(with_gap.truth)
    assert not with_gap.mask.any()


def test_each_band_is_normalised_by_itself():
    (frame,), inputs = panning(0, 1), Inputs(bands=4)
    planes = inputs.of_frames([np.dstack([frame * gain + gain for gain in (1, 10, 100, 1000)])])
    np.testing.assert_allclose(planes, np.repeat(Inputs().of_frames([frame]), 4, axis=2), atol=1e-3)
    with pytest.raises(DimspotError, match="4 bands"):
        inputs.of_frames([frame])
