"""Training a network that moves and scores prior boxes."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert

from dimspot.datasets.priors import Priors, prior_boxes
from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.metrics.box import MAX_DETECTIONS, BoxTally
from dimspot.nets.losses import decode, multibox
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task


class BoxTask(Task):
    metric = "val_ap50"
    min_score = LEAST_BOX_SCORE
    outputs = ("boxes", "scores")

    def __init__(
        self, settings: NetworkSettings, train: Subset, val: Subset, seed: int, priors: Priors
    ) -> None:
        super().__init__(settings, train, val, seed)
        assert settings.inputs.size
        self.size, self.priors = settings.inputs.size, priors
        grids = priors.grids(self.size)
        self._boxes = cache(lambda side: torch.from_numpy(prior_boxes(grids, side, side)))
        self.net = self.build(len(train.dataset.classes), [len(shapes) for _, shapes in grids])

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        offsets, logits = self.net(images)
        boxes = decode(offsets, self._boxes(self.size).to(images.device))
        return box_convert(boxes, "cxcywh", "xywh") / self.size, logits.softmax(dim=-1)[..., 1:]

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        offsets, logits = self.net(images)
        return multibox(
            offsets.float(), logits.float(), self._boxes(images.shape[-1]).to(self.device), truths
        )

    def describe(self) -> tuple[list[str], dict[str, Any]]:
        own = {"frame_size": self.train_set.frame_size, "priors": asdict(self.priors)}
        return list(self.train_set.dataset.classes), own

    def record(self, sample: Sample, prediction: Prediction) -> tuple[Detections, Detections]:
        return sample.truth, prediction.detections[:MAX_DETECTIONS]

    def conclude(self, records: Sequence[tuple[Detections, Detections]]) -> dict[str, float]:
        tally = BoxTally()
        for truth, found in records:
            tally.add(truth, found)
        return {f"val_{key}": value or 0.0 for key, value in tally.result()[0].items()}
