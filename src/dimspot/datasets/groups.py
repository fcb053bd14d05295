"""What the split needs to know of each group of a data set."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from dimspot.datasets.content import Content
from dimspot.datasets.store import Frame

SPLITS = ("train", "val", "test")
SCORED = ("test", "val")
TITLES = {"train": "training", "val": "validation", "test": "test"}
"""What a sentence calls each split."""
UNUSED = "unused"
"""For a group that is neither trained on nor scored."""


@dataclass(slots=True)
class Group:
    frames: list[Frame] = field(default_factory=list)
    """Without the planted ones."""
    given: set[str] = field(default_factory=set)
    """The splits that the user gave its clips."""
    classes: set[str] = field(default_factory=set)
    mistakes: set[str] = field(default_factory=set)
    """The kinds of a detector's mistakes that a review found here. Each split should show each kind."""
    stratum: int = 2
    """0 with real targets, 1 otherwise labelled, 2 unlabelled."""
    content: Content = field(default_factory=Content)
    sample: Content = field(default_factory=Content)
    """What is recorded of `content`."""


def collect_groups(frames: Iterable[Frame], contents: Mapping[str, Content]) -> dict[str, Group]:
    """The groups of `frames`, by name, given the content of each clip."""
    groups: dict[str, Group] = defaultdict(Group)
    for frame in frames:
        group = groups[frame.group]
        if not frame.planted:
            group.frames.append(frame)
        if frame.split:
            group.given.add(frame.split)
        if frame.sampled and frame.labelled:
            # Planted targets are no stand-in for real ones, so they count as classes of their own.
            group.classes.update(f"{frame.planted:d}{name}" for name in frame.classes)
            group.stratum = min(group.stratum, 0 if frame.classes and not frame.planted else 1)
            if judged := frame.judgement:
                kinds = {"rejected": judged.negatives, "added": judged.added, "renamed": judged.renamed}
                group.mistakes.update(kind for kind, found in kinds.items() if found)
    for group in groups.values():
        clips = [contents[clip] for clip in {frame.clip for frame in group.frames}]
        group.content, group.sample = Content.join(clips), Content.join(clip.sampled() for clip in clips)
    return dict(groups)


def most_used(splits: Iterable[str | None]) -> str | None:
    """The split that models have learned most from. What they may have trained on cannot be scored."""
    return min(filter(None, splits), key=(*SPLITS, UNUSED).index, default=None)
