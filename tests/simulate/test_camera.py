import cv2
import numpy as np
import pytest

from dimspot.simulate.camera import canvas, make_camera
from dimspot.simulate.planting import seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SCENES, SceneSettings

MOTIONS = {"shake": 1.5, "pan": 3, "roll": 2, "zoom": 0.03}


def camera(seed=0, frames=12, **motions):
    return make_camera(
        seeded(seed), SceneSettings(scene="space", width=96, height=64, frames=frames, **motions)
    )


def test_each_motion_has_its_unit():
    places = np.array([[47.5, 31.5], [57.5, 31.5]])

    def seen(frames=12, **motion):
        moving = camera(frames=frames, **motion)
        middle, beside = np.transpose([moving.project(places, time) @ (1, 1j) for time in range(frames)])
        return middle, (beside - middle)[1:] / (beside - middle)[:-1]

    assert np.abs(np.diff(seen(pan=3)[0])) == pytest.approx(3)
    assert np.abs(np.angle(seen(roll=2)[1], deg=True)) == pytest.approx(2)
    assert np.abs(seen(zoom=0.03)[1] - 1) == pytest.approx(0.03)
    assert seen(2000, shake=1.5)[0].real.std() == pytest.approx(1.5, rel=0.05)
    assert seen(pan=0)[0] == pytest.approx(47.5 + 31.5j)


@pytest.mark.parametrize("seed", range(5))
def test_the_view_stays_inside_the_scene_and_agrees_with_the_projection(seed):
    moving = camera(seed, **MOTIONS)
    size, margin = canvas((64, 96), moving)
    places = np.dstack(np.indices(size, np.float32)[::-1]) - margin
    for time in range(12):
        seen = moving.project(moving.view(places, time), time)
        assert np.abs(seen - np.dstack(np.indices((64, 96))[::-1])).max() < 0.1


@pytest.mark.parametrize("scene", SCENES)
def test_labels_follow_targets_that_move_with_the_scene(scene):
    settings = SceneSettings(
        scene=scene,
        kind="movers",
        width=128,
        height=128,
        frames=12,
        targets=3,
        speed=0,
        peak=12,
        sigma=2,
        **MOTIONS,
    )
    empty = simulate_clip(seeded(3), settings.model_copy(update={"targets": (0, 0)}))
    moving, places = make_camera(seeded(3).spawn(3)[2], settings), []
    for time, (pixels, truth, mask) in enumerate(simulate_clip(seeded(3), settings)):
        light = np.atleast_3d(pixels.astype(float) - next(empty)[0]).mean(axis=2)
        assert light[mask].min(initial=1) > 0
        assert not light[cv2.dilate(mask.view(np.uint8), np.ones((17, 17), np.uint8)) == 0].any()
        back = cv2.invertAffineTransform(moving.poses[time])
        places += list(truth.centres @ back[:, :2].T + back[:, 2])
    # Taken back into the scene, the labels of all frames fall on the three places where the targets rest.
    assert len(places) > 18
    distances = np.linalg.norm(np.array(places)[:, None] - places, axis=2)
    assert len(np.unique(distances < 1.5, axis=0)) == 3


def test_a_target_that_the_camera_leaves_behind_has_no_label():
    settings = SceneSettings(scene="space", width=64, height=64, frames=21, targets=1, speed=0, pan=10)
    counts = [len(truth) for _, truth, _ in simulate_clip(seeded(0), settings)]
    assert (counts[0], counts[10], counts[-1]) == (0, 1, 0)
