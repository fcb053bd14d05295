"""Draws docs/mover.png: a simulated target that no one frame shows, as `mover` finds it.

Run it from the repository's root.
"""

import cv2
import matplotlib.pyplot as plt
import numpy as np

import dimspot
from dimspot.simulate.planting import seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings

SIDE, FRAMES, PEAK = 128, 48, 1.3
SCENE = SceneSettings.model_validate(
    {"scene": "space", "width": SIDE, "height": SIDE, "frames": FRAMES, "pan": 0}
    | {"kind": "movers", "targets": 1, "peak": PEAK, "sigma": 1.2, "speed": 1.6}
)
SHOWN = 12
"""The frame in the picture."""
FOUND, TRUE = "#ffb000", "#4fc3f7"


def added_along(frames: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """The mean of the frames less their scene, each shifted so that a target at `velocity` stands still."""
    shifts = np.outer(SHOWN - np.arange(FRAMES), velocity)
    moved = [
        cv2.warpAffine(residue, np.column_stack([np.eye(2), shift]), (SIDE, SIDE))
        for residue, shift in zip(frames - np.median(frames, axis=0), shifts, strict=True)
    ]
    return np.mean(moved, axis=0)


def main() -> None:
    pixels, truths, _ = zip(*simulate_clip(seeded(0), SCENE), strict=True)
    found = dimspot.Detections.join(list(dimspot.load("mover").detect_sequence(pixels)))
    frames, true = np.float32(pixels), np.vstack([truth.centres for truth in truths])
    frame, total = frames[SHOWN], added_along(frames, np.median(found.velocities, axis=0))
    sky, noise = np.median(frame), np.diff(frames, axis=0).std() / np.sqrt(2)

    figure, (single, added, track) = plt.subplots(1, 3, figsize=(10.5, 3.8), layout="constrained")
    for panel in (single, track):
        panel.imshow(frame, cmap="gray", vmin=sky - 3 * noise, vmax=sky + 8 * noise)
    added.imshow(total, cmap="gray", vmin=-0.3 * total.max(), vmax=total.max())
    for panel in (single, added):
        panel.add_patch(plt.Circle(true[SHOWN], 7, fill=False, color=TRUE))
    track.plot(*true.T, color=TRUE, linewidth=1, label="True path")
    track.plot(*found.centres.T, ".", color=FOUND, markersize=4, label="Detections")
    track.legend(loc="best")
    single.set(title=f"One frame: a peak of {PEAK} x the noise")
    added.set(title=f"{FRAMES} frames added along its path")
    track.set(title="Its track, as mover found it")
    for panel in figure.axes:
        panel.set_axis_off()
    figure.savefig("docs/mover.png", dpi=100)


if __name__ == "__main__":
    main()
