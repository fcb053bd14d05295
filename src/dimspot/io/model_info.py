"""What a model file says about itself.

A network's file is ONNX, with this record as JSON under the metadata key `dimspot`. An untrained detector
with a chosen threshold is this record alone, as a JSON file. Neither can hold code.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    with_config,
)

from dimspot.errors import DimspotError

T = TypeVar("T")

FORMAT = 3
"""Format 1 had no `trained_on`, and format 2 no `track_classifier`."""
METADATA_KEY = "dimspot"
UNTRAINED = "built-in"
"""The `task` of a model that is a detector's name and keywords, with no graph of its own."""
STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
"""For stored records: a value of the wrong type is an error, and is never converted."""


@with_config(STRICT)
@dataclass(frozen=True)
class TrackClassifierInfo:
    """A second network, which names a model's tracks."""

    graph: str = field(repr=False)
    """Its ONNX file, in base64."""
    classes: list[str]
    """In the order of its outputs."""
    frames_weight: NonNegativeFloat
    """How much the model's own class probabilities count beside it."""


@with_config(STRICT)
@dataclass(frozen=True)
class ModelInfo:
    """A model's metadata."""

    detector: str
    """The detector's name, or the `module:Class` that a user's params gave."""
    task: str
    """What its graph gives, such as "masks" or "boxes", or `UNTRAINED`."""
    classes: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    min_score: float
    settings: dict[str, Any] = field(default_factory=dict)
    """An untrained detector's keywords, or what the detector of a network's task needs to run its graph."""
    parameters: NonNegativeInt = 0
    flops: NonNegativeInt = 0
    """For one frame of the size that it was trained on; a multiply-add counts as two."""
    origin: dict[str, Any] = field(default_factory=dict)
    """What made it: `params` (its entry under `models:`), `seed` and `data_hash`."""
    trained_on: dict[str, Any] | None = None
    """The `Subset.content()` of all that its weights learned from, in its starting model's training too."""
    track_classifier: TrackClassifierInfo | None = None
    """Training leaves it out wherever it could overrule the classes that a fine-tuned model has learned."""

    def to_json(self) -> str:
        """The record as it is stored."""
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2, allow_nan=False)

    def stored_in(self, graph: bytes) -> bytes:
        """The content of an ONNX file, with this record as its only metadata."""
        import onnx  # Only training needs it installed.

        model = onnx.load_from_string(graph)
        onnx.helper.set_model_props(model, {METADATA_KEY: self.to_json()})
        return model.SerializeToString()

    @classmethod
    def from_json(cls, text: str | bytes, path: Path) -> "ModelInfo":
        """Read and check a stored record.

        Args:
            text: The JSON.
            path: The file that it came from, for messages.
        """
        try:
            fields = json.loads(text)
            newer = (version := fields.pop("format")) > FORMAT
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else "it has no whole number under `format`"
            raise DimspotError(
                f"{path} is not a dimspot model ({cause}). Give a file that `dimspot train` wrote."
            ) from error
        if newer:
            raise DimspotError(f"{path} has format {version}, from a newer dimspot. Upgrade dimspot.")
        return checked(cls, fields, path)


def checked(kind: type[T], fields: Any, model: Path | str) -> T:
    """Stored `fields` as the dataclass `kind`, or an error that names `model` and each field at fault."""
    try:
        return TypeAdapter(kind).validate_json(json.dumps(fields))
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, item['loc'])) or 'settings'}: {item['msg'].removeprefix('Value error, ')}"
            for item in error.errors()
        )
        raise DimspotError(
            f"{model} has faulty metadata ({faults}). Correct that, or train the model again."
        ) from error
