"""A data set of another's frames, by reference, and of copies of them with planted targets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dimspot.datasets.content import is_flat
from dimspot.datasets.store import Dataset, Frame, Shard, write_contents, write_index
from dimspot.datasets.truth import widened
from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.io.files import atomic
from dimspot.io.labels import Judgement
from dimspot.io.machine import cores
from dimspot.io.progress import console, track
from dimspot.pixels.missing import fill_missing
from dimspot.pixels.stream import windows
from dimspot.simulate.planting import Flight, Shot, measure_noise, plan, plant, seeded
from dimspot.simulate.settings import InjectSettings
from dimspot.simulate.targets import class_names, make_targets

STILLS_PER_SHARD = 64
PLANTED_MARGIN = 12
"""Pixels. Enough for a network to see a target against its background, and unlikely to hold a real one."""

Clip = list[Frame]


def inject(source: Dataset, folder: Path, settings: InjectSettings | None, seed: int) -> None:
    """Write `folder`: the frames of `source` and, given `settings`, planted copies of each of its clips."""
    frames = [frame.moved(source.folder, folder) for frame in source.frames]
    classes = list(source.classes)
    with atomic(folder) as draft:
        draft.mkdir()
        if settings:
            names = class_names(settings, classes)
            # Where the real targets have only boxes, masks of the planted ones would tell half the truth.
            masks = any(frame.mask for frame in frames) or not any(f.boxes or f.judgement for f in frames)
            frames += _Planter(source, folder, draft, settings, seed, names, masks).plant_all()
            classes = list(dict.fromkeys(classes + names))
        write_index(draft, frames, classes)
        write_contents(draft, source.contents)


@dataclass(frozen=True)
class _Planter:
    source: Dataset
    folder: Path
    draft: Path
    settings: InjectSettings
    seed: int
    names: Sequence[str]
    masks: bool

    def plant_all(self) -> list[Frame]:
        clips: dict[str, Clip] = defaultdict(list)
        for frame in sorted(self.source.frames, key=lambda frame: frame.index):
            clips[frame.clip].append(frame)
        stills = [clip for clip in clips.values() if len(clip) == 1]
        batches = [[clip] for clip in clips.values() if len(clip) > 1]
        batches += [stills[at : at + STILLS_PER_SHARD] for at in range(0, len(stills), STILLS_PER_SHARD)]
        jobs = [(batch, copy) for batch in batches for copy in range(self.settings.copies)]
        with ThreadPoolExecutor(cores()) as pool:
            done = track(pool.map(self._write_shard, jobs), f"inject {self.folder.name}", len(jobs))
            frames = [frame for shard in done for frame in shard]
        before = self.settings.copies * sum(len(frame.boxes) for frame in self.source.frames)
        planted = sum(len(frame.boxes) for frame in frames) - before
        if self.settings.targets[0] and not planted:
            raise DimspotError(
                f"No target could be planted in {self.source.folder}: its frames are too small, flat or "
                f"saturated for those of inject.{self.folder.name}. Ask for smaller or dimmer targets."
            )
        console.print(f"Planted {planted} targets in {len(frames)} frames.")
        if unlabelled := sum(not any(frame.labelled for frame in clip) for clip in clips.values()):
            console.print(f"{unlabelled} clips or stills have no labels, and were taken to hold no targets.")
        return frames

    def _write_shard(self, job: tuple[list[Clip], int]) -> list[Frame]:
        clips, copy = job
        with Shard(self.draft, f"{copy} {clips[0][0].clip}") as shard:
            return [frame for clip in clips for frame in self._copy(clip, copy, shard)]

    def _copy(self, clip: Clip, copy: int, shard: Shard) -> Iterator[Frame]:
        rng = seeded(self.seed, clip[0].clip, copy)
        times = np.array([frame.index - clip[0].index for frame in clip])
        truths = [Detections.join([frame.truth, frame.crowds]) for frame in clip]
        shape = np.min([frame.shape[:2] for frame in clip], axis=0)
        flights = plan(rng, make_targets(rng, self.settings, self.names, times[-1]), shape, times, truths)
        plain_background = not any(frame.labelled for frame in clip)
        pairs = _with_neighbour(map(self.source.pixels, clip))
        for frame, time, truth, (background, other) in zip(clip, times, truths, pairs, strict=True):
            pixels, added, mask = _plant_in_scene(
                background, other, self.source.ignored(frame), flights, time, truth
            )
            if (known := self.source.mask(frame)) is not None:
                mask |= known
            # Among labelled frames, one that nobody labelled may hold real targets: it is only a neighbour.
            labelled = frame.labelled or plain_background
            masked = labelled and self.masks and (known is not None or not frame.boxes)
            moved = frame.moved(self.source.folder, self.folder)
            yield replace(
                moved,
                clip=f"{frame.clip}#planted{copy}",
                pixels=shard.put(pixels, background),
                base=moved.pixels,
                mask=shard.put(mask) if masked else None,
                sampled=frame.sampled and labelled,
                labelled=labelled,
                boxes=[*frame.boxes, *added.boxes.tolist()],
                classes=[*frame.classes, *added.classes.tolist()],
                flat=is_flat(pixels),
                judgement=_with_planted(frame.judgement, added),
            )


def _with_planted(judgement: Judgement | None, planted: Detections) -> Judgement | None:
    """Of a frame that was judged in part, a little is known around each planted target too."""
    if judgement is None or judgement.regions is None:
        return judgement
    return replace(judgement, regions=[*judgement.regions, *widened(planted.boxes, PLANTED_MARGIN)])


def _with_neighbour(frames: Iterable[Array]) -> Iterator[tuple[Array, Array | None]]:
    """Each frame of a clip with one near it that does not repeat it, to measure the noise against."""
    other = None
    for previous, frame, following in windows(frames, 1, 1):
        differing = (
            each for each in (following, previous) if not np.array_equal(each, frame, equal_nan=True)
        )
        other = next(differing, other)
        yield frame, other


def _plant_in_scene(
    background: Array,
    other: Array | None,
    ignored: Array | None,
    flights: Sequence[Flight],
    time: int,
    taken: Detections,
) -> Shot:
    """As `plant`, but clear of missing and ignored pixels. Missing ones stay so, and set no brightness."""
    filled, missing = fill_missing(background)
    if blocked := [mask for mask in (missing, ignored) if mask is not None]:
        union = np.any(blocked, axis=0)
        flights = [flight for flight in flights if not union[_reach(flight, time)].any()]
    noise = measure_noise(background, other, missing)
    pixels, added, mask = plant(
        filled.astype(background.dtype, copy=False), flights, time, taken, noise=noise
    )
    if missing is not None:
        pixels[missing] = background[missing]
    return pixels, added, mask


def _reach(flight: Flight, time: int) -> tuple[slice, slice]:
    """The rows and columns that a target may be drawn on."""
    target, route = flight
    x, y = np.rint(route.at(time)).astype(int)
    rows, columns = (slice(max(at - target.reach, 0), at + target.reach + 1) for at in (y, x))
    return rows, columns
