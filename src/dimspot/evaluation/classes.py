"""Which labelled class each predicted one is."""

from collections.abc import Sequence
from dataclasses import dataclass

from dimspot.detections import DEFAULT_CLASS
from dimspot.errors import DimspotError, some
from dimspot.io.labels import fold


@dataclass(frozen=True)
class Classes:
    names: dict[str, str] | None
    """The labels' spelling of each predicted class, or None where classes are not compared."""
    notes: list[str]


def pair_classes(predicted: Sequence[str], labelled: Sequence[str]) -> Classes:
    known = {fold(name): name for name in labelled}
    names = {name: known.get(fold(name), name) for name in predicted}
    if not labelled or [DEFAULT_CLASS] in (list(labelled), list(predicted) or [DEFAULT_CLASS]):
        nameless = "predictions" if labelled[1:] else "labels" if predicted[1:] else None
        return Classes(
            None, [f"the {nameless} have no classes, so all are one"] if nameless and predicted else []
        )
    strange = [name for name in predicted if names[name] not in labelled]
    if len(predicted) == len(labelled) == 1:
        return Classes(None, [f"the class '{predicted[0]}' is taken for '{labelled[0]}'"] if strange else [])
    if len(strange) == len(predicted):
        raise DimspotError(
            f"The predicted classes ({some(predicted)}) are none of the labelled ones ({some(labelled)}), so "
            "nothing could be a hit. Pair them, as in "
            f"--rename {predicted[0]}={labelled[0]}, or add --ignore-classes."
        )
    note = f"no label has the class {some(strange)}, so those boxes are false alarms; see --rename"
    return Classes(names, [note] if strange else [])
