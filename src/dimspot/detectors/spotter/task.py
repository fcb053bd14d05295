"""Training spotter."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Array, Detections
from dimspot.detector import Prediction
from dimspot.detectors.spotter.detail import detail
from dimspot.detectors.spotter.detector import padded
from dimspot.detectors.spotter.loss import spotter_loss
from dimspot.detectors.spotter.patches import SpotPatches
from dimspot.detectors.spotter.shipped import model_file
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.pixels import fit
from dimspot.training.data import Patches
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task

USUAL_SCORE = 0.65
"""The threshold of the IoU that compares epochs. The exported model's own is chosen afterwards."""


class SpotTask(Task):
    """It learns outlines where the training frames have masks, and otherwise boxes."""

    metric = "val_score"
    min_score = 0.01
    outputs = ("boxes", "scores", "classes", "squares", "masks")

    def __init__(self, settings: NetworkSettings, train: Subset, val: Subset, seed: int) -> None:
        super().__init__(settings, train, val, seed)
        self.outlines = any(frame.mask for frame in train.frames)
        self.net = self.build(1 + 2 * settings.neighbours, len(train.dataset.classes), self.outlines)
        self.stride = self.net.stride
        if settings.start_from:
            self._start_from(model_file(settings.start_from))

    def _start_from(self, path: Path) -> None:
        """Take the weights that fit. Those for a new number of classes, or for new outlines, stay random."""
        stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
        for name, weights in self.state_dict().items():
            if name in stored and stored[name].shape == weights.shape:
                weights.copy_(torch.tensor(stored[name]))

    def forward(self, images: Tensor, least: Tensor) -> tuple[Tensor, ...]:
        return self.net(images, least)

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        # Seeded by the step, so that a resumed training draws what an unbroken one would.
        draw = self.global_step * self.trainer.world_size + self.global_rank
        generator = torch.Generator(self.device).manual_seed(self.seed * 2**32 + draw)
        # At least two rows a patch, which the inspector's share of targets is drawn from.
        table = pad_sequence([*truths, images.new_zeros(2, 5)], batch_first=True)[:-1]
        return spotter_loss(self.net, images, table, generator)

    def patches(self) -> Callable[..., Patches]:
        return partial(SpotPatches, neighbours=self.settings.neighbours, outlines=self.outlines)

    def example(self) -> tuple[Array, ...]:
        sample = self.val_set.sample(0, self.settings.neighbours, self.settings.neighbours)
        planes = detail([fit(frame, self.train_set.frame_size) for frame in sample.window])
        # No peak reaches 2, so only the strongest is looked at.
        return padded(planes)[None], np.array(2, np.float32)

    def describe(self) -> tuple[list[str], dict[str, Any]]:
        own = {"neighbours": self.settings.neighbours, "outlines": self.outlines}
        return list(self.train_set.dataset.classes), own

    def record(self, sample: Sample, prediction: Prediction) -> tuple[Detections, Detections, int, int]:
        assert prediction.score_map is not None
        mask = prediction.score_map >= USUAL_SCORE
        return sample.truth, prediction.detections, (mask & sample.mask).sum(), (mask | sample.mask).sum()

    def conclude(self, records: Sequence[tuple[Detections, Detections, int, int]]) -> dict[str, float]:
        sweep, boxes = Sweep(probabilities=True), BoxTally()
        for truth, found, _, _ in records:
            sweep.add_detections(truth, found)
            if not self.outlines:
                boxes.add(truth, found)
        iou = sum(record[2] for record in records) / max(sum(record[3] for record in records), 1)
        shapes = {"iou": iou} if self.outlines else {key: boxes.result()[0][key] for key in ("ap", "ap50")}
        metrics = {f"val_{key}": float(value or 0) for key, value in (sweep.metrics() | shapes).items()}
        return metrics | {self.metric: float(np.mean(list(metrics.values())))}
