"""What a review gains: mistakes on a camera's other clips, before and after `dimspot init` and `dvc repro`.

    python benchmarks/review_gain.py CLIPS WORK --model spotter-thermal-video --plot docs/review-gain.png

CLIPS holds one camera's videos, each with its CSV of true labels. Every second one is reviewed, with verdicts
that follow from those labels, and the mistakes are counted on the others. WORK keeps each step's results.
"""

import argparse
import json
import resource
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from dimspot.detections import Detections
from dimspot.evaluation.metrics.target import near_pairs
from dimspot.inference.footage import Source
from dimspot.inference.review.following import follow
from dimspot.inference.review.frames import Frames
from dimspot.inference.review.reading import Event
from dimspot.inference.review.review import Review
from dimspot.io.labels import read_footage

MISTAKES = ("false events", "missed boxes", "wrong classes")
GOALS = {"false events": 1 / 5, "missed boxes": 1 / 2, "wrong classes": 1 / 2}
NOTICED = 15
"""A reviewer clicks on a target that goes without a box for this many frames: half a second."""

Truth = Mapping[str, Mapping[int, Detections]]
"""Each video's labels by frame, under its file's name."""


def read_truth(folder: Path) -> Truth:
    return {
        each.clip.files[0].name: {number: label.resolve()[0] for number, label in each.labels.items()}
        for each in read_footage(folder).clips
    }


def hits(event: Event, truth: Truth) -> list[tuple[int, int]]:
    """The frame and the row of each label that one of the event's boxes lies on."""
    labels, found = truth[Path(event.source.name).name], []
    for number, own in event.boxes.by_frame("").items():
        if number in labels:
            found += [
                (number, row) for row in near_pairs(labels[number].boxes, own.boxes, own.centres)[0][:1]
            ]
    return found


def true_class(event: Event, truth: Truth) -> str | None:
    """None for a false event: one with less than half of its boxes on labels."""
    labels, own = truth[Path(event.source.name).name], hits(event, truth)
    names = Counter(str(labels[number].classes[row]) for number, row in own)
    return names.most_common(1)[0][0] if 2 * len(own) >= len(event.boxes) else None


def missed(source: Source, events: Sequence[Event], truth: Truth) -> dict[int, Detections]:
    """The labels of `source` on which none of `events` has a box, by frame."""
    found = {hit for event in events if event.source == source for hit in hits(event, truth)}
    labels = truth[Path(source.name).name].items()
    rest = {
        at: own[np.array([(at, row) not in found for row in range(len(own))], bool)] for at, own in labels
    }
    return {at: own for at, own in sorted(rest.items()) if len(own)}


def count_mistakes(folder: Path, truth: Truth) -> dict[str, int]:
    review = Review(folder)
    classes = [(event.row["class"], true_class(event, truth)) for event in review.events]
    misses = (missed(source, review.events, truth) for source in review.sources)
    return {
        "events": len(classes),
        "labelled boxes": sum(len(own) for s in review.sources for own in truth[Path(s.name).name].values()),
        "false events": sum(true is None for _, true in classes),
        "missed boxes": sum(len(own) for frames in misses for own in frames.values()),
        "wrong classes": sum(true not in (None, given) for given, true in classes),
    }


def give_verdicts(review: Review, truth: Truth) -> Iterator[None]:
    """Judge in the review's own order, and pause after each key or click.

    The first time that a clip comes up, its longest miss gets a click. Clips that never do come last.
    """
    watched: set[Source] = set()

    def click(source: Source) -> Iterator[None]:
        if source in watched:
            return
        watched.add(source)
        misses = missed(source, review.events, truth)
        numbers = np.array(list(misses), int)
        run = max(np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1), key=len)
        if len(run) >= NOTICED and source.clip:
            number = int(run[len(run) // 2])
            target = misses[number]
            boxes = follow(Frames(source.clip), number, target.centres[0])
            review.add(source, boxes, str(target.classes[0]))
            yield

    for group in review.queue():
        by_class: dict[str | None, list[Event]] = {}
        for event in group:
            by_class.setdefault(true_class(event, truth), []).append(event)
        # Where the look-alikes are not all the same, each kind costs a key.
        for name, events in by_class.items():
            review.confirm(events, name) if name else review.reject(events)
            yield
        yield from click(group[0].source)
    for source in review.sources:
        yield from click(source)


def run(*command: object, cwd: Path | None = None) -> float:
    """Run a command, and give the seconds of processor time that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(count: int, work: Path, others: Sequence[Path], truth: Truth) -> dict[str, object]:
    """Give `count` verdicts on a copy of the night's results, make and run a project, and try its model."""
    shutil.rmtree(own := work / str(count), ignore_errors=True)
    review = Review(shutil.copytree(work / "night", own / "night"))
    given = sum(1 for _ in zip(range(count), give_verdicts(review, truth), strict=False))
    project = own / "project"
    seconds = run("dimspot", "init", project, "--data", review.folder) + run("dvc", "repro", cwd=project)
    run(
        "dimspot", "detect", *others, "--model", project / "models/spotter/model.onnx", "--out", own / "after"
    )
    decision = json.loads((project / "reports/promotion.json").read_text())["spotter"]
    figures = {"verdicts": given, "seconds": round(seconds), "promoted": decision["promoted"]}
    return figures | count_mistakes(own / "after", truth)


def plot(rows: Sequence[Mapping[str, int]], title: str, path: Path) -> None:
    figure, panels = plt.subplots(1, 3, figsize=(10.5, 3.4), layout="constrained")
    for panel, key in zip(panels, MISTAKES, strict=True):
        panel.plot([row["verdicts"] for row in rows], [row[key] for row in rows], "o-", label="Tuned model")
        if refused := [(row["verdicts"], row[key]) for row in rows[1:] if not row["promoted"]]:
            panel.plot(*zip(*refused, strict=True), "o", color="C0", mfc="white", label="Not promoted")
        panel.axhline(GOALS[key] * rows[0][key], color="grey", linestyle="--", label="Goal at 50")
        panel.set(title=key.capitalize(), xlabel="Verdicts", ylim=(0, None))
        panel.yaxis.get_major_locator().set_params(integer=True)
    panels[0].legend()
    figure.suptitle(title)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="spotter-thermal-video")
    parser.add_argument("--verdicts", type=int, nargs="*", default=[10, 25, 50])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    work, truth = options.work.resolve(), read_truth(options.clips)
    videos = [options.clips.absolute() / name for name in truth]
    run("dimspot", "detect", *videos[::2], "--model", options.model, "--out", work / "night")
    run("dimspot", "detect", *videos[1::2], "--model", options.model, "--out", work / "before")
    rows = [{"verdicts": 0} | count_mistakes(work / "before", truth)]
    for count in sorted(options.verdicts):
        if not (kept := work / f"{count}.json").exists():
            kept.write_text(json.dumps(measure(count, work, videos[1::2], truth)))
        rows.append(json.loads(kept.read_text()))
    print(*map(json.dumps, rows), sep="\n")
    if options.plot:
        plot(rows, f"Mistakes on {len(videos[1::2])} clips that were not reviewed", options.plot)


if __name__ == "__main__":
    main()
