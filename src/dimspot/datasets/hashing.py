"""A perceptual hash of a frame, and the search for hashes that are alike."""

import cv2
import imagehash
import numpy as np
from PIL import Image

from dimspot.detections import Array
from dimspot.pixels.missing import grey_scene

SIDE = 11
"""The hash has the signs of SIDE x SIDE cosine terms. The usual 8 x 8 match by chance in large data sets."""
BYTES = 16
THUMBNAIL = 4 * SIDE
ALIKE = 20
"""The most bits in which two views of one scene differ. Unrelated frames differ in about 60."""
FAR = 8 * BYTES


def perceptual_hash(pixels: Array) -> bytes | None:
    """The pHash of an (H, W) or (H, W, bands) frame, or None if it shows nothing to know it by."""
    small = cv2.resize(grey_scene(pixels).astype(np.float32), (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (0, 0), 2)
    if not (peak := np.abs(detail).max()):
        return None
    picture = Image.fromarray(np.rint(128 + 127 * detail / peak).astype(np.uint8))
    return np.packbits(imagehash.phash(picture, SIDE).hash).tobytes()


def nearest(queries: Array, known: Array) -> Array:
    """For each of (N, BYTES) hashes, the bits in which the closest of (M, BYTES) `known` differs."""
    return np.array([np.bitwise_count(known ^ query).sum(axis=1).min(initial=FAR) for query in queries])
