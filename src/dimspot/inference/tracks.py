"""Linking detections from frame to frame."""

from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.inference.assignment import GATE, link

CONFIRMED = 3
"""A track with fewer detections is a flicker: chance alone often puts two false alarms close together."""

# One row per track. Both axes share the 2x2 covariance of (position, velocity), as their noise is the same.
_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("hits", np.int64),
        ("missed", np.int64),  # Frames in a row without a detection, however weak.
        ("weak", np.int64),  # Weak detections since the last full one.
        ("size", np.float64),
        ("state", np.float64, (2, 2)),  # Rows: position, velocity. Columns: x, y.
        ("covariance", np.float64, (2, 2)),
    ]
)
_POSITION, _VELOCITY = 0, 1
_GAP_SECONDS, _GAP_FRAMES = 2.0, 10
"""The default gap is the longer of these."""
_MISSES_PER_HIT = 3
"""A confirmed track earns its gap by being seen, so that a short one cannot collect stray false alarms."""
_WEAK_GAPS = 5
"""Weak detections alone carry a track for at most this many gaps, lest clutter keep it alive for ever."""
_OUTAGE = 100
"""No track outlives a jump in time of this many frames, unless `max_gap` allows it."""
_ACCELERATION, _ACCELERATION_PER_SIZE = 0.5, 0.06
"""The process noise, in pixels a frame squared. A larger target is nearer, and so seems to turn faster."""
_JITTER, _JITTER_PER_SIZE = 0.7, 0.1
"""The standard deviation of a measured centre, in pixels."""
_VELOCITY_VARIANCE = 0.5**2
"""Of a velocity that a detector measured, in pixels a frame."""
_USUAL_SPEED = 10
"""The default `max_speed`, for which the price of a link was chosen."""
_LOST_SIZES, _LOST_SPEED_SHARE = 2.0, 0.3
"""A lost target is sought within this many of its sizes, and this share of `max_speed` for each frame."""
_EVEN_TIMES = 0.1
"""An interval within this share of the usual one is not worth a second prediction."""
_INTERVALS = 15
"""A frame's usual duration is the median of this many of the latest."""


@dataclass(frozen=True, eq=False)
class TrackStep:
    """What a tracker made of one frame, and all that it knew just after it."""

    ids: Array
    """(N,) the track of each detection."""
    weak: Detections
    """The weak detections that continued a track, with their `tracks`."""
    _tracks: Array
    _counters: dict[str, Any]

    @property
    def hits(self) -> dict[int, int]:
        """For each track that may yet go on, how many detections it has had, weak ones aside."""
        return dict(zip(self._tracks["id"].tolist(), self._tracks["hits"].tolist(), strict=True))

    def state(self) -> dict[str, Any]:
        """Plain data that JSON can hold, for `Tracker.restore`."""
        return self._counters | {name: self._tracks[name].tolist() for name in _TRACK.names or ()}


class Tracker:
    """Gives each detection of one video the id of its track, counting from 1.

    Each track is a constant-velocity Kalman filter. Classes play no part, since a distant target's class
    often flickers.

    Args:
        max_speed: How many pixels a frame a new target may move. A box may move about its own size more.
        max_gap: How many frames in a row a track may miss. The default is two seconds' worth, and at
            least 10. A track that has had few detections may miss fewer.
    """

    def __init__(self, max_speed: float = _USUAL_SPEED, max_gap: int | None = None) -> None:
        if not 0 < max_speed < np.inf or (max_gap or 0) < 0:
            raise DimspotError(
                f"max_speed must be above 0 and max_gap at least 0, not {max_speed}, {max_gap}."
            )
        self._max_speed, self._max_gap = max_speed, max_gap
        self._tracks = np.zeros(0, _TRACK)
        self._started, self._frame = 0, -1
        self._time: float | None = None
        self._intervals: list[float] = []

    def update(self, found: Detections) -> Array:
        """The (N,) track ids of the next frame's detections. Call it for empty frames too."""
        return self.step(found).ids

    def step(
        self,
        found: Detections,
        *,
        weak: Detections | None = None,
        motion: Array | None = None,
        frame: int | None = None,
        time: float | None = None,
    ) -> TrackStep:
        """As `update`, with all that is known of the frame.

        Args:
            found: The frame's detections. Their `velocities` are used if they have them.
            weak: Candidates that fell short of the least score. They may continue a track, but start none.
            motion: (3, 3) takes x, y, 1 in the frame before to this one. None stands for a still camera.
            frame: The frame's number, if some may have been skipped.
            time: Seconds on any clock that the whole video shares.
        """
        tracks, elapsed = self._advance(found, motion, self._frame + 1 if frame is None else frame, time)
        gap, weak = self._gap(elapsed), weak or Detections.empty()
        ids, weak_ids = np.zeros(len(found), np.int64), np.zeros(len(weak), np.int64)
        if len(tracks):
            # The surest links come first, so that a doubtful one cannot take their detections.
            self._continue(tracks, tracks["missed"] > 0, found, ids, elapsed)
            self._find_lost(tracks, found, ids, halted=False)
            self._find_lost(tracks, found, ids, halted=True)
            hit = tracks["missed"] == 0
            tracks["hits"][hit] += 1
            tracks["weak"][hit] = 0
            self._continue(tracks, ~hit & (tracks["weak"] < _WEAK_GAPS * gap), weak, weak_ids, elapsed)
            tracks["weak"] += ~hit & (tracks["missed"] == 0)
            earned = tracks["hits"] * np.where(tracks["hits"] < CONFIRMED, 1, _MISSES_PER_HIT)
            tracks = tracks[tracks["missed"] <= np.minimum(earned, gap)]
        if not ids.all():
            born = self._start(found[ids == 0])
            ids[ids == 0], tracks = born["id"], np.concatenate([tracks, born])
        self._tracks = tracks
        counters = {"started": self._started, "frame": self._frame, "time": self._time}
        kept = replace(weak, tracks=weak_ids)[weak_ids > 0] if len(weak) else weak
        return TrackStep(ids, kept, tracks, counters | {"intervals": self._intervals})

    def cut(self) -> None:
        """End every track, because the next frame shows another scene. Ids go on counting."""
        self._tracks = self._tracks[:0]

    def restore(self, state: dict[str, Any]) -> None:
        """Carry on from a `TrackStep.state`."""
        self._started, self._frame = state["started"], state["frame"]
        self._time, self._intervals = state["time"], state["intervals"]
        self._tracks = np.zeros(len(state["id"]), _TRACK)
        for name in _TRACK.names or ():
            self._tracks[name] = np.reshape(state[name], self._tracks[name].shape)

    def _advance(
        self, found: Detections, motion: Array | None, frame: int, time: float | None
    ) -> tuple[Array, float]:
        """The tracks as they are expected in this frame, and the time since the last.

        The filter's unit of time is a frame of the usual duration.
        """
        frames, last, earlier = max(frame - self._frame, 1), self._time, self._intervals
        self._frame, self._time = frame, time
        elapsed, unit_change = float(frames), 1.0
        if time is not None and last is not None and time > last:
            self._intervals = [*earlier, (time - last) / frames][-_INTERVALS:]
            usual = median_low(self._intervals)
            elapsed, unit_change = (time - last) / usual, usual / median_low(earlier or [usual])
        if not len(self._tracks) or elapsed > _OUTAGE + (self._max_gap or 0):
            return self._tracks[:0], elapsed
        by_time = _predicted(self._tracks, elapsed, motion, unit_change)
        if abs(elapsed * unit_change - frames) > _EVEN_TIMES:
            # Phones and network cameras stamp a frame when it arrives, however evenly it was taken.
            by_count = _predicted(self._tracks, frames, motion)
            if _on_course(by_count, found) > _on_course(by_time, found):
                return by_count, frames
        return by_time, elapsed

    def _gap(self, elapsed: float) -> int:
        if self._max_gap is not None:
            return self._max_gap
        seconds = median_low(self._intervals or [np.inf]) * max(elapsed, 1)
        return max(_GAP_FRAMES, round(_GAP_SECONDS / seconds))

    def _continue(self, tracks: Array, free: Array, found: Detections, ids: Array, elapsed: float) -> None:
        """Link the `free` tracks to the detections that lie on their courses, and write to `ids`."""
        rows = np.flatnonzero(free)
        if not (len(rows) and len(found)):
            return
        jitter = _jitter(tracks["size"][rows])
        variance = tracks["covariance"][rows, 0, 0] + jitter
        # A vague track pays for its vagueness, or it would take the detections of a sure one. A fast
        # target's first link is vague by design, so the price is set by how far it may have moved.
        penalty = 2 * np.log(variance / jitter / max(self._max_speed * elapsed / _USUAL_SPEED, 1) ** 2)
        old, new = link(tracks["state"][rows, _POSITION], variance, penalty, found.centres)
        rows = rows[old]
        _correct(tracks, rows, _POSITION, found.centres[new], jitter[old])
        if found.velocities is not None:
            _correct(tracks, rows, _VELOCITY, found.velocities[new], _VELOCITY_VARIANCE)
        tracks["size"][rows] = (tracks["size"][rows] + _sizes(found)[new]) / 2
        tracks["missed"][rows] = 0
        ids[new] = tracks["id"][rows]

    def _find_lost(self, tracks: Array, found: Detections, ids: Array, halted: bool) -> None:
        """Give what is left over to confirmed tracks nearby, which a jolt or a long gap threw off course.

        A target is sought ahead on its course or, if it has `halted`, where it was last seen.
        """
        rows = np.flatnonzero((tracks["missed"] > 0) & (tracks["hits"] >= CONFIRMED))
        spare = np.flatnonzero(ids == 0)
        if not (len(rows) and len(spare)):
            return
        lost = tracks[rows]
        reach = _LOST_SIZES * lost["size"] + _LOST_SPEED_SHARE * self._max_speed * lost["missed"]
        places = lost["state"][:, _POSITION] - halted * lost["missed"][:, None] * lost["state"][:, _VELOCITY]
        old, new = link(places, reach**2 / GATE, np.zeros(len(rows)), found.centres[spare])
        fresh = self._filters(found[spare[new]])
        for name in ("size", "state", "covariance", "missed"):
            tracks[name][rows[old]] = fresh[name]
        ids[spare[new]] = lost["id"][old]

    def _start(self, found: Detections) -> Array:
        born = self._filters(found)
        born["id"], born["hits"] = self._started + 1 + np.arange(len(born)), 1
        self._started += len(born)
        return born

    def _filters(self, found: Detections) -> Array:
        """Rows of `_TRACK` that know nothing but these detections."""
        rows = np.zeros(len(found), _TRACK)
        rows["size"] = sizes = _sizes(found)
        rows["state"][:, _POSITION] = found.centres
        rows["covariance"][:, 0, 0] = _jitter(sizes)
        if found.velocities is None:  # The highest speed lies three standard deviations out.
            rows["covariance"][:, 1, 1] = ((self._max_speed + sizes) / 3) ** 2
        else:
            rows["state"][:, _VELOCITY], rows["covariance"][:, 1, 1] = found.velocities, _VELOCITY_VARIANCE
        return rows


def moved(matrix: Any, points: Array) -> Array:
    """(..., 2) points after a (3, 3) motion."""
    matrix = np.asarray(matrix)
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _sizes(found: Detections) -> Array:
    return np.sqrt(found.boxes[:, 2] * found.boxes[:, 3])


def _jitter(sizes: Array) -> Array:
    """The variance of a measured centre, in square pixels."""
    return (_JITTER + _JITTER_PER_SIZE * sizes) ** 2


def _on_course(tracks: Array, found: Detections) -> int:
    """How many tracks have a detection just where they expect one."""
    places, variance = tracks["state"][:, _POSITION], _jitter(tracks["size"])
    return len(link(places, variance, np.zeros(len(tracks)), found.centres)[0])


def _predicted(tracks: Array, elapsed: float, motion: Array | None, unit_change: float = 1) -> Array:
    """The tracks moved on by `elapsed` frames, and with the camera. Frames are now `unit_change` as long."""
    tracks = tracks.copy()
    tracks["state"][:, _VELOCITY] *= unit_change
    step = np.array([[1, elapsed], [0, 1]])
    process_noise = np.array([[elapsed**3 / 3, elapsed**2 / 2], [elapsed**2 / 2, elapsed]])
    acceleration = _ACCELERATION + _ACCELERATION_PER_SIZE * tracks["size"]
    tracks["state"] = step @ tracks["state"]
    tracks["covariance"] = (
        step @ tracks["covariance"] @ step.T + acceleration[:, None, None] ** 2 * process_noise
    )
    tracks["missed"] += 1
    if motion is not None:
        tracks["state"] = tracks["state"] @ motion[:2, :2].T
        tracks["state"][:, _POSITION] += motion[:2, 2]
    return tracks


def _correct(tracks: Array, rows: Array, quantity: int, measured: Array, variance: Array | float) -> None:
    """The Kalman update of `rows`, from (N, 2) measurements of their position or their velocity."""
    covariance = tracks["covariance"][rows]
    gain = covariance[:, :, quantity, None] / (covariance[:, quantity, quantity] + variance)[:, None, None]
    tracks["state"][rows] += gain * (measured - tracks["state"][rows, quantity])[:, None]
    tracks["covariance"][rows] = covariance - gain * covariance[:, None, quantity]
