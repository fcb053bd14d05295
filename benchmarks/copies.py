"""How often the perceptual hash misses a copy or joins different scenes, and how the split scales.

Run `python benchmarks/copies.py DATA`, where DATA holds the public `infrared` and `aerial` folders.
"""

import csv
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from dimspot.datasets import hashing
from dimspot.datasets.assign import assign
from dimspot.datasets.content import Content, alike, signature
from dimspot.datasets.groups import collect_groups
from dimspot.datasets.settings import SplitSettings
from dimspot.datasets.store import Blob, Frame
from dimspot.detections import Array
from dimspot.io.clips import find_clips

EVERY_CLIP, FRAMES, STILL = 6, 40, 25
"""Every sixth aerial clip is read for 40 frames, and its frame 25 is copied as a still."""


def _jpeg(pixels: Array, quality: int = 90) -> Array:
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], -1)


COPIES: dict[str, Callable[[Array], Array]] = {
    "JPEG 75": lambda pixels: _jpeg(pixels, 75),
    "JPEG 40": lambda pixels: _jpeg(pixels, 40),
    "half size": lambda pixels: _jpeg(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)),
    "flipped": lambda pixels: _jpeg(cv2.flip(pixels, 1)),
    "turned": lambda pixels: _jpeg(cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE)),
    "20% brighter": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.2),
    "2% cropped": lambda pixels: pixels[len(pixels) // 50 :, pixels.shape[1] // 50 :],
    "10% cropped": lambda pixels: pixels[len(pixels) // 10 :, pixels.shape[1] // 10 :],
}


def errors(name: str, files: Sequence[Path], scenes: Sequence[str]) -> None:
    """Print the share of copies that are found, and the pairs of different `scenes` that are alike."""
    originals: list[Content] = []
    copies: dict[str, list[Content]] = {kind: [] for kind in COPIES}
    for file in files:
        frames = [frame.pixels for frame in find_clips(file)[0].frames(lambda number: number < FRAMES)]
        originals.append(Content.of([signature(pixels) for pixels in frames]))
        for kind, copy in COPIES.items():
            copies[kind].append(Content.of([signature(copy(frames[min(STILL, len(frames) - 1)]))]))
    print(f"{name}: {len(files)} files, {sum(not each.hashes for each in originals)} too plain for a hash")
    for kind, made in copies.items():
        found = {query for query, match, _ in alike(made, originals) if scenes[query] == scenes[match]}
        print(f"  {kind}: {len(found) / len(files):.1%} found")
    joined = [(a, b, bits) for a, b, bits in alike(originals, originals) if a < b and scenes[a] != scenes[b]]
    print(f"  {len(joined)} pairs joined:", *(f"{files[a].stem}={files[b].stem}" for a, b, _ in joined))


def split_seconds(count: int, flipped: float) -> float:
    """For `count` stills whose hashes differ from one scene's in the share `flipped` of their bits."""
    rng, bits = np.random.default_rng(0), hashing.SIDE**2
    hashes = np.packbits((rng.random(bits) < 0.5) ^ (rng.random((count, bits)) < flipped), axis=1)
    blob, boxes = Blob("", 0, 0, (512, 640), "uint8", ""), rng.uniform(3, [600, 480, 30, 30], (count, 1, 4))
    frames = [
        Frame("", str(n), 0, str(n), blob, labelled=True, boxes=boxes[n].tolist(), classes=["bird"])
        for n in range(count)
    ]
    contents = {
        str(n): Content(frozenset([n.to_bytes(6)]), frozenset([bytes(hashes[n])])) for n in range(count)
    }
    start = time.process_time()
    assign(collect_groups(frames, contents), {}, [], SplitSettings(), 0, Path())
    return time.process_time() - start


if __name__ == "__main__":
    data = Path(sys.argv[1])
    for name in ("sirst", "irstd-1k"):
        images = sorted((data / "infrared" / name / "images").iterdir())
        errors(name, images, [image.name for image in images])
    for name in ("visible", "infrared"):
        rows = list(csv.DictReader((data / "aerial" / f"{name}-clips.csv").read_text().splitlines()))
        videos = [data / "aerial" / name / f"{row['clip']}.mp4" for row in rows[::EVERY_CLIP]]
        errors(f"aerial {name}", videos, [row["group"] for row in rows[::EVERY_CLIP]])
    for title, flipped in {"unrelated stills": 0.5, "stills of one fixed camera": 0.03}.items():
        print(title, *(f"{count:,}: {split_seconds(count, flipped):.1f} s" for count in (10_000, 100_000)))
