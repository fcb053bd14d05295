"""Real streams on loopback: a target moves in each, and FFmpeg reads them as it would a camera."""

import base64
import itertools
import json
import re
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import psutil
import pytest

from dimspot import DimspotError, detect_files, detect_stream

FPS = 50
PASSWORD = "s3cr3t"
H264 = {"tune": "zerolatency", "preset": "ultrafast", "g": "10", "crf": "10"}


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dimspot.io.live.RETRY", 0.05)
    monkeypatch.setattr("dimspot.io.live.PATIENCE", 0.0)


def pictures(count=None):
    """At the pace of a camera."""
    for i in itertools.islice(itertools.count(), count):
        picture = np.full((48, 64), 20, np.uint8)
        x = 5 + abs(i % 100 - 50)
        picture[19:22, x - 1 : x + 2] = 220
        yield picture
        time.sleep(1 / FPS)


def send_mpegts(write, frames):
    with av.open(
        SimpleNamespace(write=write), "w", "mpegts", container_options={"flush_packets": "1"}
    ) as output:
        stream = output.add_stream("libx264", FPS, H264, width=64, height=48)
        for picture in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))


@contextmanager
def serving(handle):
    """A server on loopback that calls `handle(reader, connection)`. It yields its host and port."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError, av.FFmpegError):  # The client has left.
                handle(self.rfile, self.connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def request(reader):
    return b"".join(itertools.takewhile(bytes.strip, reader)).decode()


def tcp_camera(reader, connection):
    send_mpegts(connection.sendall, pictures())


def mjpeg_camera(reader, connection):
    request(reader)
    connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=frame\r\n\r\n")
    for picture in pictures():
        data = cv2.imencode(".jpg", picture)[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
        connection.sendall(head.encode() + data + b"\r\n")


def rtsp_camera(reader, connection):
    """RFC 2326 with a login, and H.264 as single units of RFC 6184 inside the same connection."""
    sdp = "v=0\r\ns=sky\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
    answers = {
        "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }
    method = None
    while method != "PLAY":
        if not (asked := request(reader)):
            return
        method, number = asked.split()[0], re.search(r"CSeq: \d+", asked)[0]
        if base64.b64encode(f"admin:{PASSWORD}".encode()).decode() in asked:
            answer = f"200 OK\r\n{number}\r\n" + answers.get(method, "\r\n")
        else:
            answer = f'401 Unauthorized\r\n{number}\r\nWWW-Authenticate: Basic realm="sky"\r\n\r\n'
        connection.sendall(f"RTSP/1.0 {answer}".encode())
    encoder, numbers = av.CodecContext.create("libx264", "w"), itertools.count()
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    encoder.time_base, encoder.options = Fraction(1, FPS), H264
    for i, picture in enumerate(pictures()):
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(picture, "gray"))
        units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
        for at, unit in enumerate(units, 1):
            marked_type = 96 + 128 * (at == len(units))
            rtp = struct.pack("!BBHII", 128, marked_type, next(numbers), i * 90000 // FPS, 1) + unit
            connection.sendall(struct.pack("!cBH", b"$", 0, len(rtp)) + rtp)


def http_answer(body, head="200 OK"):
    def handle(reader, connection):
        request(reader)
        connection.sendall(f"HTTP/1.0 {head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    return handle


@contextmanager
def udp_camera():
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        with socket.socket(type=socket.SOCK_DGRAM) as free:
            free.bind(("127.0.0.1", 0))
            place = free.getsockname()
        on = [True]
        frames = itertools.takewhile(lambda _: on, pictures())
        thread = threading.Thread(target=send_mpegts, args=[lambda data: sender.sendto(data, place), frames])
        thread.start()
        yield f"127.0.0.1:{place[1]}"
        on.clear()
        thread.join()


@pytest.mark.parametrize(
    ("scheme", "camera"), [("tcp", tcp_camera), ("http", mjpeg_camera), ("rtsp", rtsp_camera), ("udp", None)]
)
def test_rows_reach_the_disk_while_the_stream_goes_on(scheme, camera, running, table, eventually):
    login = f"admin:{PASSWORD}@" if scheme in ("http", "rtsp") else ""
    events, began = [], datetime.now(UTC)
    with serving(camera) if camera else udp_camera() as host:
        query = "" if camera else "?localaddr=127.0.0.1"
        with running(f"{scheme}://{login}{host}{query}", on_event=events.append) as summary:
            eventually(lambda: len(table()) >= 20 or summary.done())
    assert summary.result().failures == []
    assert {(row["source"], round(float(row["cy"]))) for row in table()} == {
        (f"{scheme}://{host}{query}", 20)
    }
    times = [datetime.fromisoformat(row["time"]) for row in table()]
    assert began < times[0] < times[-1]
    assert times == sorted(set(times))
    assert [str(event["track"]) for event in events] == [row["track"] for row in table("tracks.csv")] != []
    for path in Path("out").rglob("*"):
        assert PASSWORD.encode() not in bytes(path) + (path.read_bytes() if path.is_file() else b"")


def test_the_last_rows_are_saved_though_the_stream_hangs(running, table, eventually, monkeypatch):
    monkeypatch.setattr("dimspot.io.live.SILENCE", 600.0)

    def hang(reader, connection):
        for picture in itertools.chain(pictures(40), [None]):
            yield picture if picture is not None else reader.read()

    with (
        serving(lambda r, c: send_mpegts(c.sendall, filter(len, hang(r, c)))) as host,
        running(f"tcp://{host}"),
    ):
        # FFmpeg knows that a frame of MPEG-TS is whole only when the next ones begin.
        eventually(lambda: table() and int(table()[-1]["frame"]) >= 37)


def test_it_reconnects_and_a_later_run_carries_on(running, table, eventually, bright):
    with serving(lambda _, connection: send_mpegts(connection.sendall, pictures(25))) as host:
        with running(f"tcp://{host}"):
            eventually(lambda: len(table("tracks.csv")) >= 2)
        first = table()
        with running(f"tcp://{host}"):
            eventually(lambda: len(table()) > len(first) + 5)
        with pytest.raises(DimspotError, match="cannot be made again"):
            detect_files(f"tcp://{host}", bright, "out", ignore="0,0,5,5")
    assert table()[: len(first)] == first
    frames = [int(row["frame"]) for row in table()]
    assert frames == sorted(set(frames))
    tracks = [row["track"] for row in table("tracks.csv")]
    assert len(tracks) == len(set(tracks)) >= 3
    gaps = [gap for gap in table("gaps.csv") if gap["cause"] != "fell behind"]
    assert {gap["cause"] for gap in gaps} == {"connection lost", "not running"}
    times = [row["time"] for row in table()]
    assert times.index(gaps[0]["start_time"]) + 1 == times.index(gaps[0]["end_time"])


def test_a_slow_detector_drops_frames_and_counts_them(running, bright, table, eventually, monkeypatch):
    monkeypatch.setattr("dimspot.io.live.MAX_LAG", 0.05)
    maps = bright._maps
    bright._maps = lambda *arguments: time.sleep(0.1) or maps(*arguments)
    with serving(tcp_camera) as host, running(f"tcp://{host}") as summary:
        eventually(lambda: len(table()) >= 8)
    skipped = int(table()[-1]["frame"]) + 1 - len(table())
    assert summary.result().dropped == skipped > 8
    assert sum(int(gap["frames"]) for gap in table("gaps.csv")) == skipped


def test_a_camera_that_falls_silent_is_connected_to_again(running, table, eventually, monkeypatch):
    monkeypatch.setattr("dimspot.io.live.SILENCE", 1.0)

    def camera(reader, connection):
        send_mpegts(connection.sendall, pictures(25))
        reader.read()

    with serving(camera) as host, running(f"tcp://{host}"):
        eventually(lambda: "connection lost" in {gap["cause"] for gap in table("gaps.csv")})
    assert int(table()[-1]["frame"]) >= 22


def test_a_recording_at_an_address_is_read_once_and_whole(bright, table):
    recording = bytearray()
    send_mpegts(recording.extend, pictures(30))
    with serving(http_answer(recording)) as host:
        for _ in range(2):
            assert detect_files(f"http://{host}/v.ts", bright, "out").failures == []
    assert [row["time"] for row in table()] == [f"{i / FPS:.3f}" for i in range(30)]


def test_detect_stream_takes_a_live_source(bright, eventually):
    threads = set(threading.enumerate())
    with serving(tcp_camera) as host:
        for result in itertools.islice(detect_stream(f"tcp://{host}", bright), 5):
            assert (result.source, len(result.detections)) == (f"tcp://{host}", 1)
    eventually(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize("kind", ["hls", "concat", "sdp", "redirect"])
@pytest.mark.parametrize("served", [True, False])
def test_a_playlist_opens_nothing_but_itself(kind, served, footage, bright):
    footage("private.mkv", [(10, 10)])
    visits = []
    with serving(lambda *_: visits.append(1)) as other:
        body = {
            "hls": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{other}/a.ts\n#EXT-X-ENDLIST\n",
            "concat": "ffconcat version 1.0\nfile private.mkv\n",
            "sdp": f"v=0\nc=IN IP4 127.0.0.1\nm=video {other.partition(':')[2]} RTP/AVP 96\n",
            "redirect": "",
        }[kind].encode()
        Path("list.mp4").write_bytes(body)
        head = f"302 Found\r\nLocation: http://{other}/a.ts" if kind == "redirect" else "200 OK"
        with serving(http_answer(body, head)) as host:
            summary = detect_files(f"http://{host}/list.m3u8" if served else "list.mp4", bright, "out")
    assert (summary.frames, len(summary.failures), visits) == (0, 1, [])


@pytest.mark.parametrize(
    "source", ["rtsp://admin:wr0ng@{}/sky", "rtmp://admin:wr0ng@{}", "rtsp:/admin:wr0ng@{}"]
)
def test_no_error_shows_a_password(source, bright):
    with serving(rtsp_camera) as host, pytest.raises(DimspotError, match=host) as raised:
        list(detect_stream(source.format(host), bright))
    assert "wr0ng" not in str(raised.value)


def test_a_refused_login_is_not_tried_again(bright, monkeypatch):
    monkeypatch.setattr("dimspot.io.live.PATIENCE", 1.0)
    visits = []
    with serving(lambda *connection: visits.append(1) or rtsp_camera(*connection)) as host:
        (failure,) = detect_files(f"rtsp://admin:wr0ng@{host}", bright, "out").failures
    assert "401" in failure
    assert len(visits) == 1


def test_a_camera_that_is_not_there_is_named(bright):
    (failure,) = detect_files("camera:63", bright, "out").failed
    assert failure.path == "camera:63"


def _command(address):
    arguments = ["-m", "dimspot", "detect", address, "--model", "top-hat", "--out", "out", "--json"]
    return subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.slow
def test_ctrl_c_ends_the_command_with_its_events_as_json(table, eventually):
    with serving(rtsp_camera) as host:
        process = _command(f"rtsp://admin:{PASSWORD}@{host}/sky")
        eventually(lambda: len(table()) >= 20)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 0
    assert {json.loads(line)["source"] for line in out.splitlines()} == {f"rtsp://{host}/sky"}
    assert PASSWORD not in out + err


@pytest.mark.slow
def test_memory_is_flat_over_100_000_frames(running, bright, table, eventually, monkeypatch):
    """A lamp blinks in one frame of 20 all night, and a target passes every 2,000 frames."""
    monkeypatch.setattr("dimspot.io.live.MAX_LAG", 600.0)  # The camera waits, so that every frame counts.
    monkeypatch.setattr("dimspot.io.live.SILENCE", 600.0)
    frames = np.full((2000, 16, 16), 60, np.uint8)
    frames[::20, 3:5, 3:5] = frames[:30, 10:12, 9:11] = 200
    memory, seen, maps = [], [0], bright._maps

    def counted(window, missing):
        seen[0] += 1
        return maps(window, missing)

    def camera(reader, connection):
        connection.sendall(b"YUV4MPEG2 W16 H16 F1000:1 Ip Cmono\n")
        for number in range(0, 100_000, 500):
            connection.sendall(b"".join(b"FRAME\n" + f.tobytes() for f in frames[number % 2000 :][:500]))
            eventually(lambda number=number: seen[0] >= number)
            memory.append(psutil.Process().memory_info().rss)
        reader.read()

    bright._maps = counted
    with serving(camera) as host, running(f"tcp://{host}") as summary:
        eventually(lambda: len(memory) == 200 or summary.done(), 1200)
    assert summary.result().frames >= 99_500
    assert len(table()) > 6000
    assert table("tracks.csv")
    assert max(memory[150:]) - max(memory[:50]) < 4_000_000


@pytest.mark.slow
def test_a_lamp_that_never_goes_out_is_on_the_page_while_the_run_goes_on(
    running, table, eventually, browser, monkeypatch
):
    monkeypatch.setattr("dimspot.inference.run.PAGE_EVERY", 0.2)

    def camera(reader, connection):
        lamp = np.full((48, 64), 20, np.uint8)
        lamp[29:32, 39:42] = 220
        send_mpegts(connection.sendall, (lamp for _ in pictures()))

    index, page = Path("out/index.html").absolute(), browser.new_page(offline=True)
    with serving(camera) as host, running(f"tcp://{host}"):
        eventually(lambda: index.exists() and '"box"' in index.read_text())
        page.goto(index.as_uri())
        assert not table("tracks.csv")
    assert page.inner_text("#spots li code") == "--ignore 36,26,9,9"
    assert page.evaluate("document.querySelector('#spots img').naturalWidth") == 360
    assert page.inner_text(".when").endswith("still in view")
    page.reload()
    assert page.inner_text("#count") == "1 of 1 event"
    assert "still in view" not in page.inner_text(".when")
    page.close()
