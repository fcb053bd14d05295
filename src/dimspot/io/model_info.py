"""What a model file says about itself.

A network's file is ONNX, with this record as JSON under the metadata key `dimspot`. A built-in detector with
a chosen threshold is this record alone, as a JSON file. Neither can hold code.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from dimspot.errors import DimspotError

FORMAT = 1
METADATA_KEY = "dimspot"


@dataclass(frozen=True)
class ModelInfo:
    detector: str
    """The network's or the built-in detector's name."""
    task: Literal["masks", "boxes", "spots", "built-in"]
    classes: list[str]
    min_score: float
    settings: dict[str, Any] = field(default_factory=dict)
    """A built-in detector's keywords; a network's inputs, tiling and priors."""
    parameters: int = 0
    flops: int = 0
    """For one frame of the size that it was trained on; a multiply-add counts as two."""
    origin: dict[str, Any] = field(default_factory=dict)
    """What made it: `params` (its entry under `models:`), `seed` and `data_hash`."""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes, path: Path) -> "ModelInfo":
        try:
            fields = json.loads(text)
            if (version := fields.pop("format")) > FORMAT:
                raise DimspotError(f"{path} has format {version}, from a newer dimspot. Upgrade dimspot.")
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DimspotError(
                f"{path} is not a dimspot model. Give a file that `dimspot train` wrote."
            ) from error
