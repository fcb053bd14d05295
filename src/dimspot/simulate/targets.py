"""The kinds of target, by their names in params.yaml."""

from collections.abc import Sequence

from numpy.random import Generator

from dimspot.detections import DEFAULT_CLASS
from dimspot.simulate import flyers
from dimspot.simulate.debris import debris
from dimspot.simulate.planting import Target
from dimspot.simulate.points import mover, point
from dimspot.simulate.settings import TargetSettings

CLASSES = {
    "points": [DEFAULT_CLASS],
    "movers": [DEFAULT_CLASS],
    "debris": ["debris"],
    "flyers": ["bird", "drone"],
}


def class_names(settings: TargetSettings, known: Sequence[str] = ()) -> list[str]:
    """The given names; else the data set's only class; else the defaults, spelt as the data set does."""
    if settings.classes:
        return settings.classes
    if len(known) == 1 and settings.kind != "flyers":
        return list(known)
    spelling = {name.lower(): name for name in known}
    return [spelling.get(name, name) for name in CLASSES[settings.kind]]


def make_targets(
    rng: Generator, settings: TargetSettings, names: Sequence[str], duration: int
) -> list[Target]:
    """The targets of one clip, whose last frame comes `duration` frames after its first."""
    count = rng.integers(*settings.targets, endpoint=True)
    if settings.kind == "flyers":
        models = (flyers.bird, flyers.drone)
        return [flyers.flyer(rng, settings, names[i], models[i](rng)) for i in rng.integers(2, size=count)]
    make = {"points": point, "movers": mover, "debris": debris}[settings.kind]
    return [make(rng, settings, names[0], duration) for _ in range(count)]
