"""The entry of a user's own class, `detector: "mynet:Tiny"`."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationError

from dimspot.detector import Detector
from dimspot.detectors.imports import imported_from_project, users_code
from dimspot.errors import DimspotError, call_with
from dimspot.training.settings import ModelSettings, NetworkSettings

if TYPE_CHECKING:
    from dimspot.training.data import TrainingData
    from dimspot.training.task import Task

DECLARED = ("task", "channels", "neighbours", "normaliser", "stride", "reach", "tile", "size")
"""The keys that a class may also state as class attributes. The entry's own come first."""
_NOT_FOR = {"masks": ("size",), "boxes": ("tile", "reach", "stride")}


class OwnSettings(NetworkSettings):
    """Until `resolved` imports the class, it may be a network or an untrained detector."""

    unused: ClassVar[tuple[str, ...]] = ("width", "pretrained")
    inherited: ClassVar[tuple[str, ...]] = (*DECLARED, "settings", "crop")

    task: Literal["masks", "boxes"] = "masks"
    channels: Annotated[int, Field(ge=1, le=512)] = 1
    """Of each frame: 1 for grey, 3 for RGB, or the footage's own number of bands."""
    normaliser: Literal["global", "local"] = "global"
    """See `Inputs`."""
    stride: Annotated[int, Field(ge=1, le=1024)] | None = None
    """The input's sides are multiples of this."""
    reach: Annotated[int, Field(ge=0, le=4096)] | None = None
    """The radius of the receptive field, by which the tiles of a large frame overlap."""
    tile: Annotated[int, Field(ge=16, le=8192)] | None = None
    """The input's side, for a mask network that takes no other."""
    precision: Literal["mixed", "float32"] = "float32"
    """Not every network runs under autocast, so a user's own must ask for it."""

    def resolved(self) -> ModelSettings:
        factory, given = imported_from_project(self.detector), self.model_dump(exclude_unset=True)
        if self._makes_a_detector(factory):
            if training := sorted(given.keys() - ModelSettings.model_fields.keys()):
                raise DimspotError(
                    f"{self.detector} is a Detector, which is not trained. Remove `{training[0]}` from its "
                    "entry in params.yaml, or move it under `settings`."
                )
            return ModelSettings.model_validate(given)
        stated = {key: getattr(factory, key, None) for key in DECLARED}
        stated = {key: value for key, value in stated.items() if isinstance(value, int | str)}
        task = str((stated | given).get("task", self.task))
        for key in _NOT_FOR.get(task, ()):
            if key in given:
                raise DimspotError(f"{self.detector} finds {task}, and so takes no `{key}`. Remove it.")
            stated.pop(key, None)
        if (stated | given).get("tile"):
            given["crop"] = 0
        elif task == "boxes":
            stated["crop"] = 0
        try:
            return self.model_validate(stated | given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise DimspotError(
                f"{self.detector} has a faulty `{fault['loc'][0]}`: {fault['msg']}."
            ) from error

    def _makes_a_detector(self, factory: Callable[..., Any]) -> bool:
        if inspect.isclass(factory):
            return issubclass(factory, Detector)
        if self.task == "boxes":
            return False
        known = inspect.signature(factory).parameters
        keywords = {key: value for key, value in self.settings.items() if key != "min_score" or key in known}
        with users_code(self.detector, "could not be made"):
            return isinstance(call_with(self.detector, factory, keywords), Detector)

    def make_task(self, data: "TrainingData", seed: int) -> "Task":
        from dimspot.detectors.networks.own import own_task

        return own_task(self, data, seed)
