"""Finding the groups that must share a split because they hold near-copies of each other."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from dimspot.datasets.content import alike
from dimspot.datasets.groups import SPLITS, Group
from dimspot.datasets.store import Frame
from dimspot.detections import Array

ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$")
"""Roboflow names each augmented copy after its photo. Its crops and rotations are beyond the hash."""
_STRETCH = re.compile(r"#frame\d+$")
SAME_PLACE = 0.002
"""The share of a frame's side by which the boxes of a resized copy may differ: a pixel in 500."""
SAME_PLACE_CANDIDATES = 8
TELLING_SIZES = 5
"""Boxes of this many different sizes identify a clip by themselves, as one of a blank sky needs."""
NEXT_FRAME_REACH = 0.1
"""The share of a frame's side that a target may cross between two stills of one video."""
FIXED_CAMERA_CLIPS = 10
"""A scene with this many different clips, and most of all that there are, is a fixed camera's view."""

Link = tuple[int, int]


class Bundles:
    """Disjoint sets of groups, by their positions, each with the splits that all its members may go to."""

    def __init__(self, allowed: Iterable[frozenset[str]]) -> None:
        self._allowed = list(allowed)
        self._parents = list(range(len(self._allowed)))

    def root(self, member: int) -> int:
        while (parent := self._parents[member]) != member:
            self._parents[member] = self._parents[parent]
            member = parent
        return member

    def join(self, links: Iterable[Link]) -> None:
        """Merge the sets of each pair, unless they are bound to different splits."""
        for link in links:
            first, second = map(self.root, link)
            if first != second and (both := self._allowed[first] & self._allowed[second]):
                self._parents[second], self._allowed[first] = first, both

    def sets(self) -> list[list[int]]:
        members = defaultdict(list)
        for member in range(len(self._parents)):
            members[self.root(member)].append(member)
        return list(members.values())


def identical(groups: Sequence[Group]) -> Iterator[Link]:
    """Pairs of groups that hold the same frame."""
    holders: dict[bytes, int] = {}
    for at, group in enumerate(groups):
        yield from {(holders.setdefault(digest, at), at) for digest in group.content.digests}


def join_near_copies(bundles: Bundles, groups: Sequence[Group]) -> list[list[int]]:
    """Join the groups of each scene. Returns the scenes that are too much of the data set to stay whole.

    Within those, only copies of one clip or photo are joined, which their labels tell from other clips.
    """
    contents = [group.content for group in groups]
    links = alike(contents, contents)[:, :2]
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(groups),) * 2)
    scenes = connected_components(graph, directed=False)[1]
    bundles.join(_named_copies(groups))
    bundles.join(_same_boxes(groups, scenes))
    telling = [
        len({round(box[2] + box[3]) for f in g.frames for box in f.boxes[:1]}) >= TELLING_SIZES
        for g in groups
    ]
    bundles.join(_same_boxes(groups, np.where(telling, len(groups), np.arange(len(groups)))))
    bundles.join(_consecutive_stills(groups, scenes))
    holders = {bundles.root(at): scenes[at] for at, group in enumerate(groups) if group.classes}
    # A review is there to suit a model to the very views that it shows.
    reviewed = {scenes[at] for at, group in enumerate(groups) if any(f.judgement for f in group.frames)}
    divided = list(dict.fromkeys([*_too_large(Counter(holders.values())), *sorted(reviewed)]))
    bundles.join(link.tolist() for link in links[~np.isin(scenes[links[:, 0]], divided)])
    return [np.flatnonzero(scenes == scene).tolist() for scene in divided]


def _too_large(clips: Counter[int]) -> list[int]:
    """The scenes that must be divided, given how many different clips with targets each has."""
    divided, parts = [], len(clips)
    for scene, count in clips.most_common(len(SPLITS)):
        fixed_camera = count >= FIXED_CAMERA_CLIPS and 2 * count > clips.total()
        if fixed_camera or (parts < len(SPLITS) and count > 1):
            divided.append(scene)
            parts += count - 1
    return divided


def _named_copies(groups: Sequence[Group]) -> Iterator[Link]:
    holders: dict[str, int] = {}
    for at, group in enumerate(groups):
        for frame in group.frames:
            # The tiles of one photo stay groups of their own.
            if photo := ROBOFLOW_COPY.search(frame.clip):
                yield holders.setdefault(photo[1], at), at


def _same_boxes(groups: Sequence[Group], scenes: Array) -> Iterator[Link]:
    """Pairs of one scene in which half the frames of one group have their boxes where the other's do."""
    shared = np.bincount(scenes) > 1
    places = {
        (at, scenes[at], *_box_layout(frame))
        for at, group in enumerate(groups)
        for frame in group.frames
        if frame.boxes and shared[scenes[at]]
    }
    if not places:
        return
    table = np.array(sorted(places))
    owners, points = table[:, 0].astype(int), table[:, 1:]
    _, near = KDTree(points).query(points, SAME_PLACE_CANDIDATES, p=np.inf, distance_upper_bound=SAME_PLACE)
    rows, columns = np.nonzero(near < len(points))
    matches = set(zip(rows.tolist(), owners[near[rows, columns]].tolist(), strict=True))
    sizes = np.bincount(owners)
    counts = Counter((int(owners[row]), other) for row, other in matches)
    for first, second in sorted(link for link, count in counts.items() if 2 * count >= sizes[link[0]]):
        # The stretches of one reviewed clip are no copies, though a target may hover through them all.
        one, other = groups[first].frames[0], groups[second].frames[0]
        if not (_STRETCH.search(one.clip) and _STRETCH.sub("", one.clip) == _STRETCH.sub("", other.clip)):
            yield first, second


def _box_layout(frame: Frame) -> list[float]:
    """The mean offset of the boxes from the middle, and their mean size, whichever way up the frame is."""
    boxes = frame.relative_boxes
    offsets, sides = np.abs(boxes[:, :2] + boxes[:, 2:] / 2 - 0.5), boxes[:, 2:]
    return [*sorted(offsets.mean(axis=0)), *sorted(sides.mean(axis=0))]


def _consecutive_stills(groups: Sequence[Group], scenes: Array) -> Iterator[Link]:
    """Stills of one scene that follow each other by name, with a target that has hardly moved."""
    stills = [(at, g.frames[0]) for at, g in enumerate(groups) if len(g.frames) == 1 and g.frames[0].boxes]
    for (first, earlier), (second, later) in pairwise(stills):
        if scenes[first] == scenes[second]:
            steps = earlier.relative_boxes[:, None, :2] - later.relative_boxes[:, :2]
            if np.linalg.norm(steps, axis=2).min() <= NEXT_FRAME_REACH:
                yield first, second
