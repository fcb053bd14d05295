"""A perceptual hash of a frame, and the search for hashes that are alike."""

from collections.abc import Iterator

import cv2
import imagehash
import numpy as np
from PIL import Image

from dimspot.detections import Array
from dimspot.pixels import as_frame, grey
from dimspot.pixels.missing import fill_missing

SIDE = 11
"""The hash has the signs of SIDE x SIDE cosine terms. The usual 8 x 8 match by chance in large data sets."""
BYTES = 16
ALIKE = 20
"""The most bits in which near-copies differ. Past it, different skies with a roof in one corner match."""

THUMBNAIL = 4 * SIDE
SHADING_DEGREE = 4
"""Of the polynomial that takes out gradients and vignetting, which unrelated skies have in common."""
CLIPPED_SHARE = 0.02
"""The share of the thumbnail that is clipped, so that a small bright target does not decide the hash."""
LEAST_TEXTURE = 0.05
"""The share of the thumbnail that must show some detail. Noise-free skies have 0.4%, real ones over 10%."""
_SHADING = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, THUMBNAIL), SHADING_DEGREE))[0]

SORTS = 40
"""How many orders of the bits are searched. Each finds a pair that agrees in its first few bits."""
SORT_NEIGHBOURS = 2
"""How many hashes on each side of its place in a sorted list a query is compared with."""


def perceptual_hash(pixels: Array) -> bytes | None:
    """The pHash of a frame's background, or None if the frame is too plain to be known by it.

    Args:
        pixels: (H, W) or (H, W, bands), of any type and range. Missing pixels are filled first.
    """
    filled, missing = fill_missing(as_frame(pixels))
    scene = grey(filled if missing is None else filled[_inside_bars(missing)]).astype(np.float32, copy=False)
    small = cv2.resize(scene, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    rounding = 4 * np.spacing(np.abs(small).max())
    if not np.mean(np.abs(small - cv2.medianBlur(small, 3)) > rounding) >= LEAST_TEXTURE:
        return None
    detail = small - _SHADING @ (_SHADING.T @ small @ _SHADING) @ _SHADING.T
    detail = np.clip(detail / np.quantile(np.abs(detail), 1 - CLIPPED_SHARE), -1, 1)
    picture = Image.fromarray(np.rint(128 + 127 * detail).astype(np.uint8))
    return np.packbits(imagehash.phash(picture, SIDE).hash).tobytes()


def _inside_bars(missing: Array) -> tuple[slice, ...]:
    """The picture in a letterboxed frame, given its (H, W) missing pixels. Bars come in equal pairs."""
    blank = (missing.min(axis=1), missing.min(axis=0))
    bars = [min(lines.argmin(), lines[::-1].argmin()) for lines in blank]
    return tuple(slice(bar, side - bar) for bar, side in zip(bars, missing.shape, strict=True))


def distance(first: bytes, second: bytes) -> int:
    """The number of bits in which two hashes differ."""
    return (int.from_bytes(first) ^ int.from_bytes(second)).bit_count()


def close_pairs(queries: bytes, known: bytes) -> Iterator[tuple[Array, Array, Array]]:
    """Pairs of hashes that are alike, however one frame is flipped or turned by right angles.

    Comparing all pairs would take quadratic time. As in Charikar's search (STOC 2002), `known` is sorted
    by its bits in several random orders, and a query is compared only with its neighbours in each.

    Args:
        queries: Hashes, end to end.
        known: Likewise.

    Yields:
        Batches of (N,) positions in `queries`, positions in `known`, and distances in bits. A pair may come
        more than once. Of many hashes that are alike, each is paired with some, and not with all.
    """
    if not (queries and known):
        return
    turned, fixed = _orientations(_bits(queries)), _bits(known)
    turned_words, fixed_words = _words(turned), _words(fixed)
    rng = np.random.default_rng(0)
    for _ in range(SORTS):
        leading = rng.permutation(SIDE * SIDE)[:32]
        keys, sought = (
            np.packbits(bits[leading], axis=0).T.copy().view(">u4")[:, 0] for bits in (fixed, turned)
        )
        order = np.argsort(keys, kind="stable")
        places, words = np.searchsorted(keys[order], sought), fixed_words[:, order]
        for step in range(-SORT_NEIGHBOURS, SORT_NEIGHBOURS):
            near = np.clip(places + step, 0, len(order) - 1)
            apart = np.bitwise_count(turned_words ^ words.take(near, axis=1)).sum(axis=0, dtype=np.uint8)
            found = np.flatnonzero(apart <= ALIKE)
            yield found % (len(queries) // BYTES), order[near[found]], apart[found]


def _bits(hashes: bytes) -> Array:
    """(SIDE * SIDE, N) booleans."""
    rows = np.frombuffer(hashes, np.uint8).reshape(-1, BYTES)
    return np.unpackbits(rows.T, axis=0, count=SIDE * SIDE).astype(bool, order="C")


def _words(bits: Array) -> Array:
    """(2, N) 64-bit words."""
    return np.packbits(bits, axis=0).T.copy().view(np.uint64).T.copy()


def _orientations(bits: Array) -> Array:
    """(SIDE * SIDE, 8 N): a flip negates the odd cosine terms along its axis, and a transpose swaps axes."""
    square = bits.reshape(SIDE, SIDE, -1)
    rows, columns = np.indices((SIDE, SIDE, 1))[:2] % 2 == 1
    flips = (False, rows, columns, rows ^ columns)
    turned = [terms ^ flip for terms in (square, square.swapaxes(0, 1)) for flip in flips]
    return np.concatenate(turned, axis=2).reshape(SIDE * SIDE, -1)
