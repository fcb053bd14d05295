"""The camera's motion from frame to frame."""

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels import grey


class Camera:
    """Follows the camera along one stream of frames."""

    def __init__(self) -> None:
        self._last: Array | None = None

    def follow(self, frame: Array, missing: Array | None = None) -> Array | None:
        """(3, 3) takes x, y, 1 in the frame before to `frame`. None for the first frame, and after a cut."""
        last, picture = self._last, cv2.normalize(grey(frame).astype(np.float32), None, 0, 255, 32, cv2.CV_8U)
        self._last = picture
        if last is None or np.abs(np.subtract(last.shape, picture.shape)).max() > 8:
            return None
        motion = np.eye(3)
        corners = cv2.goodFeaturesToTrack(last, 60, 0.01, 8) if last.shape == picture.shape else None
        if corners is not None and len(corners) >= 12:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(last, picture, corners, None)
            affine, agree = cv2.estimateAffinePartial2D(corners, moved, ransacReprojThreshold=0.5)
            if affine is not None and (agree & found).mean() > 0.5:
                motion[:2] = affine
        return motion
