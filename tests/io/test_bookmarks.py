import json

import av
import numpy as np
import pytest

from dimspot.io import video
from dimspot.io.clips import Clip


def read(path, start=None):
    frames = Clip(path.name, (path,), "video").frames(threads=2, start=start)
    return [((f.number, f.time, f.clock, f.pixels.shape, f.pixels.tobytes()), f.bookmark) for f in frames]


def check_each_bookmark(path, step):
    whole = read(path)
    marked = [at for at, (_, bookmark) in enumerate(whole) if bookmark]
    for at in marked[::step]:
        again = read(path, json.loads(json.dumps(whole[at][1])))
        assert [frame for frame, _ in again] == [frame for frame, _ in whole[at:]], (path.name, at)
    return len(marked)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("open.mp4", "libx264", {"x264-params": "keyint=8:open-gop=1:bframes=3:b-adapt=0"}),
        ("refresh.mkv", "libx264", {"x264-params": "keyint=8:intra-refresh=1"}),
        ("fields.ts", "libx264", {"x264-params": "keyint=8:tff=1"}),
        ("old.mpg", "mpeg2video", {"g": "8", "bf": "2"}),
    ],
)
def test_a_video_is_the_same_from_a_bookmark_and_little_is_decoded(
    name, codec, options, tmp_path, monkeypatch
):
    scene = np.random.default_rng(0).integers(0, 255, (32, 120), np.uint8)
    with av.open(tmp_path / name, "w") as file:
        stream = file.add_stream(codec, 25, options, width=48, height=32)
        for i in range(60):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, i : i + 48].copy(), "gray")))
        file.mux(stream.encode(None))
    assert check_each_bookmark(tmp_path / name, 3) > 50

    bookmark, decoded, plain = read(tmp_path / name)[55][1], [], video._decoded
    monkeypatch.setattr(video, "_decoded", lambda *given: (decoded.append(1) or f for f in plain(*given)))
    assert len(read(tmp_path / name, bookmark)) == 5
    assert len(decoded) < 25


def test_every_kind_of_video_is_the_same_from_a_bookmark(shared):
    videos = [path for path in (shared / "formats" / "videos").iterdir() if path.suffix != ".csv"]
    assert sum(check_each_bookmark(path, 6) for path in videos if "truncated" not in path.name) > 100
