"""The lines of params.yaml that suit a folder of footage."""

from pathlib import Path
from typing import Any

from dimspot.datasets.sampling import VIDEO_STEP
from dimspot.detectors.catalog import load
from dimspot.errors import DimspotError, raise_together
from dimspot.io.images import FITS_SUFFIXES, has_suffix
from dimspot.io.labels import Footage, LabelledClip, read_footage
from dimspot.io.progress import console
from dimspot.pipeline.project.entries import baseline, dataset_name, project_params
from dimspot.pipeline.project.trial import best_shipped

WANTED_FRAMES = 1000
"""Fewer frames than this are not thinned out."""
FRAMES_PER_EPOCH, EPOCHS, STEPS = 150, (3, 10), 400
"""Training grows with the data, between a few minutes and what a laptop does while its user waits."""
PLANTED_FRAMES, MAX_COPIES = 300, 10
"""Unlabelled footage is used several times over, with new targets, until there are about so many frames."""
NEIGHBOURS = 1
"""One frame on each side tells what moves from the stars, or from the scene."""
WANTED_GROUPS, TILES = 12, (256, 128, 64)
"""A few fields cannot be split three ways, so they are cut into the largest tiles that give so many."""
SHOWN_PROBLEMS = 20


def params_for(data: Path, source: str, labels: str | None) -> Any:
    """Params with one data set, named after the folder.

    Args:
        data: The folder of footage and labels.
        source: That folder, as the project names it.
        labels: The label format, where the files do not tell it.

    Raises:
        DimspotError: If the labels have faults, or a file looks like labels and cannot be read.
    """
    if labels == "mover":
        raise DimspotError(
            f"Let mover find its tracks first, with `dimspot detect {data} --model mover --out found`. "
            "Then give --data found."
        )
    footage = read_footage(data, labels=labels)
    if problems := footage.problems:
        more = [f"and {len(problems) - SHOWN_PROBLEMS:,} more"] * (len(problems) > SHOWN_PROBLEMS)
        raise_together(
            f"No project was made, because of the labels in {data}", problems[:SHOWN_PROBLEMS] + more
        )
    name = dataset_name(data)
    dataset: dict[str, Any] = {"source": source} | ({"labels": labels} if labels else {})
    model: dict[str, Any] = {"detector": "spotter", "dataset": name}
    if exposures := _as_exposures(footage, labels):
        footage = exposures
        dataset |= {"sequences": True, "neighbours": NEIGHBOURS} | _tiling(footage)
        model["neighbours"] = NEIGHBOURS
    console.print(f"The footage in {data}: {footage.describe()}.")

    labelled = [each for each in footage.clips if each.labels]
    frames = sum(_length(each) for each in labelled or footage.clips)
    if any(each.clip.kind == "video" for each in footage.clips):
        dataset["step"] = min(max(frames // WANTED_FRAMES, 1), VIDEO_STEP)
        frames //= dataset["step"]
    model |= {"epochs": min(max(frames // FRAMES_PER_EPOCH, EPOCHS[0]), EPOCHS[1]), "steps": STEPS}
    models = {"spotter": model}
    if start := best_shipped(footage):
        detector = load(start)
        if detector.temporal:
            dataset["neighbours"] = model["neighbours"] = detector.after
        else:
            model.pop("neighbours", None)
        model["start_from"] = start
        models[start] = baseline(start, name, detector.classes, footage.classes)
    elif labelled and any(each.clip.kind != "still" for each in labelled):
        dataset["neighbours"] = model["neighbours"] = NEIGHBOURS
    # Among stars, only its motion tells a target.
    rival, kind = ("mover", "movers") if exposures else ("mpcm", "points")
    # Neither rival can name classes, so it is a baseline only where there is one.
    if not footage.classes[1:]:
        models[rival] = {"detector": rival, "dataset": name}
    inject = None if labelled else {"kind": kind, "copies": min(1 + PLANTED_FRAMES // frames, MAX_COPIES)}
    how = f", starting from {start}" if start else "" if labelled else ", on targets planted in it"
    console.print(f"params.yaml names it '{name}', and trains spotter{how}.")
    return project_params(name, dataset, inject, models)


def _as_exposures(footage: Footage, labels: str | None) -> Footage | None:
    """The footage with each folder as a sequence, if all is FITS and most folders show one field."""
    if not all(has_suffix(each.clip.files[0], FITS_SUFFIXES) for each in footage.clips):
        return None
    from dimspot.pipeline.project.fields import shows_one_field

    joined = read_footage(footage.root, labels=labels, sequences=True)
    sample = joined.clips[:WANTED_GROUPS]
    fields = sum(shows_one_field(each.clip) for each in sample)
    return joined if 2 * fields > len(sample) and not joined.problems else None


def _tiling(footage: Footage) -> dict[str, int]:
    """Real targets lie in few tiles, so labelled fields are left whole."""
    groups = len({each.group for each in footage.clips})
    if groups >= WANTED_GROUPS or any(each.labels for each in footage.clips):
        return {}
    height, width = next(footage.clips[0].clip.frames()).pixels.shape[:2]
    enough = (side for side in TILES if groups * round(height / side) * round(width / side) >= WANTED_GROUPS)
    return {"tile": next(enough, TILES[-1])}


def _length(each: LabelledClip) -> int:
    sparse = each.labels and not each.complete
    return len(each.labels) if sparse else each.clip.length_hint() or len(each.labels) or 1
