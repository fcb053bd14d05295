"""Training spotter."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Array, Detections
from dimspot.detector import Prediction
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.runtime import Graph, load_graph
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.detectors.spotter.loss import spotter_loss
from dimspot.detectors.spotter.network import Spotter
from dimspot.detectors.spotter.patches import SpotterPatches
from dimspot.detectors.spotter.quantised import with_integer_finder
from dimspot.detectors.spotter.settings import SpotterSettings
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.io.machine import cores
from dimspot.training.data import TrainingData, judged, unlabelled
from dimspot.training.patches import Patches
from dimspot.training.task import Task

USUAL_SCORE = 0.65
"""The threshold of the IoU that compares epochs. The exported model's own is chosen afterwards."""
LEAST_WIDTH = 0.5
"""A narrower finder has too few channels for the quick integer kernels."""
COMPARED_FRAMES, ROUNDING = 16, 0.02
"""Over so many frames, integers may move a frame's best score by this much on average."""


class _Record(NamedTuple):
    truth: Detections
    found: Detections
    intersection: int
    union: int


class SpotterTask(Task):
    """It learns outlines where the training frames have masks, and otherwise boxes."""

    name = "spots"
    detector = SpotterDetector
    metric = "val_score"
    least_score = LEAST_BOX_SCORE
    input_names = ("frames", "least")
    output_names = ("boxes", "scores", "classes", "squares", "masks", "frame_indices")
    stride = Spotter.stride
    inputs: Inputs

    def __init__(self, settings: SpotterSettings, data: TrainingData, seed: int) -> None:
        # A lone frame has no changes, and there the two normalisers are the same.
        normaliser = settings.normaliser if settings.neighbours else "local"
        inputs = Inputs(before=settings.neighbours, after=settings.neighbours, normaliser=normaliser)
        super().__init__(settings, data, seed, inputs)
        self.outlines = any(frame.mask for frame in data.train.frames)
        shape = {"width": settings.width, "inputs": inputs.channels, "classes": len(self.classes)}
        self.net = self.build(Spotter, outlines=self.outlines, **shape)

    def forward(self, images: Tensor, least: Tensor) -> tuple[Tensor, ...]:
        return self.net(images, least)

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        # At least two rows a patch, which the inspector's share of targets is drawn from.
        table = pad_sequence([*truths, images.new_zeros(2, 5)], batch_first=True)[:-1]
        return spotter_loss(self.net, images, table)

    def patches(self, subset: Subset, room: int) -> Patches:
        return SpotterPatches(subset, room=room, outlines=self.outlines, **self._patch_options())

    def example(self, number: int = 0) -> list[Array]:
        # No peak reaches 2, so only the strongest is looked at.
        return [*super().example(number), np.array(2, np.float32)]

    def quickened(self, content: bytes, graph: Graph) -> tuple[bytes, Graph]:
        """With the finder in integers too, if it sees neighbours and training frames keep their scores."""
        if not self.inputs.after or self.settings.width < LEAST_WIDTH:
            return content, graph
        quick = with_integer_finder(content, self.net.finder)
        rounded = load_graph(quick, self.settings.detector, cores())
        numbers = np.unique(np.linspace(0, len(self.data.train) - 1, COMPARED_FRAMES, dtype=int)).tolist()
        changes = [abs(rounded(*each)[1] - graph(*each)[1]) for each in map(self.example, numbers)]
        return (quick, rounded) if np.mean(changes) <= ROUNDING else (content, graph)

    def describe(self) -> dict[str, Any]:
        own = {"neighbours": self.inputs.after, "outlines": self.outlines, "batched": True}
        return own | {"inputs": asdict(self.inputs)}

    def free_axes(self) -> dict[str, dict[int, str]]:
        outputs = {name: {0: "peaks"} for name in self.output_names}
        return {"frames": {0: "batch", 2: "height", 3: "width"}} | outputs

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
