"""The lines of params.yaml that suit a reviewed folder, in a new project or in one that it joins."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dimspot.datasets.groups import SPLITS
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.split import read_splits
from dimspot.detectors import catalog
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.inference.record import Model
from dimspot.inference.review.review import Review
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.io.labels import Footage, fold
from dimspot.io.progress import console
from dimspot.pipeline.project.entries import baseline, dataset_name, one_line, project_params
from dimspot.pipeline.project.trial import best_shipped
from dimspot.pipeline.reviewed import (
    MOVER,
    JudgedClip,
    is_reviewed,
    judged_clips,
    may_be_movers,
    read_dataset,
    reviewed_footage,
)

STARTS = Path("starts")
"""Where a project keeps a starting model that is not shipped, as the original may be replaced any time."""
RECIPE = {"retain": True, "epochs": 1, "steps": 1000, "crop": 96, "learning_rate": 2e-3}
"""A few minutes on one core. Of several epochs, a few validation events would pick one by chance."""
ENOUGH_CLIPS, WANTED_STRETCHES, LEAST_STRETCH = 6, 9, 8
"""What fewer clips than the first show cannot be both learned and checked. So those clips are cut in time,
into about the second number of stretches between them, of at least the third number of frames."""
HELD_OUT = 2
"""The least number of groups in validation and in test. Verdicts are too dear to hold out more."""


class _Start(NamedTuple):
    name: str
    """A shipped model's, or a path in `STARTS`."""
    file: Path
    min_score: float | None = None
    """The threshold at which it made the events, if it made them."""


def params_for_review(data: Path, source: str, labels: str | None) -> tuple[Any, dict[Path, Path]]:
    """Params with one data set, whose labels are the verdicts in a `detect` folder.

    Args:
        data: That folder.
        source: The same, as the project names it.
        labels: "mover", to take that detector's sure tracks for labels beside the verdicts.

    Returns:
        The params, and the files to copy into the project, by their paths there.
    """
    review, name = Review(data), dataset_name(data)
    _check_labels(labels, review)
    if review.model and review.model.name == MOVER and not review.verdicts():
        labels = MOVER
    stretches = _stretches(judged_clips([review], labels)[0])
    footage = reviewed_footage(DatasetSettings(source=data, labels=labels, stretches=stretches), [review])
    console.print(f"The footage in {data}: {footage.describe()}.")
    groups, with_targets = _count_groups(footage)
    if groups < len(SPLITS):
        raise DimspotError(
            f"The labelled events in {data} cover too little footage to train on one part and to check on "
            f"others. Detect in more footage, or judge more events with `dimspot review {data}`."
        )
    start = _maker(review) or _stand_in(footage, review.model)
    info, detector = read_info(start.file), catalog.load(start.file)
    # Even for a model of single frames, training asks a neighbour what moves.
    neighbours = max(detector.before, detector.after, int(_has_clips(footage)))
    dataset: dict[str, Any] = {"source": source, "labels": labels, "neighbours": neighbours}
    dataset |= {"outlines": info.settings.get("outlines") or info.task == "masks", "stretches": stretches}
    model = {"detector": info.detector, "dataset": name, "start_from": start.name} | RECIPE
    # On patches of that size, one stage gets four times the false alarms. The large one takes hours.
    if info.task == "stills" and not info.origin.get("params", {}).get("large"):
        del model["crop"]
    rival = baseline(start.name, name, info.classes, footage.classes)
    if start.min_score:
        rival["settings"] = {"min_score": start.min_score}
    plant = labels == MOVER or with_targets < len(SPLITS)
    planted = ", and on targets planted in it" * plant
    console.print(f"params.yaml names it '{name}', and tunes {start.name} on it{planted}.")
    params = project_params(
        name,
        {key: value for key, value in dataset.items() if value},
        _planting(footage.classes, detector.temporal) if plant else None,
        {info.detector: model, Path(start.name).stem: rival} | _filter_entry(review.model, name),
    )
    params["split"] = one_line({"least": HELD_OUT})
    # The confirmed boxes are the starting model's own, so it would win by any measure of their overlap.
    params["promote"] = {info.detector: one_line({"metric": "target_f1"})}
    return params, {} if start.name in catalog.SHIPPED else {Path(start.name): start.file}


def join(params: Any, folder: Path, data: Path, source: str, labels: str | None) -> None:
    """Add the reviewed folder `data` to the `params` of the project `folder`, which calls it `source`."""
    datasets = params.get("datasets") or {}
    reviewed = [
        name for name, each in datasets.items() if is_reviewed(folder / each["source"], each.get("labels"))
    ]
    if len(names := reviewed or list(datasets)) != 1:
        raise DimspotError(
            f"{folder / layout.PARAMS} has {len(names)} data sets that {data} might join. Give the right one "
            f"`reviews: [{source}]` there."
        )
    entry, review = datasets[names[0]], Review(data)
    _check_labels(labels, review)
    if labels and reviewed:
        entry["labels"] = labels
    nights = [entry["source"], *entry.get("reviews", [])]
    if data.resolve() not in [(folder / night).resolve() for night in nights]:
        entry.setdefault("reviews", []).append(source)
    judged_clips([review], entry.get("labels"))  # It refuses a folder that would add nothing.
    own = {
        "source": folder / entry["source"],
        "reviews": [folder / each for each in entry.get("reviews", [])],
    }
    settings = DatasetSettings.model_validate(dict(entry) | own)
    splits = folder / layout.splits(names[0])
    settled = {*settings.stretches, *(read_splits(splits) if splits.is_file() else ())}
    reviews = [Review(each) for each in ([settings.source] if reviewed else []) + settings.reviews]
    for clip, frames in _stretches(judged_clips(reviews, settings.labels)[0], settled).items():
        entry.setdefault("stretches", {})[clip] = frames
    console.print(f"With {data}, the data set '{names[0]}' has {read_dataset(settings).describe()}.")


def _check_labels(labels: str | None, review: Review) -> None:
    if labels and not (labels == MOVER and may_be_movers(review)):
        raise DimspotError(
            f"The labels of {review.folder} are its verdicts. Leave out --labels, or give --labels {MOVER} "
            f"with a folder from `dimspot detect --model {MOVER}`."
        )


def _stretches(clips: Sequence[JudgedClip], settled: Collection[str] = ()) -> dict[str, int]:
    """The length of a stretch, for each clip that shows something rare and is not among the `settled`."""
    # For targets of any class, for rejections, and for corrections to each class: the frames of each clip.
    frames: dict[tuple[str, str | None], dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for each in (each for each in clips if each.clip.kind != "still"):
        for track in each.tracks:
            right = track.kind in ("confirmed", "model-labelled")
            kinds = {("target", None): bool(track.class_name), ("mistake", track.class_name): not right}
            for kind in filter(kinds.get, kinds):
                frames[kind][each.clip.name].update(track.boxes.frames.tolist())
    lengths: dict[str, int] = {}
    for holders in (holders for holders in frames.values() if len(holders) < ENOUGH_CLIPS):
        length = max(sum(map(len, holders.values())) // WANTED_STRETCHES, LEAST_STRETCH)
        lengths |= {name: min(lengths.get(name, length), length) for name in holders if name not in settled}
    return lengths


def _count_groups(footage: Footage) -> tuple[int, int]:
    """How many groups the data set will have, and how many of them hold a target."""
    targets: Counter[tuple[str, str | None]] = Counter()
    for each in footage.clips:
        for number, label in each.labels.items():
            targets[each.group, each.stretch_of(number)] += len(label.targets)
    return len(targets), sum(map(bool, targets.values()))


def _maker(review: Review) -> _Start | None:
    """The model that made the events, if it is a network of dimspot's and its file is still to be had."""
    if review.model is None:
        return None
    name, min_score = str(review.model.model).lower(), review.model.min_score
    if review.model.copy and (file := review.folder / review.model.copy).is_file():
        with suppress(DimspotError):  # A model from elsewhere has no metadata.
            # The registry holds a shipped model as its name, with a threshold.
            if (name := read_info(file).detector) in catalog.NETWORKS:
                return _Start((STARTS / f"start-{file_hash(file)[:8]}.onnx").as_posix(), file, min_score)
    return _Start(name, catalog.SHIPPED[name], min_score) if name in catalog.SHIPPED else None


def _filter_entry(maker: Model | None, dataset: str) -> dict[str, Any]:
    """The table's row for a filter that made the events. Mover needs more frames than the data set keeps."""
    name = str(maker and maker.model).lower()
    if maker is None or name not in catalog.BUILT_IN.keys() - {*catalog.SHIPPED, MOVER}:
        return {}
    fixed = maker.settings.keys() & catalog.threshold_keywords(name)
    settings = maker.settings | ({} if fixed else {"min_score": maker.min_score})
    return {name: {"detector": name, "dataset": dataset, "settings": settings}}


def _stand_in(footage: Footage, maker: Model | None) -> _Start:
    console.print(
        f"{maker.model or maker.name} has no weights that training could start from."
        if maker
        else "The folder does not say which model made its events."
    )
    name = best_shipped(footage) or ("spotter-thermal-video" if _has_clips(footage) else "spotter-infrared")
    return _Start(name, catalog.SHIPPED[name])


def _has_clips(footage: Footage) -> bool:
    return any(each.clip.kind != "still" for each in footage.clips)


def _planting(classes: Sequence[str], temporal: bool) -> dict[str, Any]:
    if {"bird", "drone"} <= set(map(fold, classes)):
        return {"kind": "flyers", "bright": 0.5}  # Nothing says whether warm is white here.
    return {"kind": "movers" if temporal else "points"} | ({"classes": classes[:1]} if classes[1:] else {})
