import csv

import numpy as np
import pytest

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.images import read_mask
from dimspot.io.video import read_video
from dimspot.pipeline.params import Params
from dimspot.pipeline.stages.simulate import run
from dimspot.simulate.planting import seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SCENES

SMALL = {"clips": 2, "frames": 3, "width": 128, "height": 96, "targets": 2}


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written():
    return {path: path.read_bytes() for path in layout.SIMULATED.rglob("*") if path.is_file()}


def simulate(seed=0, **changes):
    run(Params(seed=seed, simulate={scene: SMALL | changes | {"scene": scene} for scene in SCENES}))
    return written()


@pytest.mark.parametrize("scene", SCENES)
def test_files_hold_the_scene_and_its_labels(scene):
    params = Params(simulate={"mine": SMALL | {"scene": scene}})
    run(params)
    folder = layout.SIMULATED / "mine"
    rows = list(csv.reader((folder / "clip0001.csv").read_text().splitlines()))
    video = read_video(folder / f"clip0001.{'mp4' if scene == 'aerial' else 'mkv'}")
    expected = [["frame", "x", "y", "w", "h", "class"]]
    shots = simulate_clip(seeded(0, "mine", 1), params.simulate["mine"])
    for (index, read), (pixels, truth, mask) in zip(video, shots, strict=True):
        for box, name in zip(truth.boxes, truth.classes, strict=True):
            expected.append([f"{value:g}" for value in (index, *box)] + [name])
        if scene == "aerial":
            assert np.abs(read.astype(int) - pixels).mean() < 4
        else:
            assert np.array_equal(read, pixels)
            assert np.array_equal(read_mask(folder / "masks" / "clip0001" / f"{index:06d}.png"), mask)
    assert rows == expected
    assert len(rows) > 3


def test_more_clips_leave_the_others_byte_for_byte_and_the_seed_changes_all():
    first = simulate()
    assert first.items() < simulate(clips=3).items()
    reseeded = simulate(seed=1)
    assert reseeded.keys() == first.keys()
    assert not reseeded.items() & first.items()


def test_like_repeats_another_entrys_targets():
    space = SMALL | {"scene": "space"}
    run(Params(simulate={"clean": space, "noisy": space | {"like": "clean", "noise": 0.01}}))
    files, clean, noisy = written(), layout.SIMULATED / "clean", layout.SIMULATED / "noisy"
    assert files[clean / "clip0000.csv"] == files[noisy / "clip0000.csv"]
    assert files[clean / "clip0000.mkv"] != files[noisy / "clip0000.mkv"]


def test_a_failure_keeps_the_old_footage():
    before = simulate(clips=1)
    with pytest.raises(DimspotError, match=r"absent\.csv"):
        run(Params(simulate={"space": SMALL | {"scene": "space", "catalogue": "absent.csv"}}))
    assert written() == before


def test_no_entries_leave_no_footage_and_no_empty_folder_for_dvc_to_warn_of():
    simulate(clips=1)
    run(Params())
    assert written() == {layout.SIMULATED / ".keep": b""}
