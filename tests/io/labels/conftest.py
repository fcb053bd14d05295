import json

import numpy as np
import pytest

from dimspot.io.images import write_image
from dimspot.io.labels import read_footage
from dimspot.io.video import VideoWriter


@pytest.fixture
def folder(tmp_path):
    """Write files by name: None is blank footage of 100 x 50, and a dict or list is JSON."""

    def write(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".mp4"):
                with VideoWriter(path, 10) as video:
                    for _ in range(12):
                        video.write(np.zeros((50, 100), np.uint8))
            elif content is None or isinstance(content, np.ndarray):
                write_image(path, np.zeros((50, 100), np.uint8) if content is None else content)
            else:
                text = content if isinstance(content, str | bytes) else json.dumps(content)
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write


@pytest.fixture
def labelled():
    """The targets of every labelled frame, as {(clip, frame): [(class, x, y, w, h), ...]}."""

    def read(source, **options):
        footage, frames = read_footage(source, **options), {}
        assert footage.problems == []
        for each in footage.clips:
            for frame in each.clip.frames():
                number, pixels = frame.number, frame.pixels
                if number in each.labels:
                    found = each.labels[number].resolve(pixels.shape)[0]
                    rows = zip(found.classes.tolist(), found.boxes.round(2).tolist(), strict=True)
                    frames[each.clip.name, number] = [(name, *box) for name, box in rows]
                elif each.complete:
                    frames[each.clip.name, number] = []
        return frames

    return read
