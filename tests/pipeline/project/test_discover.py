"""What `dimspot init --data` makes of a folder."""

import shutil

import cv2
import numpy as np
import pytest
from astropy.io import fits

from dimspot import DimspotError
from dimspot.io.images import write_image
from dimspot.pipeline.project.create import create
from dimspot.pipeline.project.discover import params_for


def sky(seed, shift=0):
    stars, rng = np.zeros((200, 200), np.float32), np.random.default_rng(seed)
    stars[tuple(rng.integers(0, 200, (2, 150)))] = rng.uniform(2e3, 2e4, 150)
    noise = np.random.default_rng([seed, shift]).normal(100, 3, stars.shape)
    return np.roll(cv2.GaussianBlur(stars, (0, 0), 1.2), shift, axis=1) + noise


@pytest.mark.parametrize(
    ("exposure", "one_field"),
    [
        (lambda n: (sky(0, n), {}), True),
        (lambda n: (sky(n), {}), False),
        (lambda n: (sky(n), {"RA": f"12:10:1{n}", "DEC": "33:54:00"}), True),
        (lambda n: (sky(0, n), {"CRVAL1": 10.0 * n, "CRVAL2": 5.0}), False),
    ],
    ids=["same stars", "other stars", "same pointing", "other pointing"],
)
def test_exposures_of_one_field_are_a_sequence(tmp_path, exposure, one_field):
    (data := tmp_path / "night").mkdir()
    for number in range(4):
        pixels, header = exposure(number)
        fits.writeto(data / f"{number}.fits", pixels, fits.Header(header))
    params = params_for(data, "night", None)
    sequence = {"sequences": True, "neighbours": 1, "tile": 64} if one_field else {}
    assert params["datasets"]["night"] == {"source": "night"} | sequence
    assert params["models"]["spotter"].get("neighbours") == sequence.get("neighbours")
    assert params["inject"]["night"]["kind"] == ("movers" if one_field else "points")
    assert list(params["models"]) == ["spotter", "mover" if one_field else "mpcm"]


def test_nothing_is_written_where_labels_cannot_be_read(tmp_path):
    write_image(tmp_path / "data/a.png", np.zeros((40, 40), np.uint8))
    (tmp_path / "data/a.txt").write_text("bird 10 20 14 26")
    with pytest.raises(DimspotError, match=r"a\.txt: looks like labels"):
        create(tmp_path / "project", "default", tmp_path / "data")
    assert not (tmp_path / "project").exists()


def test_labelled_clips_start_from_the_shipped_model_that_finds_most(shared, tmp_path, capsys):
    (data := tmp_path / "clips").mkdir()
    for suffix in ("mp4", "csv"):  # No shipped model trained on this clip.
        shutil.copy(shared / f"aerial/infrared/IR_DRONE_024.{suffix}", data)
    params = params_for(data, "clips", None)
    start = params["models"]["spotter"]["start_from"]
    assert f"of its frames: {start} " in capsys.readouterr().err
    assert params["models"][start] == {"detector": start, "dataset": "clips"}
    assert params["models"]["spotter"]["neighbours"] == params["datasets"]["clips"]["neighbours"] == 1


def test_a_model_that_trained_on_the_footage_is_no_start(shared, capsys):
    params = params_for(shared / "infrared/sirst", "sirst", None)
    assert "start_from" not in params["models"]["spotter"]
    assert "spotter-infrared trained on this footage" in capsys.readouterr().err
