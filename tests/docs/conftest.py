import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter

FRAMES, HEIGHT, WIDTH = 12, 96, 128


@pytest.fixture(scope="session")
def track():
    """(FRAMES, 2) the centre of the one target in each frame of the project's footage."""
    return np.array([30, 40]) + np.arange(FRAMES)[:, None] * [2, 1]


def _header(minute):
    sky = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CRVAL1": 180,
        "CRVAL2": 20,
        "CRPIX1": 64,
        "CRPIX2": 48,
    }
    exposure = {"DATE-OBS": f"2025-03-14T21:{minute:02}:00", "EXPTIME": 30}
    return fits.Header(sky | exposure | {"CDELT1": -1 / 3600, "CDELT2": 1 / 3600})


@pytest.fixture(scope="session")
def _original(tmp_path_factory, track):
    folder = tmp_path_factory.mktemp("manual")
    shutil.unpack_archive(Path(__file__).parents[1] / "released/project.tar.xz", folder, filter="data")
    shutil.copytree(folder / "data/datasets/spots", folder / "data/datasets/infrared")
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    spots = [90 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 3) for x, y in track]
    frames = np.random.default_rng(0).normal(np.add(spots, 80), 2).astype(np.uint8)
    write_image(folder / "frame.png", frames[0])
    write_image(folder / "photo.png", np.dstack([frames[0]] * 3))
    (folder / "night").mkdir()
    with VideoWriter(folder / "flight.mp4", 10) as video:
        for number, frame in enumerate(frames):
            video.write(frame)
            fits.writeto(folder / f"night/{number}.fits", frame.astype(np.uint16), _header(number))
    return folder


@pytest.fixture
def project(_original, tmp_path, monkeypatch):
    """What an example may assume, as the working directory.

    It has `frame.png`, `photo.png`, `flight.mp4`, a folder `night` of solved FITS frames, the data set
    `infrared`, and the champions `fcnn`, `spotter` and `mpcm`.
    """
    monkeypatch.chdir(shutil.copytree(_original, tmp_path / "project"))
    return Path.cwd()
