"""Whether straight paths hold targets, and in which of their frames.

A sum that passes its threshold may still be a cosmic ray, a light, a blinking pixel, a stripe or cloud. Each
of those has a test here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dimspot.detections import Array
from dimspot.detectors.mover.window import Window, square
from dimspot.theory.paths import LEAST_FRAMES

SPIKE = 2.5
"""Deviations above a path's median at which a value is cut, unless its neighbours in time are as high."""
DOUBT = 0.4
"""Deviations that frames at a path's ends may cost it and still count, since a dim target often dips."""
STILL_PLACES = 6
"""At so many of a path's brightest places, it is asked whether standing still would explain it."""
STILL_IN_SCENE, STILL_ON_SENSOR = 0.8, 0.98
"""It would if it gives this share of the squared significance. The second is higher, since a camera that
follows a target keeps it near one pixel."""
LEAST_TRAVEL = 0.7
"""Pixels by which a target must move on the sensor. Nothing tells one that does not from a faulty pixel."""
FAINT, FAINT_ON_SENSOR, FAINT_TRAVEL = 7, 0.92, 1.5
"""Below this SNR a path may be what is left of the pattern, and those two limits are stricter."""
MOVING_PRICE = 12
"""The squared significance that a path gains over one place merely by being chosen from so many more."""
USUAL_EXCESS = 1.12
"""By chance, the paths beside one in white noise seldom seem to add up by more than this factor."""
CLUTTER_POWER = 3
"""Clutter that lasts has far longer tails than noise, so its excess counts several times over."""
_LINE = np.array([-15, -12, -9, -6, 6, 9, 12, 15])
_RING = square(24, 4)[np.hypot(*square(24, 4).T) > 10]


@dataclass(frozen=True)
class Evidence:
    """What speaks for a target on each of K paths."""

    paths: Array
    """(K, T, 2), from the frame `start` of the window."""
    start: int
    signs: Array
    values: Array
    """(K, T) along the paths; 0 outside the frames that hold the target."""
    held: Array
    """(K, T) booleans that mark those frames, which are consecutive."""
    significance: Array
    needed: Array
    clutter: Array
    """By how much neighbouring paths add up faster than white noise does; at least 1."""

    def __getitem__(self, rows: Array) -> "Evidence":
        return self._mapped(lambda key: vars(self)[key][rows])

    def __add__(self, other: "Evidence") -> "Evidence":
        return self._mapped(lambda key: np.concatenate([vars(self)[key], vars(other)[key]]))

    def _mapped(self, column: Callable[[str], Any]) -> "Evidence":
        return replace(self, **{key: column(key) for key in vars(self) if key != "start"})

    def passing(self) -> "Evidence":
        return self[self.significance >= self.needed]


def weigh(window: Window, paths: Array, start: int, signs: Array, thresholds: Array) -> Evidence:
    """Those of the (K, T, 2) `paths` from frame `start` on that hold a target of their sign.

    `thresholds` holds the significance that is needed over each number of frames.
    """
    values = _without_spikes(signs[:, None] * window.along(paths, start)[..., 0].T)
    significance, firsts, stops = _spans(values, window.weights[start:])
    margins = significance - thresholds[stops - firsts]
    best = margins.argmax(axis=1)
    longest = np.argmax((stops - firsts) * (margins >= margins.max(axis=1, keepdims=True) - DOUBT), axis=1)
    frames = np.arange(paths.shape[1])
    held = (frames >= firsts[longest, None]) & (frames < stops[longest, None])
    own, needed = significance[np.arange(len(best)), best], thresholds[(stops - firsts)[best]]
    found = Evidence(paths, start, signs, values * held, held, own, needed, np.ones(len(paths))).passing()
    if len(found.paths):
        for places in (1, STILL_PLACES):  # In clutter, the first place rules out most paths.
            found = found[~_stands_still(window, found, places)]
        found = replace(found, significance=found.significance - _owed_to_a_line(window, found)).passing()
        clutter = _clutter(window, found)
        found = replace(found, significance=found.significance / clutter**CLUTTER_POWER, clutter=clutter)
    return found.passing()


def _spans(values: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The significance of (..., T) values over runs of frames, and each run's first frame and stop."""
    count = values.shape[-1]
    edges = np.unique(np.linspace(0, count, min(count, 32) + 1).round().astype(int))
    firsts, stops = (edges[each] for each in np.triu_indices(len(edges), 1))
    totals, squares = (
        np.insert(each.cumsum(axis=-1), 0, 0, axis=-1) for each in (values * weights, weights**2)
    )
    deviations = np.sqrt(squares[stops] - squares[firsts] + 1e-6)
    return (totals.take(stops, axis=-1) - totals.take(firsts, axis=-1)) / deviations, firsts, stops


def _without_spikes(values: Array) -> Array:
    lasting = sliding_window_view(values, LEAST_FRAMES, axis=1).min(axis=2)
    lasting = np.pad(lasting, ((0, 0), (LEAST_FRAMES - 1,) * 2), mode="edge")
    lasting = sliding_window_view(lasting, LEAST_FRAMES, axis=1).max(axis=2)
    usual = np.sort(values)[:, (values.shape[1] - 2) // 2, None]
    return np.clip(values, -SPIKE, np.maximum(2 * lasting, usual + SPIKE))


def _stands_still(window: Window, found: Evidence, tried: int) -> Array:
    """(K,) whether one of the `tried` brightest places, in the scene or on the sensor, explains each path."""
    count, frames = found.values.shape
    pixels = window.on_sensor(found.paths, found.start)
    brightest = np.argsort(-found.values)[:, :tried, None]
    in_scene, on_sensor = (
        np.take_along_axis(paths, brightest, axis=1).reshape(-1, 1, 2).repeat(frames, axis=1)
        for paths in (found.paths, pixels)
    )
    places = np.vstack([in_scene, window.in_scene(on_sensor, found.start)])
    values = window.along(places, found.start).T.reshape(2, count, brightest.shape[1], frames)
    values = values * (found.signs[:, None] * found.held)[:, None]
    # A cosmic ray on the path is no reason to think that it stands still.
    values = np.minimum(values, 1.5 * found.values.max(axis=1)[:, None, None])
    shares = (
        _spans(values, window.weights[found.start :])[0].max(axis=(2, 3)) ** 2 + MOVING_PRICE
    ) / found.significance**2
    shown = np.where(found.held[..., None], pixels, np.nan)
    travel = np.hypot(*(np.nanmax(shown, axis=1) - np.nanmin(shown, axis=1)).T)
    faint = found.values.sum(axis=1) < FAINT * found.held.sum(axis=1)
    pattern = faint & ((shares[1] > FAINT_ON_SENSOR) | (travel < FAINT_TRAVEL))
    return (shares[0] > STILL_IN_SCENE) | (shares[1] > STILL_ON_SENSOR) | (travel < LEAST_TRAVEL) | pattern


def _owed_to_a_line(window: Window, found: Evidence) -> Array:
    """The significance that paths owe to a line along or across them: a stripe, or the edge of a cloud."""
    count, frames = found.values.shape
    heading = np.arctan2(*(found.paths[:, -1] - found.paths[:, 0]).T[::-1])[:, None] + (0, np.pi / 2)
    offsets = np.stack([np.cos(heading), np.sin(heading)], axis=-1)[:, :, None] * _LINE[:, None]
    places = (found.paths[:, None, None] + offsets[..., None, :]).reshape(-1, frames, 2)
    values = (
        window.along(places, found.start).T.reshape(count, 2, len(_LINE), frames).clip(-3, 3).mean(axis=2)
    )
    sums = np.einsum("kdt,kt->kd", values, found.signs[:, None] * found.held).max(axis=1)
    return 2 * np.maximum(sums / np.sqrt(found.held.sum(axis=1)) - 1.5 / np.sqrt(len(_LINE)), 0)


def _clutter(window: Window, found: Evidence) -> Array:
    """Cloud, water and compression last from frame to frame, and make the paths beside one add up too."""
    beside = window.along(found.paths, found.start, _RING).clip(-3, 3) * found.held.T[..., None]
    sums = beside.sum(axis=0) ** 2
    # Another target among them is no clutter.
    sums = np.minimum(sums, 6 * sums.mean(axis=1, keepdims=True))
    excess = np.sqrt(sums.sum(axis=1) / ((beside**2).sum(axis=(0, 2)) + 1e-9))
    return np.maximum(excess / USUAL_EXCESS, 1)
