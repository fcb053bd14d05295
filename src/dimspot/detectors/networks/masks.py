"""Training a network that scores every pixel."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dimspot.datasets.subset import Sample
from dimspot.detections import DEFAULT_CLASS, Array
from dimspot.detector import Prediction
from dimspot.detectors.networks.detectors import MaskNetwork
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.losses import default_loss
from dimspot.detectors.networks.specs import MaskSpec
from dimspot.training.data import TrainingData, unlabelled
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task

LOGITS = np.arange(-8, 12.1, 0.125)
"""The thresholds that validation tries."""
_PROBABILITIES = 1 / (1 + np.exp(-LOGITS))


class MaskTask(Task):
    """The output is shifted so that 0.5, the benchmarks' threshold, is where validation IoU is best.

    The network gives (B, H, W) or (B, 1, H, W) logits. It may have a `loss(logits, masks)`, whose masks have
    the shape of its logits.
    """

    name = "masks"
    detector = MaskNetwork
    metric = "val_iou"
    least_score = 0.5
    tunes_threshold = False
    output_names = ("scores",)
    inputs: Inputs
    offset: Tensor
    reach = 0
    """The radius of the network's receptive field, in pixels."""

    def __init__(
        self,
        settings: NetworkSettings,
        data: TrainingData,
        seed: int,
        inputs: Inputs,
        network: Callable[..., nn.Module],
        **offered: Any,
    ) -> None:
        super().__init__(settings, data, seed, inputs)
        self.classes = self.classes if len(self.classes) == 1 else [DEFAULT_CLASS]
        self.net = self.build(network, **offered)
        self.register_buffer("offset", torch.zeros(()))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        logits = self.net(images)
        return (((logits[:, 0] if logits.ndim == 4 else logits) - self.offset).sigmoid(),)

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        logits, masks = self.net(images), torch.stack(truths)
        # A network with its own loss may give more while it trains, such as one mask for each scale.
        flat = isinstance(logits, Tensor) and logits.ndim == 3
        return getattr(self.net, "loss", default_loss)(logits, masks if flat else masks[:, None])

    def describe(self) -> dict[str, Any]:
        tile = (self.side, self.side) if self.side else None
        return asdict(MaskSpec(self.inputs, self.stride, self.reach, tile))

    def free_axes(self) -> dict[str, dict[int, str]]:
        if self.side:
            return {"frames": {0: "batch"}, "scores": {0: "batch"}}
        return {
            "frames": {0: "batch", 2: "height", 3: "width"},
            "scores": {0: "batch", 1: "height", 2: "width"},
        }

    def record(self, sample: Sample, prediction: Prediction) -> Array:
        """(3, thresholds): the pixels kept, the true ones among them, and all true ones."""
        assert prediction.confidence is not None
        scores = np.where(unlabelled(sample), 0, prediction.confidence)
        kept, hits = (
            len(values) - np.searchsorted(np.sort(values), _PROBABILITIES)
            for values in (scores[scores >= _PROBABILITIES[0]], scores[sample.mask])
        )
        return np.stack([kept, hits, np.full_like(hits, sample.mask.sum())])

    def summarise(self, records: Sequence[Array]) -> dict[str, float]:
        kept, hits, true = np.sum(records, axis=0)
        iou = hits / np.maximum(kept + true - hits, 1)
        best = np.flatnonzero(iou == iou.max())
        self.offset += LOGITS[best[np.abs(LOGITS[best]).argmin()]]
        return {self.metric: float(iou.max())}
