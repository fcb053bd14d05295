"""Lossless compression of one array of any numeric type.

Pixels are taken as unsigned integers. Each band after the first is replaced by its difference from the one
before, and each row by its difference from the row above; Zstandard then packs the bytes plane by plane.
"""

from collections.abc import Sequence

import numpy as np
import zstandard

from dimspot.detections import Array


def bits(array: Array) -> Array:
    """The same memory as unsigned integers, whose differences wrap round and so lose nothing."""
    return array.view(f"<u{array.itemsize}")


def encode(array: Array) -> bytes:
    planes = np.moveaxis(np.atleast_3d(bits(array)), 2, 0).copy()
    for band in range(len(planes) - 1, 0, -1):
        planes[band] -= planes[band - 1]
    steps = np.empty_like(planes)
    steps[:, 0] = planes[:, 0]
    np.subtract(planes[:, 1:], planes[:, :-1], out=steps[:, 1:])
    by_byte = np.ascontiguousarray(steps.reshape(-1, 1).view(np.uint8).T)
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(by_byte.data)


def decode(data: bytes, shape: Sequence[int], dtype: str) -> Array:
    size = np.dtype(dtype).itemsize
    by_byte = np.frombuffer(zstandard.decompress(data), np.uint8).reshape(size, -1)
    planes = by_byte.T.copy().view(f"<u{size}").reshape(-1, *shape[:2])
    # Row by row is several times quicker than cumsum, which NumPy does not vectorise.
    for row in range(1, shape[0]):
        planes[:, row] += planes[:, row - 1]
    for band in range(1, len(planes)):
        planes[band] += planes[band - 1]
    return np.stack(list(planes), axis=2).reshape(shape).view(dtype)
