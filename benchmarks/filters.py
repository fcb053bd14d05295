"""The filters' score maps beside the quickest other ways to make them, on one thread and 16-bit frames."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import plain_filters
from timing import Row, figure, timed, versus

import dimspot

SIZES = ((320, 256), (1920, 1080))
GOALS = {"lcm": 5, "mpcm": 5, "aagd": 5, "max-median": 20}


def _log(frame):
    frame = frame.astype(np.float32)
    blurred = ((sigma, cv2.GaussianBlur(frame, None, sigma)) for sigma in (1, 1.5, 2.25))
    return np.max([cv2.Laplacian(each, -1, scale=-(sigma**2)) for sigma, each in blurred], axis=0)


def _butterworth(frame):
    from skimage.filters import butterworth

    return butterworth(frame.astype(np.float32), 0.06, order=2)


# Where a library has the filter, or nearly. All of them also meet a plain version on SciPy.
LIBRARIES = {
    "top-hat": {"OpenCV": partial(cv2.morphologyEx, op=cv2.MORPH_TOPHAT, kernel=np.ones((5, 5), np.uint8))},
    "local-mean": {"OpenCV": lambda frame: frame - cv2.boxFilter(frame, cv2.CV_32F, (15, 15))},
    "log": {"OpenCV": _log},
    "butterworth": {"scikit-image": _butterworth},
}


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    for name in (*GOALS, *LIBRARIES):
        detector = dimspot.load(name, threads=1)
        peers = {"SciPy": getattr(plain_filters, name.replace("-", "_"))} | LIBRARIES.get(name, {})
        for width, height in SIZES:
            frame = np.random.default_rng(0).normal(7000, 20, (height, width)).astype(np.uint16)
            detect = min(timed(partial(detector.detect, frame)) for _ in range(3))
            yield versus(
                f"`{name}`, {width} x {height}",
                partial(detector.score_map, frame),
                {peer: partial(call, frame) for peer, call in peers.items()},
                GOALS.get(name, 2),
                f"`detect` takes {figure(detect * 1e3)} ms",
            )
