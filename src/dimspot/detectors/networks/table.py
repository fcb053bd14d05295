"""The networks that `models:` can name. Imports no torch, so that params are checked at once."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dimspot.detectors.networks.inputs import Inputs


@dataclass(frozen=True)
class Network:
    path: str
    """`module:class`."""
    task: Literal["masks", "boxes", "spots"]
    inputs: Inputs
    defaults: dict[str, Any]
    """The training settings that suit a laptop."""
    vgg: bool = True
    """Whether it takes `pretrained`."""
    fitted_priors: bool = False
    """Whether it takes the output of the `priors` stage."""
    proposals: bool = False
    """Whether the number and order of its boxes depend on the frame."""


_STI = Network(
    "dimspot.detectors.papers.sti:STI",
    "boxes",
    Inputs(colour=True, size=300),
    {"width": 0.125, "crop": 96, "batch_size": 16, "learning_rate": 3e-3},
)
NETWORKS = {
    "spotter": Network(
        "dimspot.detectors.spotter.network:Spotter",
        "spots",
        Inputs(),
        {
            "width": 1,
            "crop": 96,
            "batch_size": 12,
            "learning_rate": 4e-3,
            "optimizer": "adamw",
            "weight_decay": 0.05,
        },
        vgg=False,
    ),
    "fcnn": Network(
        "dimspot.detectors.papers.fcnn:FCNN",
        "masks",
        Inputs(),
        {"width": 0.25, "crop": 48, "batch_size": 16, "learning_rate": 2e-3},
        vgg=False,
    ),
    "sti": replace(_STI, fitted_priors=True),
    "ssd": replace(_STI, path="dimspot.detectors.papers.ssd:SSD"),
    "faster-rcnn": replace(_STI, path="dimspot.detectors.papers.faster_rcnn:FasterRCNN", proposals=True),
    "debris-fcn": Network(
        "dimspot.detectors.papers.debris_fcn:DebrisFCN",
        "masks",
        Inputs(colour=True, after=1, contrast=True),
        {"width": 0.125, "crop": 64, "batch_size": 16, "learning_rate": 3e-3},
    ),
}
