"""The `simulate:` and `inject:` blocks of params.yaml."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from dimspot.io.settings import Settings

T = TypeVar("T")


def _pair(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else (given, given)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [least, greatest]: write [{pair[1]:g}, {pair[0]:g}]")
    return pair


# [least, greatest], or one number for both.
Range = Annotated[tuple[T, T], BeforeValidator(_pair), AfterValidator(_ordered)]
ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

Kind = Literal["points", "flyers", "debris", "movers"]

MOST_SHAKE = 4
"""No jolt of the camera is more than this many times its `shake`."""
LARGEST_SCENE = 8192
"""Pixels a side. A scene is drawn whole, as large as its camera needs, and memory has to hold it."""

KIND_OF_SCENE = {"infrared": "points", "aerial": "flyers", "space": "debris"}

# The keys that each kind of target takes, with their defaults.
KINDS: dict[str, dict[str, Any]] = {
    "points": {"targets": (1, 3), "speed": (0.5, 4), "sigma": (0.6, 2.6), "scr": (2, 12)},
    "flyers": {"targets": (1, 6), "speed": (1, 8), "size": (10, 32), "bright": 0.15},
    "debris": {"targets": (1, 3), "speed": (2, 6), "area": (16, 50), "peak": (15, 110)},
    "movers": {"targets": (2, 6), "speed": (2, 10), "sigma": (1, 2.5), "peak": (4, 12)},
}
SCENES: dict[str, dict[str, Any]] = {
    "infrared": {"clips": 60, "frames": 10, "width": 256, "height": 256},
    "aerial": {"clips": 60, "frames": 12, "width": 320, "height": 256},
    "space": {"clips": 40, "frames": 6, "width": 640, "height": 480}
    | {"catalogue": None, "noise": 0, "glare": 0},
}


def _with_defaults(given: Any, key: str, table: Mapping[str, Mapping[str, Any]]) -> Any:
    """Add the defaults of the row that `given[key]` names, and refuse keys that only other rows take."""
    if not isinstance(given, dict) or (choice := str(given.get(key)).lower()) not in table:
        return given
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        owners = [other for other, row in table.items() if name in row]
        if owners and choice not in owners:
            raise ValueError(f"'{name}' is for {key} {' or '.join(owners)}, not {choice}. Remove it.")
    return {**table[choice], **given, key: choice}


class TargetSettings(Settings):
    """Each target draws its values uniformly from these ranges. Defaults are in KINDS and SCENES."""

    kind: Kind
    targets: Range[Annotated[int, Field(ge=0, le=200)]] = (0, 0)
    """How many a clip has."""
    classes: Annotated[list[ClassName], Field(min_length=1)] | None = None
    """One name; for flyers two, the bird's and the drone's."""
    speed: Range[Annotated[float, Field(ge=0, le=100)]] = (0, 0)
    """Pixels a frame."""
    sigma: Range[Annotated[float, Field(ge=0.5, le=10)]] | None = None
    """Of a Gaussian target, in pixels."""
    scr: Range[Annotated[float, Field(ge=1, le=40)]] | None = None
    peak: Range[Annotated[float, Field(gt=0)]] | None = None
    """As a multiple of the noise from frame to frame."""
    size: Range[Annotated[float, Field(ge=4, le=256)]] | None = None
    """Pixels across."""
    bright: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of flyers that are brighter than the sky."""
    area: Range[Annotated[int, Field(ge=4, le=2500)]] | None = None
    """Pixels in the mask, at the start and the end of the approach."""

    @model_validator(mode="after")
    def _classes_suit_the_kind(self) -> Self:
        if self.classes and len(self.classes) != (2 if self.kind == "flyers" else 1):
            wanted = "two names, the bird's and the drone's" if self.kind == "flyers" else "one name"
            raise ValueError(f"`classes` takes {wanted} for {self.kind}")
        return self


class SceneSettings(TargetSettings):
    """An entry of `simulate:`. Each clip draws its sensor and its camera from the ranges."""

    scene: Literal["infrared", "aerial", "space"]
    clips: int = Field(1, ge=1, le=100_000)
    frames: int = Field(1, ge=1, le=100_000)
    width: int = Field(64, ge=64, le=4096)
    height: int = Field(64, ge=64, le=4096)
    margin: int = Field(0, ge=0, le=100)
    """Pixels added on each side of the boxes, to match those that people drew for another data set."""
    like: str | None = None
    """Draw the random numbers of the entry of this name, to get its scenes under other noise or glare."""
    catalogue: str | None = None
    """A file in data/catalogues with the columns ra_deg, dec_deg and vt_mag."""
    noise: Range[Annotated[float, Field(ge=0, le=1)]] | None = None
    """The variance of added Gaussian noise, on a scale of 0 to 1."""
    glare: Range[Annotated[float, Field(ge=0, le=2)]] | None = None
    """The radius of a saturated glare, as a share of the frame's shorter side."""
    shake: Range[Annotated[float, Field(ge=0, le=50)]] | None = None
    """The deviation of the camera's jolts along each axis, in pixels."""
    pan: Range[Annotated[float, Field(ge=0, le=100)]] | None = None
    """Pixels a frame, in any direction."""
    roll: Range[Annotated[float, Field(ge=0, le=20)]] | None = None
    """Degrees a frame, either way."""
    zoom: Range[Annotated[float, Field(ge=0, le=0.2)]] | None = None
    """The share by which the scene grows or shrinks in a frame."""
    pattern: Range[Annotated[float, Field(ge=0, le=100)]] = (0, 0)
    """The deviation of an added fixed pattern, as a multiple of the noise from frame to frame."""
    stuck: Range[Annotated[int, Field(ge=0, le=2000)]] = (0, 0)
    """How many pixels keep one bright level."""
    blinking: Range[Annotated[int, Field(ge=0, le=2000)]] = (0, 0)
    """How many pixels jump between their right level and a bright one."""

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: Any) -> Any:
        given = _with_defaults(given, "scene", SCENES)
        if not isinstance(given, dict) or str(given.get("scene")) not in SCENES:
            return given
        own = KIND_OF_SCENE[given["scene"]]
        kind = str(given.get("kind", own)).lower()
        if kind not in (own, "movers"):
            raise ValueError(f"the `kind` of scene {given['scene']} is {own} or movers, not {kind}")
        # Some infrared clips have no target, as in the public sets.
        count = {"targets": (0, 5)} if kind == "points" else {}
        return _with_defaults(count | given | {"kind": kind}, "kind", KINDS)

    @model_validator(mode="after")
    def _scene_fits_in_memory(self) -> Self:
        shake, pan, roll, zoom = (
            each[1] if each else 0 for each in (self.shake, self.pan, self.roll, self.zoom)
        )
        side = math.hypot(self.width, self.height) if roll else max(self.width, self.height)
        # Capped, since the power would overflow in a long clip.
        growth = math.exp(min(-math.log1p(-zoom) * self.frames / 2, 10))
        if side * growth + pan * self.frames + 2 * MOST_SHAKE * shake > LARGEST_SCENE:
            raise ValueError(
                f"this camera would see a scene of more than {LARGEST_SCENE} pixels a side. "
                "Lower `pan`, `zoom` or `frames`"
            )
        return self


class InjectSettings(TargetSettings):
    """An entry of `inject:`."""

    copies: int = Field(1, ge=1, le=10_000)
    """Planted versions of each clip."""

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: Any) -> Any:
        return _with_defaults(given, "kind", KINDS)
