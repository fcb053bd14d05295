"""How spotter's networks are judged: after each epoch, and in integers before they are exported."""

from abc import ABC
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dimspot.datasets.subset import Sample
from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.detectors.networks.runtime import Graph, load_graph
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.io.machine import cores
from dimspot.training.data import judged, unlabelled
from dimspot.training.task import Task

USUAL_SCORE = 0.65
"""The threshold of the IoU that compares epochs. The exported model's own is chosen afterwards."""
LEAST_WIDTH = 0.5
"""A narrower network has too few channels for the quick integer kernels."""
COMPARED_FRAMES, ROUNDING = 16, 0.02
"""Integers may move the best score by this much in three quarters of so many frames. In a frame with only
weak peaks, the least change puts another of them first."""


class _Record(NamedTuple):
    truth: Detections
    found: Detections
    intersection: int
    union: int


class ScoredTask(Task, ABC):
    """A task whose detector scores each target. It is judged by centre AP, and by IoU or else box AP."""

    metric = "val_score"
    least_score = LEAST_BOX_SCORE
    scores_name = "scores"
    """Which of the graph's outputs holds the scores."""

    @cached_property
    def outlines(self) -> bool:
        """Whether the training frames have masks."""
        return any(frame.mask for frame in self.data.train.frames)

    def in_integers(self, content: bytes) -> bytes | None:
        """The traced file with a branch in integers, if the network has such a form."""
        return None

    def quickened(self, content: bytes, graph: Graph) -> tuple[bytes, Graph]:
        """`in_integers`, if training frames keep their scores."""
        if self.settings.width < LEAST_WIDTH or not (quick := self.in_integers(content)):
            return content, graph
        rounded, at = (
            load_graph(quick, self.settings.detector, cores()),
            self.output_names.index(self.scores_name),
        )
        numbers = np.unique(np.linspace(0, len(self.data.train) - 1, COMPARED_FRAMES, dtype=int)).tolist()
        changes = [
            abs(rounded(*each)[at].max() - graph(*each)[at].max()) for each in map(self.example, numbers)
        ]
        return (quick, rounded) if np.quantile(changes, 0.75) <= ROUNDING else (content, graph)

    def record(self, sample: Sample, prediction: Prediction) -> _Record:
        assert prediction.score_map is not None
        mask = (prediction.score_map >= USUAL_SCORE) & ~unlabelled(sample)
        truth, found = judged(sample, prediction.detections, self.settings.ignore_classes)
        return _Record(truth, found, (mask & sample.mask).sum(), (mask | sample.mask).sum())

    def summarise(self, records: Sequence[_Record]) -> dict[str, float]:
        sweep, boxes = Sweep(probabilities=True), BoxTally()
        for record in records:
            sweep.add_detections(record.truth, record.found)
            if not self.outlines:
                boxes.add(record.truth, record.found)
        shapes: dict[str, Any]
        if self.outlines:
            union = sum(record.union for record in records)
            shapes = {"iou": sum(record.intersection for record in records) / max(union, 1)}
        else:
            shapes = {key: value for key, value in boxes.result()[0].items() if key in ("ap", "ap50")}
        metrics = {f"val_{key}": float(value or 0) for key, value in (sweep.metrics() | shapes).items()}
        return metrics | {self.metric: float(np.mean(list(metrics.values())))}
