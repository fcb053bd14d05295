import numpy as np
import pytest

from dimspot.datasets.extract import extract
from dimspot.datasets.lookalikes import lookalikes
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.store import Dataset
from dimspot.io.images import write_image
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings


@pytest.mark.parametrize("scene", ["infrared", "aerial", "space"])
def test_frames_of_a_clip_that_are_split_as_stills_are_noticed(tmp_path, scene):
    settings = SceneSettings(scene=scene, frames=3, width=160, height=128)
    for clip in range(6):
        for index, (pixels, _, _) in enumerate(simulate_clip(np.random.default_rng(clip), settings)):
            write_image(tmp_path / "raw" / f"{clip}-{index}.png", pixels)
    extract(DatasetSettings(source=tmp_path / "raw"), tmp_path / "out")
    dataset = Dataset(tmp_path / "out")

    def split_by(place):
        return {f.group: "test" if int(f.group[place]) % 2 else "train" for f in dataset.frames}

    assert "0-0.png and 0-1.png" in lookalikes(dataset, split_by(2))
    assert lookalikes(dataset, split_by(0)) is None
