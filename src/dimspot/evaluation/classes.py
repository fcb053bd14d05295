"""Which labelled class each predicted one is. The pipeline and `dimspot score` both pair classes here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dimspot.detections import DEFAULT_CLASS
from dimspot.errors import DimspotError, some, suggest
from dimspot.io.labels import fold


@dataclass(frozen=True)
class Classes:
    names: dict[str, str] | None
    """The labels' name for each predicted class, or None where classes are not compared."""
    notes: list[str]
    """What a user should know of the pairing."""


def pair_classes(
    predicted: Sequence[str],
    labelled: Sequence[str],
    rename: Mapping[str, str] | None = None,
    ignore_classes: bool = False,
) -> Classes:
    """Pair class names, whatever their letter case and spacing.

    Classes are not compared where either side has none, or each side has only one.

    Args:
        predicted: The classes that a detector or a predictions file can give.
        labelled: The classes of the labels.
        rename: The labels' name for each predicted class that is called otherwise.
        ignore_classes: Whether to take all classes for one.

    Raises:
        DimspotError: If `rename` names a class that is not predicted, or no detection could be a hit.
    """
    names = _in_labels_words(predicted, labelled, rename or {})
    given = sorted(set(names.values()))
    if ignore_classes or not labelled or not given:
        return Classes(None, [])
    if [DEFAULT_CLASS] in (list(labelled), given):
        nameless = "predictions" if labelled[1:] else "labels" if given[1:] else None
        return Classes(None, [f"the {nameless} have no classes, so all are one"] if nameless else [])
    strange = [name for name in given if name not in labelled]
    if len(given) == len(labelled) == 1:
        return Classes(None, [f"the class '{given[0]}' is taken for '{labelled[0]}'"] if strange else [])
    if strange == given:
        old, new = predicted[0], labelled[0]
        raise DimspotError(
            f"The predicted classes ({some(given)}) are none of the labelled ones ({some(labelled)}), so "
            f"nothing could be a hit. Give `dimspot score` --rename {old}={new} or --ignore-classes; in "
            f"params.yaml, give the model `rename: {{{old}: {new}}}` or `ignore_classes: true`."
        )
    note = f"no label has the class {some(strange)}, so those boxes are false alarms unless you rename it"
    return Classes(names, [note] if strange else [])


def _in_labels_words(
    predicted: Sequence[str], labelled: Sequence[str], rename: Mapping[str, str]
) -> dict[str, str]:
    for name in rename:
        if fold(name) not in map(fold, predicted):
            raise DimspotError(f"No prediction has the class '{name}'. {suggest(name, predicted)}")
    new_names = {fold(old): new for old, new in rename.items()}
    spellings = {fold(name): name for name in labelled} | {name: name for name in labelled}
    renamed = {name: new_names.get(fold(name), name) for name in predicted}
    return {old: spellings.get(new) or spellings.get(fold(new), new) for old, new in renamed.items()}
