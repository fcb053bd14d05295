"""Store a track classifier in model files, in place of any that they hold.

`python scripts/track_classifier/attach.py CLASSIFIER MODEL...`. CLASSIFIER is the file that `train.py` wrote.
"""

import sys
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

from shapes import BUILDERS

from dimspot.detectors.networks.runtime import read_info
from dimspot.io.files import atomic
from dimspot.io.model_info import TrackClassifierInfo

FRAMES_WEIGHT = 0.75
"""On the validation scenes, with a classifier trained without them, weights from 0.5 to 2 do about as well.
A low one is safer on a new camera, where the frames' own classes fail first."""


def attach(classifier: Path, model: Path) -> None:
    stored = TrackClassifierInfo(b64encode(classifier.read_bytes()).decode(), list(BUILDERS), FRAMES_WEIGHT)
    if sorted((info := read_info(model)).classes) != sorted(stored.classes):
        sys.exit(f"{model} has the classes {info.classes}, and the classifier knows {stored.classes}.")
    content = replace(info, track_classifier=stored).stored_in(model.read_bytes())
    with atomic(model) as draft:
        draft.write_bytes(content)


if __name__ == "__main__":
    for each in sys.argv[2:]:
        attach(Path(sys.argv[1]), Path(each))
