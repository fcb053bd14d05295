"""Pairing tracks with detections one to one, at the least total cost."""

import numpy as np

from dimspot.detections import Array

GATE = 15.0
"""The highest cost of a link. A steady target of 3 pixels may stray about 7 pixels from its course."""
_CANDIDATES = 8
"""In a crowd, each track considers only this many of the nearest detections."""
_STRIP = 250
"""How many tracks are paired at a time, in a crowd."""
_FEW_PAIRS = 1000
"""Up to this many, comparing every track with every detection is quicker than building a tree."""


def link(expected: Array, variance: Array, penalty: Array, centres: Array) -> tuple[Array, Array]:
    """The rows of `expected` (T, 2) and of `centres` (N, 2) that are paired, one to one.

    A link costs its squared distance over the track's (T,) `variance`, plus the track's (T,) `penalty`.
    """
    if len(expected) * len(centres) <= _FEW_PAIRS:
        squares = ((expected[:, None] - centres) ** 2).sum(axis=2)
        old, new = np.nonzero(squares / variance[:, None] + penalty[:, None] <= GATE)
        if len(old) == len(set(old.tolist())) == len(set(new.tolist())):  # No rivals, as in most frames.
            return old, new
    pairs = np.full(len(expected), -1)
    if len(expected) and len(centres):
        from scipy.spatial import KDTree  # Still images do not wait for SciPy.

        distances, near = KDTree(centres).query(expected, k=_CANDIDATES)
        costs = distances**2 / variance[:, None] + penalty[:, None]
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
    costs = np.column_stack([costs, np.full(len(costs), GATE)])
    allowed = costs <= GATE
    candidates, columns = np.unique(near[allowed], return_inverse=True)
    # The solver reads 0 as no link, and whole numbers spare it ties that rounding would blur.
    weights = np.rint(100 * (costs[allowed] - costs.min())) + 1
    graph = csr_array((weights, columns, np.append(0, allowed.sum(axis=1).cumsum())))
    return np.maximum(candidates[min_weight_full_bipartite_matching(graph)[1]], -1)
