"""IoU, Pd and Fa beside PyIRSTDMetrics, which must give the same figures."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from timing import Row, race

from dimspot.detections import Array
from dimspot.metrics.pixel import MaskTally

Frames = list[tuple[Array, Array]]


def _frames(shape: tuple[int, int]) -> Frames:
    """True masks of a few blobs, and noisy probabilities that hit some, miss some and add others."""
    rng, frames = np.random.default_rng(0), []
    for _ in range(20):
        points = np.zeros(shape, np.float32)
        points.flat[rng.choice(points.size, 4)] = rng.uniform(8, 25, 4)
        clean = cv2.GaussianBlur(points, (0, 0), 1.5)
        noise = cv2.GaussianBlur(rng.normal(0, 0.45, shape), (0, 0), 1)
        frames.append((clean > 0.3, np.clip(0.6 * clean + noise, 0, 1)))
    return frames


def _ours(frames: Frames) -> list[float | None]:
    tally = MaskTally()
    for truth, scores in frames:
        tally.add(truth, scores > 0.5)
    return list(tally.metrics().values())


def _theirs(frames: Frames) -> list[float]:
    import py_irstd_metrics as peer

    pixels = peer.CMMetrics(metric_handlers={"iou": peer.IoUHandler(sample_based=False)})
    targets = peer.ProbabilityDetectionAndFalseAlarmRate()
    for truth, scores in frames:
        pixels.update(scores, truth)
        targets.update(scores, truth)
    pd, fa = (value.item() for value in targets.get().values())
    return [float(pixels.get()["iou"]["binary"]), pd, fa * 1e6]


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    for height, width in ((256, 256), (512, 640)):
        frames = _frames((height, width))
        np.testing.assert_allclose(_ours(frames), _theirs(frames), rtol=1e-12)
        times = race(partial(_ours, frames), partial(_theirs, frames))
        job = f"IoU, Pd and Fa, {len(frames)} frames of {width}x{height}"
        yield Row(job, "PyIRSTDMetrics", *times, note="equal figures")
