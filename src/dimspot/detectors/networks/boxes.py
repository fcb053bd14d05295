"""Training a network that finds boxes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from dimspot.datasets.subset import Sample
from dimspot.detections import Array, Detections
from dimspot.detector import Prediction
from dimspot.detectors.networks.detectors import BoxNetwork
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.specs import BoxSpec
from dimspot.evaluation.metrics.box import MAX_DETECTIONS, BoxTally
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.training.data import TrainingData, judged
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task

_MATCHING_PROPOSALS = 0.75
"""The share of a two-stage network's boxes that its export must give too."""


class BoxTask(Task):
    """The network gives (B, P, 4) x, y, w, h in pixels, and (B, P, 1 + classes) logits, background first.

    It has a `loss(images, truths)`, and may take the keywords `classes` and `size`. If it sets
    `proposals = True`, it runs on one frame at a time, and its boxes' number and order depend on the frame.
    """

    name = "boxes"
    detector = BoxNetwork
    metric = "val_ap50"
    least_score = LEAST_BOX_SCORE
    output_names = ("boxes", "scores")
    inputs: Inputs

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
        self.side, self._priors = inputs.size, offered.get("priors")
        self.net = self.build(network, classes=len(self.classes), size=self.side, **offered)
        self._proposals = getattr(self.net, "proposals", False) is True

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.net(images)
        return boxes / self.side, logits.softmax(dim=-1)[..., 1:]

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        return self.net.loss(images, truths)

    def describe(self) -> dict[str, Any]:
        priors = None if self._priors is None else asdict(self._priors)
        spec = asdict(BoxSpec(self.inputs, self.data.frame_size, priors))
        return {key: value for key, value in spec.items() if value is not None}

    def free_axes(self) -> dict[str, dict[int, str]]:
        batch = {} if self._proposals else {0: "batch"}
        return {"frames": batch} | dict.fromkeys(self.output_names, batch | {1: "boxes"})

    def difference(self, exported: Sequence[Array], own: Sequence[Array]) -> float:
        if not self._proposals:
            return super().difference(exported, own)
        # Rounding reorders proposals that score alike, and changes which of them suppress each other.
        rows = (np.concatenate(outputs, axis=-1)[0] for outputs in (exported, own))
        return float(np.quantile(cdist(*rows, "chebyshev").min(axis=0), _MATCHING_PROPOSALS))

    def record(self, sample: Sample, prediction: Prediction) -> tuple[Detections, Detections]:
        truth, found = judged(sample, prediction.detections, self.settings.ignore_classes)
        return truth, found[:MAX_DETECTIONS]

    def summarise(self, records: Sequence[tuple[Detections, Detections]]) -> dict[str, float]:
        tally = BoxTally()
        for truth, found in records:
            tally.add(truth, found)
        return {f"val_{key}": value or 0.0 for key, value in tally.result()[0].items()}
