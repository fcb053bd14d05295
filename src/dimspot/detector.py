"""The contract that every detector meets, from a five-line filter to a network."""

import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.errors import DimspotError
from dimspot.pixels import fit
from dimspot.pixels.overlap import overlapped
from dimspot.pixels.stream import SceneFrame, TimedFrame, scene_frames, scenes, windows


@dataclass(frozen=True, eq=False)
class Prediction:
    """All that a detector says of one frame. A box detector has no maps."""

    detections: Detections
    score_map: Array | None = None
    """(H, W) the method's output as it is defined."""
    confidence: Array | None = None
    """(H, W) the output on the scale of `min_score` and of the detections' scores."""
    mask: Array | None = None
    """(H, W) the pixels whose confidence reaches `min_score`."""
    weak: Detections | None = None
    """Candidates that fall a little short of `min_score`. They may continue a track, and start none."""
    motion: Array | None = None
    """(3, 3) the camera's, from the frame before: see `SceneFrame.motion`."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """One detection of a track, as a `TrackClassifier` is shown it."""

    image: Array
    """(H, W) or (H, W, bands): the frame, as it was read."""
    centre: Array
    """(2,) x, y in pixel indices."""
    size: float
    """The longer side of the box, in pixels."""
    time: float
    """In seconds. Frames that have no times are taken to come 25 to a second."""
    travelled: Array
    """(2,) x, y in pixels since the track began, with the camera's motion taken away."""
    class_probabilities: Array
    """(K,) the mean of what the detector said in each of the track's frames so far."""


class TrackClassifier(Protocol):
    """Names a target from all of its track so far. A detector may offer one as its `track_classifier`."""

    def __call__(self, sighting: Sighting, memory: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        """Take the next detection of a track.

        Args:
            sighting: The detection.
            memory: What the last call for this track returned, or at first `{}`. It must not be changed.

        Returns:
            (K,) probabilities over the detector's `classes`, and the new memory. JSON must be able to hold
            that, and it must not grow with the track's length.
        """


class NoMotionWarning(UserWarning):
    """A detector that needs motion was given a lone frame."""


class Detector:
    """Finds targets in frames. `dimspot.load` makes one."""

    name: str
    """As messages call it."""
    min_score: float
    """The least score that is reported."""
    classes: tuple[str, ...] = (DEFAULT_CLASS,)
    """The names that it can give a target."""
    probabilities: bool = False
    """Whether scores are probabilities, from 0 to 1."""
    before: int = 0
    """How many frames a temporal detector wants before the one that it reports on."""
    after: int = 0
    """How many it wants after that one."""
    track_classifier: TrackClassifier | None = None
    """Names the tracks of a detector that gives class probabilities. With None, those are averaged."""
    rate_setting: ClassVar[str | None] = None
    """The keyword that asks for a false-alarm rate. Given, it takes the place of a model file's threshold."""
    identity: str | None = None
    """Names all that decides its results, so that `detect` can carry on an earlier run. None never does."""
    loaded_from: dict[str, Any] | None = None
    """What `dimspot.load` made it from: the `model`, its `settings`, and any `file`, as suffix and bytes."""

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        """`window` holds finite frames of one size; `missing` marks the filled gaps of `window[before]`.

        A detector overrides either this or `_stream`.
        """
        raise NotImplementedError

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        """One prediction for each frame that is not context, in order.

        A detector that keeps state along a sequence overrides this, and holds that state in local variables.
        """
        return overlapped(self._report, self._windows(frames), threads if threads > 1 else 0, _pixel_count)

    def _report(self, window: Sequence[SceneFrame]) -> Prediction:
        own = window[self.before]
        return self._predict([fit(frame.pixels, own.pixels.shape) for frame in window], own.missing)

    def _windows(self, frames: Iterable[SceneFrame]) -> Iterator[list[SceneFrame]]:
        """Each frame that is not context, among the neighbours that show the same scene."""
        for scene in scenes(frames):
            for window in windows(scene, self.before, self.after):
                if not window[self.before].context:
                    if self.temporal and all(frame is window[0] for frame in window):
                        self._warn_of_no_motion()
                    yield window

    def _warn_of_no_motion(self) -> None:
        warnings.warn(
            f"{self.name} finds targets by their motion, and was given a frame with no others of its scene. "
            "Give it a video or a sequence; in Python, call detect_sequence(frames) and not detect(frame).",
            NoMotionWarning,
            stacklevel=1,
        )

    @property
    def temporal(self) -> bool:
        """Whether it looks at a frame's neighbours."""
        return bool(self.before or self.after)

    def predict_sequence(
        self, frames: Iterable[ArrayLike | TimedFrame], *, threads: int = 1, camera: bool = False
    ) -> Iterator[Prediction]:
        """All that the detector says of each frame of a stream, in order, in constant memory.

        Args:
            frames: Consecutive (H, W) or (H, W, bands) arrays, or `TimedFrame`s. Those that are marked as
                context get no prediction. A prediction may wait for up to `after` later frames.
            threads: How many frames are worked on at once.
            camera: Whether to give `Prediction.motion`, which a temporal detector always does.
        """
        motions: deque[Array | None] = deque()

        def noted() -> Iterator[SceneFrame]:
            for frame in scene_frames(frames, camera or self.temporal):
                if not frame.context:
                    motions.append(frame.motion)
                # A camera's reader may refill one buffer, so frames that wait are copied.
                yield replace(frame, pixels=frame.pixels.copy()) if self.temporal or threads > 1 else frame

        for prediction in self._stream(noted(), threads):
            yield replace(prediction, motion=motions.popleft())

    def predict(self, window: Sequence[ArrayLike]) -> Prediction:
        """Report on `window[before]`, given `before + 1 + after` consecutive frames."""
        frames = (TimedFrame(image, context=at != self.before) for at, image in enumerate(window))
        (prediction,) = self.predict_sequence(frames)
        return prediction

    def detect_sequence(self, frames: Iterable[ArrayLike | TimedFrame]) -> Iterator[Detections]:
        """One `Detections` for each of consecutive frames, the first and last included.

        Args:
            frames: (H, W) or (H, W, bands) arrays, or `TimedFrame`s where the times are uneven.
        """
        return (prediction.detections for prediction in self.predict_sequence(frames))

    def detect(self, image: ArrayLike) -> Detections:
        """The targets in one (H, W) or (H, W, bands) image, best first. Colour is RGB. No state is kept."""
        (prediction,) = self.predict_sequence([image])
        return prediction.detections

    def score_map(self, image: ArrayLike) -> Array:
        """The method's (H, W) float output for one (H, W) or (H, W, bands) image."""
        (prediction,) = self.predict_sequence([image])
        if prediction.score_map is None:
            raise DimspotError(f"{self.name} finds boxes and has no score map. Use detect().")
        return prediction.score_map


def _pixel_count(window: Sequence[SceneFrame]) -> int:
    return window[0].pixels.shape[0] * window[0].pixels.shape[1]


class MapDetector(Detector, ABC):
    """A detector that scores every pixel. Its targets are the blobs of pixels that reach `min_score`."""

    @abstractmethod
    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        """The (H, W) score map and confidence, which may be the same array. See `Prediction`."""

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        scores, confidence = self._maps(window, missing)
        if not np.shape(scores) == np.shape(confidence) == window[0].shape[:2]:
            raise DimspotError(
                f"{self.name} gives maps of {np.shape(scores)} and {np.shape(confidence)} for a frame of "
                f"{window[0].shape}. Both must be (H, W)."
            )
        if missing is not None:
            scores[missing] = confidence[missing] = 0
        mask = confidence >= self.min_score
        if missing is not None:
            mask[missing] = False
        found = Detections.from_mask(mask, confidence, self.classes[0])
        return Prediction(found[np.argsort(-found.scores, kind="stable")], scores, confidence, mask)
