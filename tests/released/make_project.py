"""Make project.tar.xz: a tiny project as commit fbb9fb3 stored it, with what its champions found.

Run it with that commit's code, and never with a later one:

    git worktree add /tmp/fbb9fb3 fbb9fb3
    PYTHONPATH=/tmp/fbb9fb3/src python tests/released/make_project.py
"""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import dimspot

# MLflow stores absolute paths and the user's name, so both are ones that say nothing of the machine.
FOLDER = Path("/tmp/dimspot-project")
USER = "user"
LEFT_OUT = (".git", ".dvc/tmp", ".dvc/cache", "mlruns/.locks", "requirements.txt", "reports/index.html")
PARAMS = """\
seed: 0
simulate:
  spots: {scene: infrared, clips: 10, frames: 3, width: 64, height: 64, targets: [1, 2], scr: [8, 12]}
datasets:
  spots: {source: data/simulated/spots, step: 1}
inject: {}
split: {}
priors: {}
models:
  fcnn: {detector: fcnn, dataset: spots, width: 0.125, crop: 24, epochs: 2, steps: 40, learning_rate: 0.004}
  spotter: {detector: spotter, dataset: spots, width: 0.25, crop: 64, batch_size: 8, epochs: 2, steps: 70}
  mpcm: {detector: mpcm, dataset: spots}
promote:
  fcnn: {metric: iou, floor: 0.02}
"""


def record_what_was_found() -> None:
    from dimspot.datasets.subset import open_subsets

    splits = open_subsets("spots")
    images = [sample.window[0] for sample in splits["test"].samples()]
    found = {}
    for name in ("fcnn", "spotter", "mpcm"):
        detections = map(dimspot.load(f"models:/{name}@champion").detect, images)
        found[name] = [
            {"centres": each.centres.tolist(), "scores": each.scores.tolist()} for each in detections
        ]
    frames = {
        split: [[frame.clip, frame.index, frame.boxes] for frame in subset.frames]
        for split, subset in splits.items()
    }
    sums = [int(image.sum()) for image in images]
    Path("expected.json").write_text(json.dumps({"frames": frames, "pixel_sums": sums, "found": found}))


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if member.name.removeprefix("./") in LEFT_OUT:
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    archive = Path(__file__).resolve().with_name("project.tar.xz")
    os.environ["LOGNAME"] = USER
    FOLDER.mkdir()
    os.chdir(FOLDER)
    subprocess.run(["dimspot", "init", "."], check=True)
    Path("params.yaml").write_text(PARAMS)
    subprocess.run(["dvc", "repro"], check=True)
    record_what_was_found()
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(".", filter=anonymous)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
