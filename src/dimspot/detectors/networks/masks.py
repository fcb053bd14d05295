"""Training a network that scores every pixel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import DEFAULT_CLASS, Array
from dimspot.detector import Prediction
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task

LOGITS = np.arange(-8, 12.1, 0.125)
"""The thresholds that validation tries."""
_PROBABILITIES = 1 / (1 + np.exp(-LOGITS))


class MaskTask(Task):
    """The output is shifted so that 0.5, the benchmarks' threshold, is where validation IoU is best."""

    metric = "val_iou"
    min_score = 0.5
    outputs = ("scores",)
    offset: Tensor

    def __init__(self, settings: NetworkSettings, train: Subset, val: Subset, seed: int) -> None:
        super().__init__(settings, train, val, seed)
        self.net = self.build()
        self.stride = self.net.stride
        self.register_buffer("offset", torch.zeros(()))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return ((self.net(images) - self.offset).sigmoid(),)

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        return self.net.loss(self.net(images).float(), torch.stack(truths))

    def describe(self) -> tuple[list[str], dict[str, Any]]:
        classes = list(self.train_set.dataset.classes)
        own = {"stride": self.stride, "reach": self.net.reach}
        return classes if len(classes) == 1 else [DEFAULT_CLASS], own

    def record(self, sample: Sample, prediction: Prediction) -> Array:
        """(3, thresholds): the pixels kept, the true ones among them, and all true ones."""
        assert prediction.confidence is not None
        scores = prediction.confidence
        kept, hits = (
            len(values) - np.searchsorted(np.sort(values), _PROBABILITIES)
            for values in (scores[scores >= _PROBABILITIES[0]], scores[sample.mask])
        )
        return np.stack([kept, hits, np.full_like(hits, sample.mask.sum())])

    def conclude(self, records: Sequence[Array]) -> dict[str, float]:
        kept, hits, true = np.sum(records, axis=0)
        iou = hits / np.maximum(kept + true - hits, 1)
        best = np.flatnonzero(iou == iou.max())
        self.offset += LOGITS[best[np.abs(LOGITS[best]).argmin()]]
        return {self.metric: float(iou.max())}
