"""What the Lightning modules of all tasks share: data, optimiser, validation and the best weights."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader

from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import Array
from dimspot.detector import Prediction
from dimspot.detectors.networks.detectors import as_detector, pad_to_stride, round_up
from dimspot.detectors.networks.table import NETWORKS
from dimspot.errors import DimspotError, call_with
from dimspot.io.machine import cores
from dimspot.io.model_info import ModelInfo
from dimspot.pixels import fit
from dimspot.training.data import EpochNumbers, Mixture, Patches, collate, load
from dimspot.training.settings import NetworkSettings

WARM_UP = 0.05
"""The share of all steps over which the cosine schedule rises from zero."""
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}
SCHEDULES = {
    "constant": lambda done: 1.0,
    "polynomial": lambda done: (1 - done) ** 0.9,
    "cosine": lambda done: min((done + 1e-3) / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2,
}


class Task(LightningModule, ABC):
    """`forward` is the graph that is exported; see `network_detectors.Graph`."""

    metric: str
    """The validation metric that picks the best epoch."""
    min_score: float
    net: Any
    stride: int = 1
    outputs: tuple[str, ...]
    """The names of the graph's."""
    companions: Sequence[tuple[Subset, float]] = ()
    """More training frames, and their share of the patches."""

    def __init__(self, settings: NetworkSettings, train: Subset, val: Subset, seed: int) -> None:
        super().__init__()
        self.settings, self.train_set, self.val_set, self.seed = settings, train, val, seed
        self.history: list[dict[str, float]] = []
        """One row per finished epoch."""
        self.best: dict[str, Tensor] = {}
        self._records: dict[int, Any] = {}
        self._losses: list[Tensor] = []
        self._metrics: dict[str, float] = {}

    @abstractmethod
    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor: ...

    @abstractmethod
    def describe(self) -> tuple[list[str], dict[str, Any]]:
        """The classes, and what the detector needs to know beside its inputs."""

    @abstractmethod
    def record(self, sample: Sample, prediction: Prediction) -> Any:
        """What `conclude` needs of one validation frame."""

    @abstractmethod
    def conclude(self, records: Sequence[Any]) -> dict[str, float]:
        """The validation metrics."""

    def build(self, *arguments: Any) -> nn.Module:
        settings = self.settings
        module, _, name = NETWORKS[settings.detector].path.partition(":")
        kind = getattr(importlib.import_module(module), name)
        keywords = settings.settings | ({"pretrained": True} if settings.pretrained else {})
        torch.manual_seed(self.seed)
        net = call_with(settings.detector, kind, keywords, settings.width, *arguments)
        if settings.pretrained:
            from dimspot.detectors.papers.vgg import imagenet_weights

            net.load_imagenet(imagenet_weights())
        return net.to(memory_format=torch.channels_last)

    @property
    def info(self) -> ModelInfo:
        classes, own = self.describe()
        name = self.settings.detector
        own |= {"inputs": asdict(self.settings.inputs)}
        return ModelInfo(name, NETWORKS[name].task, classes, self.min_score, own)

    @property
    def steps(self) -> int:
        return self.settings.steps or math.ceil(len(self.train_set) / self.settings.batch_size)

    def graph(self, *inputs: Array) -> list[Array]:
        with torch.no_grad():
            outputs = self(*(torch.from_numpy(each).to(self.device) for each in inputs))
        return [output.float().cpu().numpy() for output in outputs]

    def example(self) -> tuple[Array, ...]:
        """The graph's inputs for a frame of the usual size."""
        inputs = self.settings.inputs
        item = load(self.val_set, 0, inputs)
        frames = [frame if inputs.size else fit(frame, self.train_set.frame_size) for frame in item.frames]
        return (pad_to_stride(inputs.stack(frames, item.levels), self.stride)[None].transpose(0, 3, 1, 2),)

    def patches(self) -> Callable[..., Patches]:
        return partial(Patches, upright=self.settings.inputs.size is not None)

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        ranks, devices = self.trainer.world_size, self.trainer.num_devices
        batch = math.ceil(self.settings.batch_size / ranks)
        # One worker keeps up with a network on the processor, and more would only take its cores.
        workers = min(1 if self.device.type == "cpu" else 8, max(cores() // devices - 1, 0))
        readers = max(workers, 1) * devices
        whole = (self.settings.inputs.size,) * 2 if self.settings.inputs.size else self.train_set.frame_size
        shape = [round_up(self.settings.crop or side, self.stride) for side in whole]
        stream = partial(
            self.patches(),
            classes=self.info.classes,
            inputs=self.settings.inputs,
            shape=shape,
            seed=self.seed,
        )
        parts = [(self.train_set, 1 - sum(share for _, share in self.companions)), *self.companions]
        streams = [
            stream(subset, room=int(self.settings.cache * 2**30 * share / readers)) for subset, share in parts
        ]
        patches = Mixture(streams, [share for _, share in parts])
        numbers = EpochNumbers(batch * self.steps, self.global_rank, ranks)
        # Lightning starts reading before it names the first epoch, which matters on resuming.
        numbers.set_epoch(len(self.history))
        return DataLoader(
            patches,
            batch,
            sampler=numbers,
            num_workers=workers,
            persistent_workers=workers > 0,
            collate_fn=partial(collate, shared=self.device.type == "cuda"),
            pin_memory=self.device.type == "cuda",
        )

    def val_dataloader(self) -> list[int]:
        """Frame numbers. Ranks must take equally many steps, so some come twice; each counts once."""
        count, ranks = len(self.val_set), self.trainer.world_size
        return [(start + self.global_rank) % count for start in range(0, count, ranks)]

    def configure_optimizers(self) -> Any:
        settings, total = self.settings, self.settings.epochs * self.steps
        options: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        optimizer = OPTIMIZERS[settings.optimizer](self.parameters(), **options)
        shape = SCHEDULES[settings.schedule]
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: shape(step / total))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def training_step(self, batch: tuple[Any, Any, list[int]]) -> Tensor:
        images, truths = map(torch.as_tensor, batch[:2])
        loss = self.loss(images.permute(0, 3, 1, 2), list(truths.split(batch[2])))
        if not loss.isfinite():
            raise DimspotError(
                f"The loss of {self.settings.detector} diverged at step {self.global_step}. "
                f"Lower its learning_rate, now {self.settings.learning_rate:g}, in params.yaml."
            )
        self._losses.append(loss.detach())
        return loss

    def validation_step(self, number: int) -> None:
        detector = as_detector(self.graph, self.info)
        sample = self.val_set.sample(number, detector.before, detector.after)
        self._records[number] = self.record(sample, detector.predict(sample.window))

    def on_validation_epoch_end(self) -> None:
        records = {number: record for part in self._gather(self._records) for number, record in part.items()}
        self._metrics, self._records = self.conclude([records[number] for number in sorted(records)]), {}
        self.log_dict(self._metrics, sync_dist=True)

    def on_train_epoch_end(self) -> None:
        losses, self._losses = self._gather(torch.stack(self._losses).mean().item()), []
        if all(self._metrics[self.metric] >= row[self.metric] for row in self.history):
            self.best = {key: value.cpu().clone() for key, value in self.state_dict().items()}
        row = {"epoch": len(self.history) + 1, "train_loss": sum(losses) / len(losses)}
        self.history.append(row | self._metrics)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["dimspot"] = {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["dimspot"]["history"], checkpoint["dimspot"]["best"]

    def _gather(self, value: Any) -> list[Any]:
        parts = [value] * self.trainer.world_size
        if len(parts) > 1:
            distributed.all_gather_object(parts, value)
        return parts
