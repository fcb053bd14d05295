"""What limits the meaning of a data set's scores, in sentences for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from dimspot.datasets.groups import TITLES
from dimspot.errors import some


def remarks(validated: Mapping[str, Any]) -> Iterator[str]:
    """The remarks on what `validate` gave. Its file from dimspot 0.1 holds none of them."""
    for split, count in validated.get("model_labelled", {}).items():
        if count:
            yield (
                f"{count:,} of the {validated['splits'][split]['frames']:,} {TITLES[split]} frames are "
                "model-labelled: their targets are mover's tracks, which nobody checked."
            )
    for split, names in validated.get("absent_classes", {}).items():
        if names:
            effect = "no model can learn that" if split == "train" else "its scores say nothing of that"
            yield (
                f"The {TITLES[split]} split has no {some(names)}, so {effect}. Clips of one scene share a "
                "split, so each class needs footage of at least three scenes."
            )
    for split, copies in validated.get("near_copies", {}).items():
        if copies["frames"]:
            scored, trained = copies["example"]
            likeness = "another part of itself" if scored == trained else trained
            yield (
                f"{copies['frames']:,} of the {validated['splits'][split]['frames']:,} {TITLES[split]} "
                "frames are near-copies of training frames, or lie in clips that hold one. A trained model "
                f"may score lower on new scenes. For example, {scored} looks like {likeness}."
            )
