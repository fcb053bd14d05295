import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimspot.detections import Detections
from dimspot.evaluation.metrics.clutter import contrast
from dimspot.pixels import grey
from dimspot.simulate.planting import measure_noise, plan, plant, seeded
from dimspot.simulate.settings import KINDS, InjectSettings
from dimspot.simulate.targets import class_names, make_targets


def noise(shape, dtype=np.float32, level=100, deviation=3):
    return seeded("noise").normal(level, deviation, shape).astype(dtype)


def clip(background, frames=1, seed=0, taken=None, **settings):
    settings, rng = InjectSettings(**settings), seeded(seed)
    targets = make_targets(rng, settings, class_names(settings), frames - 1)
    flights = plan(rng, targets, background.shape, np.arange(frames), [taken] * frames if taken else [])
    return [plant(background, flights, time, taken) for time in range(frames)]


def scrs(pixels, truth, mask):
    return [contrast(grey(pixels), mask, box).scr for box in truth.boxes]


@pytest.mark.parametrize("scr", [2, 5, 12])
@pytest.mark.parametrize(
    ("background", "tolerance"),
    [
        (noise((160, 200), np.uint16, 9000, 80), 0.002),
        (noise((160, 200), np.int16, -500, 80), 0.002),
        (noise((160, 200), np.float32, 1e-4, 1e-6), 0.002),
        (noise((160, 200, 5), np.float64), 0.002),
        (noise((160, 200), np.uint8), 0.03),
        (noise((160, 200, 3), np.uint8), 0.03),
    ],
    ids=["uint16", "int16", "float32", "bands", "uint8", "rgb"],
)
def test_points_have_the_requested_scr(background, tolerance, scr):
    (shot,) = clip(background, kind="points", targets=4, scr=scr, sigma=[1.2, 2.6])
    assert scrs(*shot) == pytest.approx([scr] * 4, rel=tolerance)


def test_points_near_saturation_stay_in_range_or_out_of_the_frame():
    background = noise((200, 200), np.uint8, 200, 6)
    found = scrs(*clip(background, kind="points", targets=6, scr=[3, 12])[0])
    assert len(found) == 6
    assert 3 * 0.95 <= min(found) <= max(found) < 6
    pixels, truth, _ = clip(background, kind="points", targets=6, scr=12)[0]
    assert not len(truth)
    assert np.array_equal(pixels, background)


def test_movers_have_the_requested_peak_width_and_speed():
    background = noise((300, 300), deviation=5) + np.arange(300, dtype=np.float32)[:, None]
    centres = []
    for pixels, truth, mask in clip(background, 10, kind="movers", targets=1, peak=4, sigma=2, speed=6.3):
        light = cv2.moments(pixels - background)
        assert light["m00"] == pytest.approx(4 * 5 * 2 * np.pi * 2**2, rel=0.03)
        assert light["mu20"] / light["m00"] == pytest.approx(2**2, rel=0.01)
        assert np.array_equal(mask, pixels - background >= 0.2 * 4 * measure_noise(background))
        centres.append([light["m10"] / light["m00"], light["m01"] / light["m00"]])
        assert np.abs(truth.centres[0] - centres[-1]).max() <= 0.75
    assert np.hypot(*np.diff(centres, axis=0).T) == pytest.approx(6.3, abs=0.01)
    assert np.abs(np.diff(centres, 2, axis=0)).max() < 0.01


@pytest.mark.parametrize(("dtype", "deviation"), [(np.float32, 0.01), (np.uint8, 2), (np.uint16, 3.5)])
def test_noise_is_measured_apart_from_pattern_glare_and_cosmic_rays(dtype, deviation):
    rng = seeded(0)
    scene = 120 + rng.normal(0, 10 * deviation, (200, 200))
    frames = scene + rng.normal(0, deviation, (2, 200, 200))
    frames[1] += np.linspace(0, 10 * deviation, 200)
    frames[1, ::17, ::13] += 20 * deviation
    first, second = frames.astype(dtype)
    assert measure_noise(first, second) == pytest.approx(deviation, rel=0.04)
    assert measure_noise(first) == measure_noise(first, first) == pytest.approx(10 * deviation, rel=0.04)


def test_debris_grows_from_16_to_50_pixels_in_one_piece():
    shots = clip(noise((120, 120)), 60, kind="debris", targets=1)
    areas = [mask.sum() for _, _, mask in shots]
    assert (areas[0], areas[-1]) == (16, 50)
    assert areas == sorted(areas)
    assert all(len(Detections.from_mask(mask)) == 1 for _, _, mask in shots)


@pytest.mark.parametrize("size", [10, 32])
def test_flyers_have_the_requested_size(size):
    _, truth, _ = clip(noise((400, 400, 3), np.uint8, 180), kind="flyers", targets=20, size=size, speed=0)[0]
    assert set(truth.classes) == {"bird", "drone"}
    sides = truth.boxes[:, 2:].max(axis=1)
    assert 0.8 * size <= sides.min() <= sides.max() <= size + 2


@pytest.mark.parametrize("level", [5, 40, 128, 250])
def test_flyers_show_against_any_tone(level):
    background = np.full((300, 300), level, np.uint8)
    pixels, truth, _ = clip(background, kind="flyers", targets=10, size=24, bright=0.5)[0]
    assert len(truth) == 10
    for target in range(10):
        assert cv2.absdiff(pixels, background)[truth[target].to_mask(pixels.shape)].max() >= 20


@given(
    kind=st.sampled_from(list(KINDS)),
    shape=st.tuples(st.integers(1, 130), st.integers(1, 130)),
    bands=st.sampled_from([(), (2,), (3,), (7,)]),
    dtype=st.sampled_from([np.uint8, np.uint16, np.int32, np.float32, np.float64]),
    seed=st.integers(0, 1000),
)
def test_labels_are_exact_and_nothing_overlaps(kind, shape, bands, dtype, seed):
    background, real = noise(shape + bands, dtype), Detections.from_boxes([20, 30, 9, 6])
    for pixels, truth, mask in clip(background, 3, seed, real, kind=kind, targets=5):
        assert (pixels.shape, pixels.dtype) == (background.shape, background.dtype)
        boxes = [truth[target].to_mask(shape) for target in range(len(truth))]
        assert np.max(sum(boxes) + real.to_mask(shape).astype(int)) <= 1
        assert np.array_equal(pixels[real.to_mask(shape)], background[real.to_mask(shape)])
        assert not (mask & ~truth.to_mask(shape)).any()
        tight = [list(cv2.boundingRect((box & mask).view(np.uint8))) for box in boxes]
        assert tight == truth.boxes.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_planted_on_missing_pixels(kind):
    background = noise((200, 300))
    background[:, :120] = np.nan
    pixels, truth, _ = clip(background, kind=kind, targets=10)[0]
    assert truth.boxes[:, 0].min() >= 120
    assert np.array_equal(np.isnan(pixels), np.isnan(background))


def test_targets_rebound_and_stay_in_a_long_clip():
    shots = clip(noise((64, 64)), 600, kind="movers", targets=1, speed=5)
    centres = np.vstack([truth.centres for _, truth, _ in shots])
    assert len(centres) == 600
    assert np.hypot(*np.diff(centres, axis=0).T).max() < 6.5
