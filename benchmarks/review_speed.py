"""The process time of `dimspot review` on a long night: `python benchmarks/review_speed.py [EVENTS]`.

A short clip is run through `detect`, and its record is then given that many events of 30 detections each.
A quarter of them stand at ten masts.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import dimspot
from dimspot.inference.page import write_page
from dimspot.inference.record import opened
from dimspot.inference.review.api import Api
from dimspot.inference.review.review import Review
from dimspot.inference.tables import TABLE, TRACKS
from dimspot.io.video import VideoWriter

LENGTH = 30


def long_night(folder: Path, count: int) -> Path:
    random, out = np.random.default_rng(0), folder / "out"
    with VideoWriter(folder / "night.mkv", 25, lossless=True) as video:
        for _ in range(LENGTH):
            frame = random.normal(50, 2, (64, 64)).astype(np.uint8)
            frame[30:33, 30:33] = 200
            video.write(frame)
    dimspot.detect_files(folder / "night.mkv", dimspot.load("cfar", pfa=1e-9), out, progress=False)
    with opened(out) as record, record.step():
        (entry,) = record.entries().values()
        event, detection = (next(record.rows(entry.id, table)) for table in (TRACKS, TABLE))
        for track in range(100, 100 + count):
            x, y = (50 * (track % 10), 99) if track % 40 < 10 else random.uniform(0, 600, 2).round(1).tolist()
            shared = {"track": track, "x": x, "y": y, "score": random.random()}
            rows = [detection | shared | {"frame": 10 * track + at} for at in range(LENGTH)]
            record.add_rows(entry.id, TABLE, rows, False)

            record.add_rows(entry.id, TRACKS, [event | {"track": track}], False)
        write_page(out / "index.html", list(record.rows(entry.id, TRACKS)))
    return out


@contextmanager
def timed(what: str, times: int = 1) -> Iterator[None]:
    began = time.process_time()
    yield
    print(f"{what}: {(time.process_time() - began) / times:.3f} s")


def keys(api: Api, what: str, times: int = 20) -> None:
    group = api.queue(skip=[])["groups"][0]
    with timed(what, times):
        for _ in range(times):
            api.reject(events=[event["key"] for event in group])
            group = api.queue(skip=[])["groups"][0]


def main(count: int = 20_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = long_night(Path(scratch), count)
        with timed(f"Opening {count:,} events, up to the first group"):
            api = Api(out)
            api.queue(skip=[])
        keys(api, "One of the first 20 keys, up to the next group")
        review = Review(out)
        review.confirm([event for event in review.events[::2] if not review.verdict(event)])
        keys(api, "One key, with over half of the events judged")
        with timed("Exporting, between keys"):
            api.export()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
