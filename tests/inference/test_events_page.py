import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from dimspot.inference.events import COLUMNS, time_text
from dimspot.inference.page import write_page
from dimspot.io.images import write_image

ODD = "</script><img src=x onerror=document.title=1> #?%鳥"
DUSK = datetime(2026, 3, 1, 20, tzinfo=UTC)


def row(number, **changes):
    """A second of flight, every four seconds. Scores go round from 0.5 to 0.99."""
    start = DUSK + timedelta(seconds=4 * number)
    values = [
        "night.mp4",
        number + 1,
        ["bird", "drone"][number % 2],
        100 * number,
        100 * number + 10 + number % 20,
    ]
    values += [time_text(None, start), time_text(None, start + timedelta(seconds=1)), "[[10,10],[300,200]]"]
    values += [347, "px/s", (50 + number % 50) / 100, f"events/{ODD[9:]}/1.png", None, 20, 6, 640, 512]
    values += ['{"bird":0.9,"drone":0.1}']
    return dict(zip(COLUMNS, values, strict=True)) | changes


def lamp(number, x=100, **changes):
    return row(number, path=json.dumps([[x, 200], [x + 1, 200.5]]), **changes)


@pytest.fixture
def show(browser, tmp_path):
    page, faults = browser.new_page(offline=True, has_touch=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: faults.append(request.url))

    def opened(rows, width=1200):
        write_image(tmp_path / row(0)["thumbnail"], np.zeros((160, 360), np.uint8))
        write_page(tmp_path / "index.html", list(rows))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((tmp_path / "index.html").as_uri())
        return page

    yield opened
    page.close()
    assert not faults


@pytest.mark.slow
def test_a_long_night_is_filtered_without_making_every_card(show):
    page = show(map(row, range(10_000)))
    assert page.inner_text("#count") == "10,000 of 10,000 events"
    assert page.inner_text("#axis").split("\n") == ["2026-03-01 20:00:00 UTC", "2026-03-02 07:06:37 UTC"]
    assert page.locator("article").count() == 60
    page.locator("#more").scroll_into_view_if_needed()
    page.locator("article").nth(119).wait_for()
    page.select_option("[name=name]", "drone")
    page.fill("[name=score]", "0.9")
    page.fill("[name=frames]", "26")
    wanted = [n for n in range(10_000) if n % 2 and n % 50 >= 40 and n % 20 >= 15]
    assert page.inner_text("#count") == f"{len(wanted)} of 10,000 events"
    page.select_option("[name=order]", "score")
    assert page.inner_text("article .score") == "score 0.99"
    page.click("[type=reset]")
    page.get_by_text("10,000 of 10,000").wait_for()


@pytest.mark.slow
def test_on_a_phone_a_tap_picks_a_time_and_names_stay_text(show):
    page = show([row(number, source=ODD * 3, **{"class": ODD}) for number in (0, 50, 100)], width=390)
    page.tap("#timeline")
    assert page.inner_text("#count") == "1 of 3 events"
    assert page.inner_text("article .when") == "2026-03-01 20:03:20 UTC"
    assert (page.inner_text("article .name"), page.title()) == (ODD, "dimspot events")
    assert (
        page.eval_on_selector("article img", "image => image.decode().then(() => image.naturalWidth)") == 360
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_a_lamp_is_pointed_out_and_a_drone_that_hovers_for_a_while_is_not(show):
    page = show([*map(row, range(20)), lamp(1), lamp(9), lamp(18), lamp(5, x=400, sightings=99)])
    assert page.locator("#spots li code").all_inner_texts() == ["--ignore 94,194,14,13"]
    page.select_option("[name=place]", "hidden")
    assert page.inner_text("#count") == "21 of 24 events"


@pytest.mark.slow
def test_sources_without_a_clock_or_without_times_lie_end_to_end(show):
    timed = row(1, source="a.mp4", start_time="65.000", end_time="66.500")
    page = show([timed, row(2), row(3, source="folder", start_time=None, end_time=None)])
    assert page.locator("article .when").all_inner_texts() == [
        "1:05 in",
        "2026-03-01 20:00:08 UTC",
        "frame 300",
    ]
    assert show([]).inner_text("h1") == "No events"
