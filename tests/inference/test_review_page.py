import http.client
import json
import re
import signal
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from dimspot import detect_files
from dimspot.inference.review.api import Api
from dimspot.inference.review.review import Review
from dimspot.inference.review.server import MOST_BYTES, Server

ODD = "<img src=x onerror=document.title=1> #?%鳥"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def server(footage, bright):
    """A mast fires three times. A bird passes, and so does something in a part that was ignored."""
    mast = [[(50, 40)] * (n % 70 < 6) for n in range(146)]
    footage(
        f"{ODD}.mkv", *([*points, (5 + 2 * n, 10)] if n < 12 else points for n, points in enumerate(mast))
    )
    footage("quiet.mkv", *([(4 + n, 25)] for n in range(10)))
    detect_files([f"{ODD}.mkv", "quiet.mkv"], bright, "out", progress=False, threads=1, ignore=["0,20,30,10"])
    with Server(Api(Path("out")), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def request(port, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_only_the_page_itself_is_answered(server):
    port, keys = server.server_port, [event.key for event in Review("out").events]
    body = json.dumps({"events": keys})
    for headers in (
        {"Host": f"rebound.example:{port}"},
        {"Host": f"localhost.example:{port}"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert request(port, "POST", "/reject", body, **JSON, **headers)[0] == 403
        assert request(port, "GET", f"/tile?event={keys[0]}", **headers)[0] == 403
    for path in ("/../tracks.csv", "/detections.csv", "/reject", "/export", "/static/../api.py"):
        assert request(port, "GET", path)[0] == 404
    assert request(port, "POST", "/export", "{}", **JSON)[0] == 404
    assert request(port, "POST", "/reject", body, **{"Content-Type": "text/plain"})[0] == 415
    assert request(port, "POST", "/reject", **JSON, **{"Content-Length": str(MOST_BYTES + 1)})[0] == 413
    for bad in ("[", "[]", "{}", '{"events": 1}', '{"events": [], "more": 1}'):
        assert request(port, "POST", "/reject", bad, **JSON)[0] == 400
    assert request(port, "POST", "/reject", json.dumps({"events": [*keys, "gone"]}), **JSON)[0] == 409
    assert not Review("out").verdicts()
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert request(port, "POST", "/reject", body, **JSON, **tunnel)[0] == 200
    assert len(Review("out").verdicts()) == 4
    assert server.server_address[0] == "127.0.0.1"


def test_a_thumbnail_that_leads_out_of_the_folder_is_not_served(server):
    event = Review("out").events[0]
    assert request(server.server_port, "GET", f"/thumbnail?event={event.key}")[0] == 200
    Path("out", event.row["thumbnail"]).rename("private.jpg")
    Path("out", event.row["thumbnail"]).symlink_to(Path("private.jpg").absolute())
    assert request(server.server_port, "GET", f"/thumbnail?event={event.key}")[0] == 404


def test_an_export_that_the_last_signal_cut_short_is_made_again(footage, bright, monkeypatch):
    def interrupted():
        monkeypatch.setattr(api, "export", export)
        raise KeyboardInterrupt

    footage("a.png", [(10, 10)])
    detect_files("a.png", bright, "out", progress=False, threads=1)
    review = Review("out")
    review.reject(review.events)
    export = (api := Api(Path("out"))).export
    monkeypatch.setattr(api, "export", interrupted)
    with pytest.raises(KeyboardInterrupt), Server(api, 0) as server:
        server.serve_forever(0.01)
    assert ",rejected," in Path("out/review/verdicts.csv").read_text()


def test_a_run_during_the_review_is_taken_in(server, bright):
    (mast, *_), _ = server.api.queue(skip=[])["groups"]
    detect_files(["quiet.mkv"], bright, "out", progress=False)
    server.api.export()
    ((event,),) = server.api.queue(skip=[])["groups"]
    assert event["sourceName"] == "quiet.mkv"
    body = json.dumps({"events": [mast["key"]]})
    assert request(server.server_port, "POST", "/reject", body, **JSON)[0] == 409


def test_a_stream_leaves_no_footage_so_its_stored_clip_plays(footage, bright):
    footage("a.mkv", *([(5 + n, 10)] for n in range(12)))
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as camera:
        threading.Thread(target=camera.serve_forever, args=[0.02]).start()
        try:
            detect_files(
                f"http://127.0.0.1:{camera.server_port}/a.mkv", bright, "out", save="clips", progress=False
            )
        finally:
            camera.shutdown()
    api = Api(Path("out"))
    ((event,),) = api.queue(skip=[])["groups"]
    loop = api.loop(event=event["key"])
    assert (len(loop["frames"]), "live stream" in loop["absence"]) == (12, True)
    api.reject(events=[event["key"]])
    assert [(each.kind, len(each.boxes)) for each in Review("out").verdicts().values()] == [("rejected", 12)]


@pytest.fixture
def tab(browser, server):
    context, faults = browser.new_context(), []

    def opened(width=1100):
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.set_viewport_size({"width": width, "height": 750})
        page.goto(server.url)
        page.wait_for_selector("body:not([aria-busy]) #progress:not(:empty)")
        return page

    yield opened
    context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_selector("body:not([aria-busy])")


def on_disk():
    """By each judged event's first frame and x."""
    verdicts = Review("out").verdicts().items()
    return {tuple(map(int, event.boxes.table[0, :2])): v.class_name or v.kind for event, v in verdicts}


@pytest.mark.slow
def test_keys_judge_groups_and_each_verdict_is_on_disk_at_once(tab, server):
    page = tab()
    page.wait_for_selector("#playing:not(:empty)")
    assert page.locator("#alike img").count() == 3
    press(page, "ArrowRight", "o", "r")
    assert on_disk() == {(0, 49): "rejected", (140, 49): "rejected"}
    press(page, "s", "n")
    page.keyboard.type(f"sun {ODD}")
    press(page, "Enter")
    assert on_disk()[0, 4] == f"sun {ODD}"
    assert page.inner_text("#done h2") == "Only skipped events are left."
    assert page.inner_text("#progress") == "3 of 4 events judged: 1 confirmed, 2 rejected"
    press(page, "u", "Control+z", "2")
    assert on_disk() == {(0, 49): "rejected", (70, 49): f"sun {ODD}", (140, 49): "rejected"}
    assert (page.inner_text("#where").startswith(ODD), page.title()) == (True, "dimspot review")

    other = tab(width=390)
    press(other, "c")
    press(page, "u")
    assert on_disk() == {(0, 49): "rejected", (0, 4): "target", (140, 49): "rejected"}
    press(other, "j")
    other.click("#judged .rejected")
    assert other.evaluate("document.documentElement.scrollWidth") == 390
    press(other, "1")
    assert on_disk()[140, 49] == "target"

    server.api.export()
    page.goto(Path("out/index.html").absolute().as_uri())
    page.select_option("[name=verdict]", "confirmed")
    assert page.inner_text("#count") == "2 of 4 events"


@pytest.mark.slow
def test_a_click_adds_a_missed_target_and_lost_footage_leaves_the_thumbnail(tab):
    Path(f"{ODD}.mkv").unlink()
    page = tab()
    page.get_by_text("has moved or changed").wait_for()
    brightest = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
        .some((value, at) => at % 4 < 3 && value > 200)"""
    assert page.eval_on_selector("#events .scene", brightest)
    press(page, "f", "ArrowDown")
    page.get_by_text("frame 0 / 9").wait_for()
    press(page, "ArrowRight", "ArrowRight")
    page.get_by_text("frame 2 / 9").wait_for()
    canvas = page.locator("#frames .scene")
    width, height = (canvas.bounding_box()[side] for side in ("width", "height"))
    scale = min(width / 64, height / 48)
    canvas.click(position={"x": width / 2 + (6.5 - 32) * scale, "y": height / 2 + (25.5 - 24) * scale})
    page.get_by_text("Seen in 10 frames").wait_for()
    assert not on_disk()
    press(page, "[", "1")
    ((target, verdict),) = (review := Review("out")).verdicts().items()
    assert (target.source, verdict.kind) == (review.sources[1], "added")
    assert verdict.boxes.frames.tolist() == list(range(2, 10))
    assert verdict.boxes.table[-1, 1:] == pytest.approx((12, 24, 3, 3), abs=0.1)
    press(page, "u")
    assert not on_disk()


@pytest.mark.slow
def test_another_origin_can_neither_judge_nor_see_nor_frame(tab, server):
    page, key = tab(), Review("out").events[0].key
    page.route("http://localhost:1024/", lambda route: route.fulfill(content_type="text/html", body="<p>"))
    page.goto("http://localhost:1024/")
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    seen = page.evaluate(
        """async ([url, key]) => {
            const body = JSON.stringify({events: [key]}), headers = {"Content-Type": "application/json"};
            for (const mode of ["cors", "no-cors"])
                await fetch(`${url}reject`, {method: "POST", mode, headers, body}).catch(() => {});
            const load = (tag, src) => new Promise(done => document.body.append(
                Object.assign(document.createElement(tag),
                              {src, onload: () => done(true), onerror: () => done(false)})));
            await load("iframe", url);
            return load("img", `${url}tile?event=${key}`);
        }""",
        [server.url, key],
    )
    assert (seen, on_disk(), 200 in statuses) == (False, {}, False)


@pytest.mark.slow
def test_the_command_serves_without_a_training_library_and_ends_with_the_table_written(server):
    blocked = "torch", "pandas", "jinja2", "psutil", "onnx", "mlflow"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); from dimspot.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "review", "out", "--no-browser", "--port"]
    taken = subprocess.run([*command, str(server.server_port)], capture_output=True, text=True)
    assert (taken.returncode, "Give another --port." in taken.stderr) == (1, True)
    with subprocess.Popen([*command, "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
            key = Review("out").events[0].key
            assert request(port, "POST", "/loop", json.dumps({"event": key}), **JSON)[0] == 200
            assert request(port, "POST", "/reject", json.dumps({"events": [key]}), **JSON)[0] == 200
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()
    assert ",rejected," in Path("out/review/verdicts.csv").read_text()
