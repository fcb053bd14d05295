"""From a filter's contrast in grey levels to a confidence that ignores gain, offset and bit depth."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dimspot.detections import Array

BLOCK = 8
SPAN = 5
RANK = 7
CEILING = 50
GATE = 15
GLOBAL = 0.5


def confidence(contrast: Array, image: Array, dark: bool) -> Array:
    span = float(image.max()) - float(image.min())
    if not span:
        return np.zeros_like(contrast)
    contrast = contrast / np.float32(span)
    padded = cv2.copyMakeBorder(
        contrast, 0, -image.shape[0] % BLOCK, 0, -image.shape[1] % BLOCK, cv2.BORDER_REFLECT
    )
    power = cv2.resize(padded * padded, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    windows = sliding_window_view(np.pad(power, SPAN // 2, mode="reflect"), (SPAN, SPAN))
    scale = np.sqrt(np.sort(windows.reshape(*power.shape, -1))[..., -RANK])
    scale = np.maximum(scale, max(GLOBAL * scale.mean(), 0.002))
    scale = cv2.resize(scale, padded.shape[::-1])[: image.shape[0], : image.shape[1]]
    hat = cv2.morphologyEx(
        image.astype(np.float32),
        cv2.MORPH_BLACKHAT if dark else cv2.MORPH_TOPHAT,
        np.ones((GATE, GATE), np.uint8),
    )
    return np.minimum(contrast, hat / np.float32(span)) / scale
