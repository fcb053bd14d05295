import pytest

from dimspot.io.addresses import is_address, live_clip


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:hunter2@cam:554/live", "rtsp://cam:554/live"),
        ("RTSP://admin:hun@t/e#r?2@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:12/34@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:key=1@cam/live", "rtsp://cam/live"),
        ("https://hunter2@cam/live", "https://cam/live"),
        ("http://cam/v.cgi?user=me&pwd=hunter2&rate=5", "http://cam/v.cgi?user=me&pwd=***&rate=5"),
        ("http://cam:81/v?u=me&p=hun@ter2", "http://cam:81/v?u=me&p=***"),
        (
            "http://cam/v?loginuse=me&loginpas=x&Access_Token=y",
            "http://cam/v?loginuse=me&loginpas=***&Access_Token=***",
        ),
        ("rtsp://cam/user=admin_password=hunter2_channel=1", "rtsp://cam/user=admin_password=***"),
        ("rtsp://cam/realmonitor?channel=1&subtype=0", "rtsp://cam/realmonitor?channel=1&subtype=0"),
        ("udp://@239.0.0.1:5000", "udp://239.0.0.1:5000"),
        ("camera:0", "camera:0"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, shown):
    clip = live_clip(address)
    assert clip.name == shown
    assert "hunter2" not in repr(clip)


@pytest.mark.parametrize("path", ["night", "C://night/a.mp4", "a:b.png", "camera", "/dev/shm/a.mp4"])
def test_a_path_is_no_address(path):
    assert not is_address(path)
    assert live_clip(path) is None
