"""The base of every task: a network with its loss, its validation metrics and its exported graph."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Array
from dimspot.detector import Detector, Prediction
from dimspot.errors import DimspotError, call_with
from dimspot.evaluation.classes import pair_classes
from dimspot.evaluation.score import require_neighbours
from dimspot.io.labels import fold
from dimspot.io.model_info import ModelInfo
from dimspot.pixels import fit
from dimspot.pixels.tiles import pad_to_stride, round_up
from dimspot.training.data import Normaliser, TrainingData
from dimspot.training.muon import Muon
from dimspot.training.patches import Patches
from dimspot.training.settings import NetworkSettings

WARM_UP = 0.05
"""The share of all steps over which the cosine schedule rises from zero."""
CHECKED_STEPS = 100
"""To read the loss stalls a GPU, so there it is checked only this often, and as each epoch ends."""
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "muon": Muon,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}
SCHEDULES = {
    "constant": lambda done: 1.0,
    "polynomial": lambda done: (1 - done) ** 0.9,
    "cosine": lambda done: min((done + 1e-3) / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2,
}


class Task(LightningModule, ABC):
    """A network, and how it is taught and judged. `forward` is the graph that is exported."""

    name: str
    """The model file's `task`, by which the catalogue finds the detector that runs it."""
    detector: Callable[..., Detector]
    """That detector, from a graph and a `ModelInfo`. Validation so scores exactly what `detect` will run."""
    metric: str
    """The validation metric that picks the best epoch."""
    least_score: float
    """The detector's threshold during validation."""
    tunes_threshold = True
    """Whether the exported model's threshold is chosen on validation data. If not, it is `least_score`."""
    input_names: tuple[str, ...] = ("frames",)
    output_names: tuple[str, ...]
    net: Any
    stride: int = 1
    """The input's sides are multiples of this."""
    side: int | None = None
    """The side of the input, if the exported graph takes only one."""
    collate: Callable[[list[Any]], Tensor] | None = None
    """Makes a batch of patches that are tensors on the task's device, and that hold their own truth. No
    worker process then takes part. If None, patches are arrays, as `Patch` has them."""

    def __init__(self, settings: NetworkSettings, data: TrainingData, seed: int, inputs: Normaliser) -> None:
        super().__init__()
        self.settings, self.data, self.seed, self.inputs = settings, data, seed, inputs
        self.classes, self._layout = data.classes, torch.contiguous_format
        for subset in (data.train, data.val):
            if subset is not None:
                require_neighbours(settings.detector, max(inputs.before, inputs.after), subset)

    @abstractmethod
    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        """The scalar loss of (B, channels, H, W) patches, given each one's truth as `Patch` has it."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The model file's `settings`: what `detector` needs to know."""

    @abstractmethod
    def free_axes(self) -> dict[str, dict[int, str]]:
        """For the graph's inputs and outputs, the names of the axes whose length may vary."""

    @abstractmethod
    def record(self, sample: Sample, prediction: Prediction) -> Any:
        """What `summarise` needs of one validation frame."""

    @abstractmethod
    def summarise(self, records: Sequence[Any]) -> dict[str, float]:
        """The validation metrics, `metric` among them."""

    def build(self, network: Callable[..., nn.Module], **offered: Any) -> nn.Module:
        """Make the network from the seed, with the entry's `settings` and the `offered` keywords it names."""
        wanted = inspect.signature(network).parameters
        keywords = {key: value for key, value in offered.items() if key in wanted}
        torch.manual_seed(self.seed)
        return call_with(self.settings.detector, network, keywords | self.settings.settings)

    def retain(self) -> None:
        """Guard what the network knows now, as a starting model, against what a few labels would undo."""

    def on_train_epoch_start(self) -> None:
        # The statistics of a few events would shift every feature, for all that they do not show as well.
        for module in self.modules() if self.settings.retain else ():
            if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm):  # Several GPUs get the second.
                module.eval()

    def with_channels_last(self) -> Self:
        """Train in the memory layout that convolutions run faster on. Code that uses `view` fails on it."""
        self._layout = torch.channels_last
        self.net.to(memory_format=self._layout)
        return self

    @property
    def info(self) -> ModelInfo:
        """What `detector` needs during validation."""
        return ModelInfo(self.settings.detector, self.name, self.classes, self.least_score, self.describe())

    def stored_info(self) -> ModelInfo:
        """`info` with the class names that the entry's `rename` expects the model to give."""
        rename = self.settings.rename
        own_names = {fold(label): own for own, label in rename.items()}
        classes = [own_names.get(fold(name), name) for name in self.classes]
        pair_classes(classes, self.classes, rename)
        return replace(self.info, classes=classes)

    @property
    def steps(self) -> int:
        """Batches per epoch."""
        return self.settings.steps or math.ceil(len(self.data.train) / self.settings.batch_size)

    @property
    def patch_shape(self) -> list[int]:
        whole = (self.side, self.side) if self.side else self.data.frame_size
        return [round_up(self.settings.crop or side, self.stride) for side in whole]

    def patches(self, subset: Subset, room: int) -> Patches:
        """The patches of one data set, with `room` bytes for its frames."""
        return Patches(subset, room=room, upright=bool(self.inputs.size), **self._patch_options())

    def _patch_options(self) -> dict[str, Any]:
        return {"classes": self.classes, "inputs": self.inputs, "shape": self.patch_shape, "seed": self.seed}

    def graph(self, *inputs: Array) -> list[Array]:
        """`forward` on arrays, as ONNX Runtime would run it."""
        with torch.no_grad():
            outputs = self(*(torch.from_numpy(each).to(self.device) for each in inputs))
        return [output.float().cpu().numpy() for output in outputs]

    def frozen(self) -> Mapping[str, Tensor]:
        """Weights that no file may hold. An export passes them to `forward`, and makes them named inputs."""
        return {}

    def quickened(self, content: bytes, graph: Any) -> tuple[bytes, Any]:
        """The traced file and the function that runs it, in a faster form if the family has one."""
        return content, graph

    def example(self, number: int = 0) -> list[Array]:
        """The graph's inputs for a training frame, at the usual size."""
        planes = self.inputs.of_frames(
            self.data.train.sample(number, self.inputs.before, self.inputs.after).window
        )
        image = self.inputs.finish(fit(planes, (self.side,) * 2 if self.side else self.data.frame_size))
        return [np.ascontiguousarray(pad_to_stride(image, self.stride)[None].transpose(0, 3, 1, 2))]

    def difference(self, exported: Sequence[Array], own: Sequence[Array]) -> float:
        """The greatest between two runs' outputs, relative for large values."""
        pairs = zip(exported, own, strict=True)
        return float(np.max([(np.abs(a - b) / (1 + np.abs(b))).max(initial=0) for a, b in pairs]))

    def configure_optimizers(self) -> Any:
        settings, total = self.settings, self.settings.epochs * self.steps
        options: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        optimizer = OPTIMIZERS[settings.optimizer](self.parameters(), **options)
        shape = SCHEDULES[settings.schedule]
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: shape(step / total))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def training_step(self, batch: Tensor | tuple[Tensor, Tensor, list[int]]) -> Tensor:
        # Seeded by the step, so that a resumed training draws what an unbroken one would.
        seed = hash((self.seed, self.global_step, self.global_rank))
        # torch.manual_seed takes milliseconds over GPUs that are not there.
        (torch.default_generator.manual_seed if self.device.type == "cpu" else torch.manual_seed)(seed)
        if isinstance(batch, Tensor):
            loss = self.loss(batch, [])
        else:
            images, truths, lengths = batch
            loss = self.loss(images.to(memory_format=self._layout, copy=True), list(truths.split(lengths)))
        due = loss.is_cpu or any((self.global_step + 1) % steps == 0 for steps in (CHECKED_STEPS, self.steps))
        if due and not loss.isfinite():
            raise DimspotError(
                f"The loss of {self.settings.detector} diverged at step {self.global_step}. "
                f"Lower its learning_rate, now {self.settings.learning_rate:g}, in params.yaml."
            )
        return loss

    def validation_step(self, number: int) -> dict[str, Any]:
        assert self.data.val is not None
        sample = self.data.val.sample(number, self.inputs.before, self.inputs.after)
        return {"record": self.record(sample, self.detector(self.graph, self.info).predict(sample.window))}
