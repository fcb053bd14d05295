"""Linking detections from frame to frame."""

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError

# One row per track. Both axes share the 2x2 covariance of (position, velocity), as their noise is the same.
_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("hits", np.int64),
        ("missed", np.int64),
        ("size", np.float64),
        ("state", np.float64, (2, 2)),  # Rows: position, velocity. Columns: x, y.
        ("covariance", np.float64, (2, 2)),
    ]
)
_STEP = np.array([[1.0, 1.0], [0.0, 1.0]])
_PUSH = np.array([[0.25, 0.5], [0.5, 1.0]])  # What one frame of unit acceleration adds to the covariance.
_GATE = 15.0  # The highest cost of a link. A steady 3-pixel target may stray about 7 pixels from its course.
_CANDIDATES = 8
_STRIP = 250
_FEW = 1000


class Tracker:
    """Gives each detection of one video the id of its track, counting from 1.

    Each track is a constant-velocity Kalman filter. A new target may move up to `max_speed` pixels a frame,
    and a box about its own size more. A track outlives as many missed frames in a row as it has had
    detections, up to `max_gap`. Classes play no part, since a distant target's class often flickers.
    """

    def __init__(self, max_speed: float = 10, max_gap: int = 3) -> None:
        if not 0 < max_speed < np.inf or max_gap < 0:
            raise DimspotError(
                f"max_speed must be above 0 and max_gap at least 0, not {max_speed}, {max_gap}."
            )
        self._max_speed, self._max_gap = max_speed, max_gap
        self._tracks = np.zeros(0, _TRACK)
        self._started = 0

    @property
    def hits(self) -> dict[int, int]:
        """For each track that may yet go on, in how many frames it has been seen."""
        return dict(zip(self._tracks["id"].tolist(), self._tracks["hits"].tolist(), strict=True))

    def update(self, found: Detections) -> Array:
        """The (N,) track ids of the next frame's detections. Call it for empty frames too."""
        tracks, sizes = self._tracks, np.sqrt(found.boxes[:, 2:].prod(axis=1))
        acceleration = 0.5 + 0.06 * tracks["size"]
        tracks["state"] = _STEP @ tracks["state"]
        tracks["covariance"] = (
            _STEP @ tracks["covariance"] @ _STEP.T + acceleration[:, None, None] ** 2 * _PUSH
        )
        tracks["missed"] += 1

        jitter = _jitter(tracks["size"])
        spread = tracks["covariance"][:, 0, 0] + jitter
        # A vague track pays for its vagueness, or it would take the detections of a sure one. A fast
        # target's first link is vague by design, so the price is set by `max_speed`.
        vagueness = 2 * np.log(spread / jitter / max(self._max_speed / 10, 1) ** 2)
        old, new = _link(tracks["state"][:, 0], spread, vagueness, found.centres)

        covariance = tracks["covariance"][old]
        gain = covariance[:, :, :1] / spread[old, None, None]
        tracks["state"][old] += gain * (found.centres[new] - tracks["state"][old, 0])[:, None]
        tracks["covariance"][old] = covariance - gain * covariance[:, :1]
        tracks["size"][old] = (tracks["size"][old] + sizes[new]) / 2
        tracks["hits"][old] += 1
        tracks["missed"][old] = 0

        ids = np.zeros(len(found), np.int64)
        ids[new] = tracks["id"][old]
        born = self._start(found.centres[ids == 0], sizes[ids == 0])
        ids[ids == 0] = born["id"]
        alive = tracks["missed"] <= np.minimum(tracks["hits"], self._max_gap)
        self._tracks = np.concatenate([tracks[alive], born])
        return ids

    def _start(self, centres: Array, sizes: Array) -> Array:
        born = np.zeros(len(centres), _TRACK)
        born["id"] = self._started + 1 + np.arange(len(born))
        born["hits"], born["size"] = 1, sizes
        born["state"][:, 0] = centres
        born["covariance"][:, 0, 0] = _jitter(sizes)
        born["covariance"][:, 1, 1] = ((self._max_speed + sizes) / 3) ** 2
        self._started += len(born)
        return born


def _jitter(sizes: Array) -> Array:
    """The variance of a measured centre, in square pixels."""
    return (0.7 + 0.1 * sizes) ** 2


def _link(expected: Array, spread: Array, vagueness: Array, centres: Array) -> tuple[Array, Array]:
    """The rows of `expected` (T, 2) and of `centres` (N, 2) that are paired, one to one."""
    if len(expected) * len(centres) <= _FEW:
        squares = ((expected[:, None] - centres) ** 2).sum(axis=2)
        old, new = np.nonzero(squares / spread[:, None] + vagueness[:, None] <= _GATE)
        if len(old) == len(set(old.tolist())) == len(set(new.tolist())):  # No rivals, as in most frames.
            return old, new
    pairs = np.full(len(expected), -1)
    if len(expected) and len(centres):
        from scipy.spatial import KDTree  # Still images do not wait for SciPy.

        distances, near = KDTree(centres).query(expected, k=_CANDIDATES)
        costs = distances**2 / spread[:, None] + vagueness[:, None]
        taken = np.zeros(len(centres) + 1, bool)  # The last is written to by misses, and never allowed.
        # The solver's time grows with the square of its input. So it gets two strips of the frame at a time,
        # from left to right, and its answer is kept for the first.
        order = np.argsort(expected[:, 0], kind="stable")
        for start in range(0, len(order), _STRIP):
            rows = order[start : start + 2 * _STRIP]
            chosen = _cheapest(np.where(taken[near[rows]], np.inf, costs[rows]), near[rows])[:_STRIP]
            pairs[rows[:_STRIP]], taken[chosen] = chosen, True
    return np.flatnonzero(pairs >= 0), pairs[pairs >= 0]


def _cheapest(costs: Array, near: Array) -> Array:
    """For each track, one of its (T, K) `near` detections or -1, each used once, at the least total cost."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each track has a negative candidate of its own, which stands for a miss.
    near = np.column_stack([near, -1 - np.arange(len(near))])
    costs = np.column_stack([costs, np.full(len(costs), _GATE)])
    allowed = costs <= _GATE
    candidates, columns = np.unique(near[allowed], return_inverse=True)
    # The solver reads 0 as no link, and whole numbers spare it ties that rounding would blur.
    weights = np.rint(100 * (costs[allowed] - costs.min())) + 1
    graph = csr_array((weights, columns, np.append(0, allowed.sum(axis=1).cumsum())))
    return np.maximum(candidates[min_weight_full_bipartite_matching(graph)[1]], -1)
