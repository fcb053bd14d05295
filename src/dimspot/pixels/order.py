"""Order statistics for code that runs on every frame. NumPy's own take ten times as long on small arrays."""

import numpy as np

from dimspot.detections import Array


def quantile(values: Array, share: float) -> float:
    """The one of all `values` that has `share` of them below it."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])


def median(values: Array) -> float:
    """The middle one of all `values`, or the higher of the middle two."""
    return quantile(values, 0.5)
