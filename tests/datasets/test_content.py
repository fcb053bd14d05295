import json

import cv2
import numpy as np
import pytest

from dimspot.datasets import hashing
from dimspot.datasets.content import Content, alike, join_records, signature
from dimspot.errors import DimspotError
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import SceneSettings

ROWS, COLUMNS = np.indices((96, 128))


def clouds(seed):
    coarse = np.random.default_rng(seed).uniform(40, 180, (12, 16))
    return cv2.resize(coarse, (128, 96), interpolation=cv2.INTER_CUBIC).astype(np.uint8)


def pairs(first, second):
    contents = ([Content.of([signature(pixels)]) for pixels in side] for side in (first, second))
    return {(one, other) for one, other, _ in alike(*contents).tolist()}


@pytest.mark.parametrize(
    "copy",
    [
        np.fliplr,
        np.flipud,
        np.transpose,
        np.rot90,
        lambda pixels: np.rot90(pixels, 2),
        lambda pixels: np.rot90(pixels, 3),
        lambda pixels: cv2.resize(pixels, (300, 300)),
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1),
        lambda pixels: pixels.astype(np.uint16) * 7 + 29000,
        lambda pixels: np.pad(pixels, [(16, 16), (0, 0)]),
        lambda pixels: np.pad(pixels, [(0, 0), (21, 22)]),
        lambda pixels: np.where((ROWS == 9) & (COLUMNS < 30), np.nan, pixels),
    ],
)
def test_a_copy_is_paired_with_its_original_and_no_other(copy):
    originals = [clouds(seed) for seed in range(10)]
    assert pairs(map(copy, originals), originals) == {(at, at) for at in range(10)}


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize(
    "sky",
    [0 * ROWS + 90, 40 + 0.8 * ROWS, 40 + 100 * np.exp(-ROWS / 30)],
    ids=["flat", "gradient", "glow"],
)
def test_plain_skies_are_not_alike(sky, noise):
    rng = np.random.default_rng(0)
    frames = [np.rint(rng.normal(sky, noise)).astype(np.uint8) for _ in range(30)]
    for at, frame in enumerate(frames):
        frame[40:43, 50 + at : 53 + at] = 250
    assert [pair for pair in pairs(frames, frames) if pair[0] != pair[1]] == []


@pytest.mark.parametrize("scene", ["infrared", "aerial", "space"])
def test_simulated_scenes_are_alike_only_to_their_own_frames(scene):
    settings = SceneSettings(scene=scene, frames=2)
    clips = [[frame[0] for frame in simulate_clip(np.random.default_rng(n), settings)] for n in range(6)]
    assert pairs(*zip(*clips, strict=True)) == {(at, at) for at in range(6)}


def test_the_search_finds_copies_among_many_hashes_and_nothing_else():
    rng = np.random.default_rng(0)
    known = rng.random((20_000, hashing.SIDE**2)) < 0.5
    queries = known[:300] ^ (rng.permuted(np.tile(np.arange(hashing.SIDE**2), (300, 1)), axis=1) < 12)
    batches = hashing.close_pairs(*(np.packbits(bits, axis=1).tobytes() for bits in (queries, known)))
    assert {row for batch in batches for row in zip(*batch, strict=True)} == {(n, n, 12) for n in range(300)}


def test_the_hash_never_changes_since_model_files_hold_it():
    stored = bytes.fromhex("9a51e59e33abcd57d06a4447116c9c80")
    assert hashing.distance(hashing.perceptual_hash(clouds(0)), stored) <= 2


def test_a_still_scene_takes_one_hash_and_few_digests_however_long():
    rng = np.random.default_rng(0)
    content = Content.of([signature(clouds(0) + rng.normal(0, 1, ROWS.shape)) for _ in range(100)])
    assert (len(content.hashes), len(content.digests), len(content.sampled().digests)) == (1, 100, 32)


def test_a_grey_picture_saved_as_rgb_is_the_same_picture():
    assert signature(np.dstack([clouds(0)] * 3)) == signature(clouds(0))


def test_records_survive_json_and_join():
    first, second = (Content.of([signature(clouds(seed), bytes(8))]) for seed in (0, 1))
    joined = json.loads(json.dumps(join_records([first.record(), None, second.record()])))
    assert Content.from_record(joined) == Content.join([first, second])


@pytest.mark.parametrize("change", [{"hashes": "AAAA"}, {"digests": 3}, {"cuts": "!"}, {"format": 99}])
def test_a_damaged_or_newer_record_is_refused(change):
    with pytest.raises(DimspotError, match="A record of frames is"):
        Content.from_record(Content().record() | change)
