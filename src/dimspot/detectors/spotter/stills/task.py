"""Training a one-stage network."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from dimspot.datasets.subset import Subset
from dimspot.detectors.spotter.detector import HALO, STRIDE, TILE
from dimspot.detectors.spotter.settings import SpotterSettings
from dimspot.detectors.spotter.stills.detector import StillsDetector
from dimspot.detectors.spotter.stills.exposure import network_input, normalised
from dimspot.detectors.spotter.stills.inputs import StillInputs
from dimspot.detectors.spotter.stills.loss import stills_loss
from dimspot.detectors.spotter.stills.network import Small
from dimspot.detectors.spotter.stills.patches import StillPatches, Truth
from dimspot.detectors.spotter.stills.quantised import with_integers
from dimspot.detectors.spotter.validation import ScoredTask
from dimspot.training.data import TrainingData
from dimspot.training.patches import Patches

FEW_PATCHES = 20
"""A training that cuts no more from each frame learns none by heart. Warps and changes of exposure would only
blur its outlines, so it goes without."""


class StillsTask(ScoredTask):
    """It learns outlines where the training frames have masks, and otherwise filled boxes.

    Args:
        settings: The model's entry.
        data: Its splits.
        seed: The training's.
        network: Makes a module that gives `Logits`. It is offered `width` and the number of `classes`.
        inputs: What that module sees.
    """

    name = "stills"
    detector = StillsDetector
    scores_name = "presence"
    stride = STRIDE
    tile, halo = TILE, HALO
    """Detection cuts a larger frame into tiles of this side, each with this margin of context."""
    collate = staticmethod(torch.stack)
    settings: SpotterSettings
    inputs: StillInputs

    def __init__(
        self,
        settings: SpotterSettings,
        data: TrainingData,
        seed: int,
        network: Callable[..., nn.Module] = Small,
        inputs: StillInputs | None = None,
    ) -> None:
        super().__init__(settings, data, seed, inputs or StillInputs())
        self.output_names = ("presence", "outline", "classes")[: 2 + (len(self.classes) > 1)]
        patches = settings.epochs * self.steps * settings.batch_size
        # A starting model would lose its indifference to the camera without them.
        self._varied = bool(settings.start_from) or patches > FEW_PATCHES * len(data.train)
        self.net = self.build(network, width=settings.width, classes=len(self.classes))

    def forward(self, images: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Maps`. The network gets any `others` of the graph's inputs too."""
        presence, outline, classes = self.net(images, *others)
        maps = presence.sigmoid().squeeze(1), outline.squeeze(1)
        return maps if classes is None else (*maps, classes.softmax(dim=1))

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        """`images` are patches of `StillPatches`, which carry their own truth."""
        truth = Truth.of(images[:, 1:])
        levels, level = images[:, :1], self.inputs.level
        planes = (
            network_input(levels, truth, level) if self._varied else normalised(levels, truth.inside, level)
        )
        return stills_loss(self.net(planes.to(memory_format=self._layout)), truth)

    def patches(self, subset: Subset, room: int) -> Patches:
        return StillPatches(
            subset,
            device=self.device,
            outlines=self.outlines,
            warps=self._varied,
            room=room,
            **self._patch_options(),
        )

    def in_integers(self, content: bytes) -> bytes | None:
        return with_integers(content, self.net) if isinstance(self.net, Small) else None

    def describe(self) -> dict[str, Any]:
        own = {"neighbours": 0, "outlines": self.outlines, "tile": self.tile, "halo": self.halo}
        return own | {"black_hot": self.settings.black_hot, "inputs": asdict(self.inputs)}

    def free_axes(self) -> dict[str, dict[int, str]]:
        axes = {
            "presence": {0: "batch", 1: "rows", 2: "columns"},
            "outline": {0: "batch", 1: "height", 2: "width"},
            "classes": {0: "batch", 2: "rows", 3: "columns"},
        }
        return {"frames": {0: "batch", 2: "height", 3: "width"}} | {
            name: axes[name] for name in self.output_names
        }
