"""Training spotter."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dimspot.datasets.subset import Subset
from dimspot.detections import Array
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.spotter.box_patches import BoxPatches
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.detectors.spotter.loss import spotter_loss
from dimspot.detectors.spotter.network import Spotter
from dimspot.detectors.spotter.patches import SpotterPatches
from dimspot.detectors.spotter.quantised import with_integer_finder
from dimspot.detectors.spotter.rehearsal import Rehearsal, protect, recall
from dimspot.detectors.spotter.settings import SpotterSettings
from dimspot.detectors.spotter.validation import ScoredTask
from dimspot.training.data import TrainingData
from dimspot.training.patches import Patches


class SpotterTask(ScoredTask):
    """It learns outlines where the training frames have masks, and otherwise boxes."""

    name = "spots"
    detector = SpotterDetector
    input_names = ("frames", "least")
    output_names = ("boxes", "scores", "classes", "squares", "masks", "frame_indices")
    stride = Spotter.stride
    inputs: Inputs
    _rehearsal: Rehearsal | None = None

    def __init__(self, settings: SpotterSettings, data: TrainingData, seed: int) -> None:
        # A lone frame has no changes, and there the two normalisers are the same.
        normaliser = settings.normaliser if settings.neighbours else "local"
        inputs = Inputs(before=settings.neighbours, after=settings.neighbours, normaliser=normaliser)
        super().__init__(settings, data, seed, inputs)
        self._any_scale = not self.outlines and normaliser == "local"
        shape = {"width": settings.width, "inputs": inputs.channels, "classes": len(self.classes)}
        self.net = self.build(Spotter, outlines=self.outlines, **shape)

    def forward(self, images: Tensor, least: Tensor) -> tuple[Tensor, ...]:
        return self.net(images, least)

    def loss(self, images: Tensor, truths: list[Tensor]) -> Tensor:
        # At least two rows a patch, which the inspector's share of targets is drawn from.
        table = pad_sequence([*truths, images.new_zeros(2, 5)], batch_first=True)[:-1]
        loss = spotter_loss(self.net, images, table)
        return loss if self._rehearsal is None else loss + self._rehearsal.loss(self.net.inspector)

    def retain(self) -> None:
        if (known := self.data.kept_classes) > 1:
            shape = (self.inputs.channels, self.net.side, self.net.side)
            absent = [at for at in range(known) if self.classes[at] not in self.data.shown_classes]
            self._rehearsal = recall(self.net.inspector.eval(), shape, known, len(absent))
            # Frozen features cannot tell a new class from the old ones.
            if absent and known == len(self.classes):
                protect(self.net.inspector, absent)

    def patches(self, subset: Subset, room: int) -> Patches:
        if not self._any_scale:
            return SpotterPatches(subset, room=room, outlines=self.outlines, **self._patch_options())
        if subset is self.data.train:  # It comes first, and its companions then join it.
            self._sources: dict[BoxPatches, float] = {}
        patches = BoxPatches(subset, room=room, sources=self._sources, **self._patch_options())
        shares = {id(other): share for other, share in self.data.companions}
        self._sources[patches] = shares.get(id(subset), 1 - sum(shares.values()))
        return patches

    def example(self, number: int = 0) -> list[Array]:
        # No peak reaches 2, so only the strongest is looked at.
        return [*super().example(number), np.array(2, np.float32)]

    def in_integers(self, content: bytes) -> bytes | None:
        return with_integer_finder(content, self.net.finder) if self.inputs.after else None

    @cached_property
    def _box_margin(self) -> float | None:
        if not self._any_scale:
            return None
        return float(BoxPatches(self.data.train, room=0, sources={}, **self._patch_options()).margin.mean())

    def describe(self) -> dict[str, Any]:
        own = {"neighbours": self.inputs.after, "outlines": self.outlines, "batched": True}
        return own | {"box_margin": self._box_margin, "inputs": asdict(self.inputs)}

    def free_axes(self) -> dict[str, dict[int, str]]:
        outputs = {name: {0: "peaks"} for name in self.output_names}
        return {"frames": {0: "batch", 2: "height", 3: "width"}} | outputs
