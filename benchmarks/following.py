"""How well a click in `dimspot review` follows real targets: `python benchmarks/following.py FOLDER...`.

Each folder holds videos, with a CSV of true boxes or centres beside each. The click lands a pixel beside the
target, in the middle one of its labelled frames.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from dimspot.inference.review.following import MOST_FRAMES, follow
from dimspot.inference.review.frames import Frames
from dimspot.io.clips import find_clips

LEAST_REACH = 3
"""A box is right if its middle lies in the true box, or within this many pixels of the true centre."""


def truth(video: Path) -> pd.DataFrame:
    labels = pd.read_csv(video.with_suffix(".csv"))
    if "w" not in labels:
        return labels.assign(cx=labels.x, cy=labels.y, reach=LEAST_REACH)
    reach = (labels[["w", "h"]].max(axis=1) / 2).clip(lower=LEAST_REACH)
    return labels.assign(cx=labels.x + labels.w / 2 - 0.5, cy=labels.y + labels.h / 2 - 0.5, reach=reach)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Take only every so-manyth video.")
    parser.add_argument("--first", type=int, default=0, help="The video to begin with.")
    options = parser.parse_args()
    for folder in options.folders:
        rows = []
        for clip in find_clips(folder)[options.first :: options.every]:
            labels = truth(clip.files[0])
            click, began = labels.iloc[len(labels) // 2], time.process_time()
            boxes = follow(Frames(clip), int(click.frame), (click.cx + 1, click.cy))
            seconds, right = time.process_time() - began, 0
            for frame, (x, y, w, h) in boxes.items():
                own = labels[labels.frame == frame]
                right += (np.hypot(own.cx - (x + w / 2 - 0.5), own.cy - (y + h / 2 - 0.5)) <= own.reach).any()
            within = labels.frame[(labels.frame - click.frame).abs() <= MOST_FRAMES].nunique()
            side = max(boxes[int(click.frame)][2:]) / (2 * click.reach)
            rows.append((clip.name, within, len(boxes), right, side, seconds))
        table = pd.DataFrame(rows, columns=["clip", "labelled", "boxes", "right", "side/true", "seconds"])
        print(table.round(2).to_string(index=False))
        shares = table.right.sum() / table.boxes.sum(), table.right.sum() / table.labelled.sum()
        print(
            f"{folder}: {shares[0]:.0%} of boxes are right, and cover {shares[1]:.0%} of the labelled frames."
        )


if __name__ == "__main__":
    main()
