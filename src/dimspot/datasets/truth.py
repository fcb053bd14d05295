"""A frame's labels, checked against its pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dimspot.datasets.sampling import Part
from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError, some
from dimspot.io.labels import LabelledClip


def frame_truth(labelled: LabelledClip, index: int, shape: Sequence[int]) -> tuple[Detections, Array | None]:
    """The targets and any (H, W) mask of a frame of `shape`."""
    if index not in labelled.labels:
        return Detections.empty(), None
    truth, mask = labelled.labels[index].resolve(shape)
    if len(truth.clipped(shape)) < len(truth):
        lost = [box for at, box in enumerate(truth.boxes) if not len(truth[at].clipped(shape))]
        boxes = "; ".join(",".join(f"{value:g}" for value in box) for box in lost)
        raise DimspotError(
            f"{_label_file(labelled)}: in frame {index} of {labelled.clip.name}, the box {boxes} (x,y,w,h) "
            f"covers none of the {shape[1]} x {shape[0]} pixels. Correct or remove it."
        )
    return truth, mask


def other_faults(part: Part, length: int, usual: Sequence[int] | None) -> Iterator[str]:
    """In the labels of frames that are not kept, once the clip has been read and has `length` frames."""
    labelled = part.labelled
    yield from _faults_between(part, length, usual)
    if missing := sorted(index for index in labelled.labels if not 0 <= index < length):
        yield (
            f"{_label_file(labelled)}: labels frame {some(missing)}, but {labelled.clip.name} has only "
            f"frames 0 to {length - 1}. Count frames from 0, or remove those labels."
        )


def _faults_between(part: Part, length: int, usual: Sequence[int] | None) -> Iterator[str]:
    """In the labels of the frames that the step leaves out.

    Frames may differ in size, so one is decoded after all if its labels do not fit the `usual` shape.
    """
    labelled, span = part.labelled, range(part.span.start, min(part.span.stop, length))
    skipped = (index for index in span if index in labelled.labels and not part.keeps(index))
    if doubtful := {index for index in skipped if not usual or _fault(labelled, index, usual)}:
        try:
            for frame in labelled.clip.frames(doubtful.__contains__):
                if fault := _fault(labelled, frame.number, frame.pixels.shape):
                    yield fault
        except DimspotError as error:
            yield from str(error).splitlines()


def _fault(labelled: LabelledClip, index: int, shape: Sequence[int]) -> str | None:
    label = labelled.labels[index]
    corners = (target.box[:2] for target in label.targets)
    # Boxes that start inside the frame need no closer look.
    if label.mask_file or not all(0 <= x < shape[1] and 0 <= y < shape[0] for x, y in corners):
        try:
            frame_truth(labelled, index, shape)
        except DimspotError as error:
            return str(error)
    return None


def _label_file(labelled: LabelledClip) -> Path:
    return labelled.label_file or labelled.clip.files[0]
