"""Footage with known movers, for the benchmark and the tests of `mover`."""

import cv2
import numpy as np


def add_spot(frame, x, y, peak, sigma=1.0):
    """Add a Gaussian spot in place. In noise of deviation 1, its matched SNR is peak * sigma * sqrt(pi)."""
    reach = int(4 * sigma) + 1
    top, left = max(round(y) - reach, 0), max(round(x) - reach, 0)
    part = frame[top : max(round(y) + reach + 1, 0), left : max(round(x) + reach + 1, 0)]
    rows, columns = np.ogrid[top : top + part.shape[0], left : left + part.shape[1]]
    part += peak * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))


def straight_paths(rng, count, times, shape, speeds):
    """(T, count, 2) places that stay inside a frame of `shape`."""
    angles, times = rng.uniform(0, 2 * np.pi, count), np.asarray(times, float)
    velocities = rng.uniform(*speeds, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    margins = np.abs(velocities) * np.ptp(times) / 2 + 12
    middles = rng.uniform(margins, np.array(shape[::-1]) - margins)
    return middles + (times - (times[0] + times[-1]) / 2)[:, None, None] * velocities


def with_spots(frames, paths, peak, sigma=1.0):
    """Copies of the frames, with a spot at each of the (T, N, 2) places."""
    frames = [np.array(frame, np.float32) for frame in frames]
    for frame, places in zip(frames, paths, strict=True):
        for place in places:
            add_spot(frame, *place, peak, sigma)
    return frames


def stars(rng, shape, count, least=3.0, most=300.0):
    """A field whose peaks follow a power law."""
    sky = np.zeros(shape, np.float32)
    for x, y, power in zip(*rng.uniform(0, shape[::-1], (count, 2)).T, rng.pareto(1, count), strict=True):
        add_spot(sky, x, y, min(least * (1 + power), most), 1.2)
    return sky


def texture(rng, shape, contrast=10.0):
    ground = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), None, 2)
    return ground * contrast / ground.std()


def matches(found, paths, distance=3.0):
    """Which of the (T, N, 2) places have a detection, and the other detections of each frame."""
    hits, false = np.zeros(paths.shape[:2], bool), []
    for own, places, hit in zip(found, paths, hits, strict=True):
        apart = np.linalg.norm(own.centres[:, None] - places, axis=2)
        hit[:] = (apart <= distance).any(axis=0)
        taken = apart.argmin(axis=0)[hit] if hit.any() else []
        false.append(own[~np.isin(np.arange(len(own)), taken)])
    return hits, false
