"""Lay out the public data from which the preset trains the two video models.

    python benchmarks/video_data.py OUT --clips CLIPS... --hit-uav JPEGS --sirst-v2 BACKGROUNDS

CLIPS are folders of the Drone Detection Dataset, with a `.mat` or CSV file of labels beside each video. OUT
gets `aerial/`, with links to the clips and a table of their scenes and splits, and `clutter/`, with stills
that show nothing in flight.
"""

import argparse
import csv
import json
from pathlib import Path

import cv2

from dimspot.io.labels import read_footage

BANDS = {"V": "visible", "IR": "infrared"}
SCENES = {
    "V": {
        "test": "B1|B2-3 D1-25 D40|B6-8|B10|B16 B19|D45-53|A7-13|A38-39|A46|"
        "H11-14 H18|H32-33|H37-38|H46-47|H49-50",
        "val": "B17-18|B20|B24|B29 B37|D69 D103-114|A1-4|A44|A49-51|H4-7 H16-17|H52-54",
    },
    "IR": {
        "test": "B12 D10-38 D46-55|B14-16|B22|B33|B41|B46|B47|B55-59 A40-42|B75-76|A6-23|H31-34|H36-42",
        "val": "B2 B4-5|B17|B19|B25|B64|B71|B79|D138-157|A3-4|A24-26|A64-70|H6-12",
    },
}
"""The scenes that are held out, parted by bars, model-labelled. A clip is its class's initial and its
number. A place that both cameras filmed is held out in both bands, since each model learns from both."""
HIT_UAV_STEP = 8
"""Its frames come from videos, and neighbours look alike."""


def scene_of(clip: str) -> tuple[str, str]:
    """The group and the split of a clip with a name such as `IR_BIRD_001`."""
    band, kind, number = clip.split("_")
    for split, scenes in SCENES[band].items():
        for scene in scenes.split("|"):
            for run in scene.split():
                first, _, last = run[1:].partition("-")
                if run[0] == kind[0] and int(first) <= int(number) <= int(last or first):
                    return scene.split()[0], split
    return clip, "train"


def write_clips(sources: list[Path], out: Path) -> None:
    """Link each video, write its labels with our spelling of the classes, and write each band's table."""
    tables: dict[str, list[tuple[str, ...]]] = {band: [] for band in BANDS.values()}
    for labelled in (each for source in sources for each in read_footage(source).clips):
        video = Path(labelled.clip.files[0])
        folder = out / BANDS[video.stem.split("_")[0]]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / video.name).symlink_to(video.resolve())
        rows = [
            (number, *(round(value, 1) for value in box), name.lower().replace("airplane", "aeroplane"))
            for number, label in sorted(labelled.labels.items())
            for box, name, *_ in label.targets
        ]
        write_table(folder / f"{video.stem}.csv", [("frame", "x", "y", "w", "h", "class"), *rows])
        tables[folder.name].append((video.stem, *scene_of(video.stem)))
    for band, clips in tables.items():
        write_table(out / f"{band}-scenes.csv", [("clip", "group", "split"), *sorted(clips)])


def write_clutter(hit_uav: Path, sirst: Path, out: Path) -> None:
    """Link the stills, with a COCO file that labels them as empty. SIRST-v2's odd numbers are for tests."""
    even = [file for file in sorted(sirst.iterdir()) if file.stem[-1] in "02468"]
    files = sorted(hit_uav.iterdir())[::HIT_UAV_STEP] + even
    out.mkdir(parents=True)
    images = []
    for number, file in enumerate(files, 1):
        (out / file.name).symlink_to(file.resolve())
        height, width = cv2.imread(str(file)).shape[:2]
        images.append({"id": number, "file_name": file.name, "width": width, "height": height})
    labels = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "drone"}]}
    (out / "labels.json").write_text(json.dumps(labels))


def write_table(path: Path, rows: list[tuple]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--clips", type=Path, nargs="+", required=True)
    parser.add_argument("--hit-uav", type=Path, required=True)
    parser.add_argument("--sirst-v2", type=Path, required=True)
    given = parser.parse_args()
    write_clips(given.clips, given.out / "aerial")
    write_clutter(given.hit_uav, given.sirst_v2, given.out / "clutter")
