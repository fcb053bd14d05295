"""The contract that every detector meets, from a five-line filter to a network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.errors import DimspotError
from dimspot.pixels import as_frame, fill_missing, fit

T = TypeVar("T")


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


def around(frames: Mapping[int, T], index: int, before: int, after: int) -> list[T]:
    """Frame `index` among its neighbours. One that is missing is mirrored from the other side."""
    steps = range(-before, after + 1)
    return [frames.get(index + step, frames.get(index - step, frames[index])) for step in steps]


def windows(frames: Iterable[T], before: int, after: int) -> Iterator[list[T]]:
    """For each frame, those that a temporal detector sees. Only one window is held in memory."""
    held: dict[int, T] = {}
    reach, last = max(before, after), -1
    for last, frame in enumerate(frames):
        held[last] = frame
        held.pop(last - 2 * reach - 1, None)
        if last >= reach:
            yield around(held, last - reach, before, after)
    for index in range(max(last + 1 - reach, 0), last + 1):
        yield around(held, index, before, after)


class Detector(ABC):
    name: str
    min_score: float
    """The least score that is reported."""
    classes: tuple[str, ...] = (DEFAULT_CLASS,)
    probabilities: bool = False
    """Whether scores are probabilities, from 0 to 1."""
    before: int = 0
    after: int = 0
    """How many frames a temporal detector wants before and after the one that it reports on."""

    @abstractmethod
    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        """`window` holds finite frames of one size; `missing` marks the filled gaps of `window[before]`."""

    def predict(self, window: Sequence[ArrayLike]) -> Prediction:
        """Report on `window[before]`, given `before + 1 + after` consecutive frames."""
        frames, gaps = zip(*(fill_missing(as_frame(image)) for image in window), strict=True)
        shape = frames[self.before].shape
        return self._predict([fit(frame, shape) for frame in frames], gaps[self.before])

    def predict_sequence(self, frames: Iterable[ArrayLike]) -> Iterator[Prediction]:
        """One prediction per frame, the first and last included."""
        # A camera's reader may refill one buffer, so frames that wait are copied.
        kept = map(np.array if self.before or self.after else np.asarray, frames)
        return map(self.predict, windows(kept, self.before, self.after))

    def detect_sequence(self, frames: Iterable[ArrayLike]) -> Iterator[Detections]:
        """One `Detections` per frame, the first and last included."""
        return (prediction.detections for prediction in self.predict_sequence(frames))

    def detect(self, image: ArrayLike) -> Detections:
        """The targets in one (H, W) or (H, W, bands) image, best first. Colour is RGB."""
        return self._predict_still(image).detections

    def score_map(self, image: ArrayLike) -> Array:
        """The method's (H, W) float output."""
        scores = self._predict_still(image).score_map
        if scores is None:
            raise DimspotError(f"{self.name} finds boxes and has no score map. Use detect().")
        return scores

    def _predict_still(self, image: ArrayLike) -> Prediction:
        return self.predict([image] * (self.before + 1 + self.after))


class MapDetector(Detector):
    """A detector that scores every pixel. Its targets are the blobs of pixels that reach `min_score`."""

    @abstractmethod
    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        """The (H, W) score map and confidence, which may be the same array. See `Prediction`."""

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        scores, confidence = self._maps(window, missing)
        if missing is not None:
            scores[missing] = confidence[missing] = 0
        mask = confidence >= self.min_score
        if missing is not None:
            mask[missing] = False
        found = Detections.from_mask(mask, confidence, self.classes[0])
        return Prediction(found[np.argsort(-found.scores, kind="stable")], scores, confidence, mask)
