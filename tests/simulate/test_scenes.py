import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from dimspot.detections import Detections
from dimspot.evaluation.metrics.clutter import contrast
from dimspot.pixels import grey
from dimspot.simulate.planting import seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SCENES, InjectSettings, SceneSettings


def shots(seed=0, **settings):
    return list(simulate_clip(seeded(seed), SceneSettings(**settings)))


def test_infrared_targets_span_the_papers_sizes_and_scrs():
    frames = [shots(seed, scene="infrared", frames=1)[0] for seed in range(60)]
    scrs, areas = [], []
    for pixels, truth, mask in frames:
        assert sorted(Detections.from_mask(mask).boxes.tolist()) == sorted(truth.boxes.tolist())
        scrs += [contrast(pixels, mask, box).scr for box in truth.boxes]
        areas += [mask[y : y + h, x : x + w].sum() for x, y, w, h in truth.boxes.astype(int)]
    assert np.quantile(scrs, [0.25, 0.5, 0.75]) == pytest.approx([4.5, 7, 9.5], abs=1)
    assert 1.99 < min(scrs) < 2.5
    assert 11.5 < max(scrs) < 12.01
    assert min(areas) <= 5
    assert 55 < max(areas) < 80
    assert any(not len(truth) for _, truth, _ in frames)


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("shape", [(64, 64), (67, 301), (301, 67)])
def test_any_frame_size(scene, shape):
    for seed in range(5):
        ((pixels, truth, mask),) = shots(seed, scene=scene, height=shape[0], width=shape[1], frames=1)
        assert pixels.shape[:2] == mask.shape == shape
        assert np.array_equal(truth.clipped(shape).boxes, truth.boxes)


def test_added_noise_has_its_variance_and_moves_nothing():
    ((clean, truth, _),) = shots(scene="space", frames=1, glare=0.3)
    ((noisy, same, _),) = shots(scene="space", frames=1, glare=0.3, noise=0.005)
    assert np.array_equal(truth.boxes, same.boxes)
    unclipped = (np.abs(clean - 128.0) < 30)[:, 1:]
    before, after = (np.diff(frame / 255)[unclipped].var() / 2 for frame in (clean, noisy))
    assert after - before == pytest.approx(0.005, rel=0.1)


@pytest.mark.parametrize("scene", SCENES)
def test_a_mover_below_the_noise_has_its_peak_and_its_label(scene):
    common = {
        "seed": 1,
        "scene": scene,
        "kind": "movers",
        "width": 128,
        "height": 128,
        "frames": 20,
        "pan": 0,
    }
    empty = np.array([grey(pixels) for pixels, _, _ in shots(**common, targets=0)], float)
    noise = np.diff(empty, axis=0).std() / np.sqrt(2)
    lights = []
    for background, (pixels, truth, _) in zip(
        empty, shots(**common, targets=1, peak=1.5, sigma=2), strict=True
    ):
        light = cv2.moments(grey(pixels) - background)
        assert truth.centres[0] == pytest.approx(np.divide([light["m10"], light["m01"]], light["m00"]), abs=1)
        lights.append(light["m00"])
    # Whole grey levels lose the target's skirt.
    assert np.mean(lights) == pytest.approx(
        1.5 * noise * 2 * np.pi * 2**2, rel=0.2 if scene == "aerial" else 0.07
    )


@pytest.mark.parametrize("scene", SCENES)
def test_the_pattern_is_fixed_and_as_strong_as_asked(scene):
    common = {"seed": 1, "scene": scene, "width": 128, "height": 128, "frames": 2, "pan": 0, "targets": 0}
    plain, patterned = (np.array([s[0] for s in shots(**common, pattern=each)], float) for each in (0, 5))
    added = patterned - plain
    assert added[0].std() == pytest.approx(5 * np.diff(plain, axis=0).std() / np.sqrt(2), rel=0.1)
    assert np.quantile(np.abs(added[1] - added[0]), 0.98) <= 1


def test_stuck_pixels_never_change_and_blinking_ones_have_two_states():
    common = {"scene": "infrared", "width": 64, "height": 64, "frames": 80, "targets": 0}
    plain, stuck, blinking = (
        np.array([pixels for pixels, _, _ in shots(**common, **bad)], int)
        for bad in ({}, {"stuck": 7}, {"blinking": 5})
    )
    assert np.count_nonzero(np.ptp(stuck, axis=0) == 0) == np.count_nonzero((stuck != plain).any(axis=0)) == 7
    added = (blinking - plain).reshape(80, -1)
    assert [len(set(levels)) for levels in added.T[added.any(axis=0)]] == [2] * 5


def test_glare_saturates_and_hides_debris():
    ((_, all_debris, _),) = shots(scene="space", frames=1, targets=30)
    ((pixels, truth, mask),) = shots(scene="space", frames=1, targets=30, glare=0.5)
    assert (pixels == 255).mean() > 0.14
    assert 0 < len(truth) < len(all_debris)
    assert set(map(tuple, truth.boxes)) < set(map(tuple, all_debris.boxes))
    assert np.array_equal(mask, mask & truth.to_mask(mask.shape))


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (SceneSettings, {"scene": "sea"}, "'infrared', 'aerial' or 'space'"),
        (SceneSettings, {"scene": "aerial", "glare": 0.2}, "'glare' is for scene space"),
        (SceneSettings, {"scene": "aerial", "clip": 3}, "Did you mean 'clips'"),
        (SceneSettings, {"scene": "infrared", "scr": [12, 2]}, r"write \[2, 12\]"),
        (SceneSettings, {"scene": "space", "width": 100_000}, "4096"),
        (SceneSettings, {"scene": "aerial", "kind": "debris"}, "flyers or movers, not debris"),
        (SceneSettings, {"scene": "infrared", "peak": 2}, "'peak' is for kind debris or movers"),
        (SceneSettings, {"scene": "space", "pan": 10, "frames": 1000}, "Lower `pan`"),
        (SceneSettings, {"scene": "space", "zoom": 0.2, "frames": 100_000}, "Lower `pan`, `zoom`"),
        (InjectSettings, {"kind": "movers", "scr": 4}, "'scr' is for kind points"),
        (InjectSettings, {"kind": "flyers", "classes": ["bird"]}, "two names"),
    ],
)
def test_bad_settings_name_the_fix(model, given, message):
    with pytest.raises(ValidationError, match=message):
        model(**given)


@pytest.mark.parametrize("scene", SCENES)
def test_settings_survive_a_round_trip(scene):
    settings = SceneSettings(scene=scene.upper(), targets=2, frames=None)
    assert (settings.targets, settings.frames) == ((2, 2), SCENES[scene]["frames"])
    assert SceneSettings(**settings.model_dump(mode="json")) == settings
