"""Training a network that finds boxes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from dimspot.datasets.priors import Priors
from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Detections
from dimspot.detector import Prediction
from dimspot.detectors.networks.table import NETWORKS
from dimspot.evaluation.metrics.box import MAX_DETECTIONS, BoxTally
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.io import layout
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task


class BoxTask(Task):
    metric = "val_ap50"
    min_score = LEAST_BOX_SCORE
    outputs = ("boxes", "scores")

    def __init__(self, settings: NetworkSettings, train: Subset, val: Subset, seed: int) -> None:
        super().__init__(settings, train, val, seed)
        assert settings.inputs.size
        self.size = settings.inputs.size
        fitted = NETWORKS[settings.detector].fitted_priors
        self.priors = [Priors.read(layout.priors(settings.dataset))] if fitted else []
        self.net = self.build(len(train.dataset.classes), self.size, *self.priors)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.net(images)
        return boxes / self.size, logits.softmax(dim=-1)[..., 1:]

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        # torchvision's samplers take no generator. Seeded by the step, a resumed training draws the same.
        torch.manual_seed(hash((self.seed, self.global_step, self.global_rank)))
        return self.net.loss(images, truths)

    def describe(self) -> tuple[list[str], dict[str, Any]]:
        own = {"priors": asdict(self.priors[0])} if self.priors else {}
        return list(self.train_set.dataset.classes), {"frame_size": self.train_set.frame_size} | own

    def record(self, sample: Sample, prediction: Prediction) -> tuple[Detections, Detections]:
        return sample.truth, prediction.detections[:MAX_DETECTIONS]

    def conclude(self, records: Sequence[tuple[Detections, Detections]]) -> dict[str, float]:
        tally = BoxTally()
        for truth, found in records:
            tally.add(truth, found)
        return {f"val_{key}": value or 0.0 for key, value in tally.result()[0].items()}
