"""The addresses of live sources, and how they are shown without their secrets."""

import re
from dataclasses import dataclass, field

from dimspot.errors import Failure, FootageError
from dimspot.io.clips import Clip

SCHEMES = ("rtsp", "rtsps", "http", "https", "tcp", "udp")

_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://.*", re.IGNORECASE | re.DOTALL)
_CAMERA = re.compile(r"camera:(.+)|(/dev/(?:video\d+|v4l/.+))", re.IGNORECASE)
# People type passwords as they are, so all that comes before the last @ is taken for the login.
_LOGIN = re.compile(r"^([a-z][a-z0-9+.-]+:/+|)(?:[^/]*:.*|[^/]*)@", re.IGNORECASE | re.DOTALL)
# Many cameras take their login in the path or the query, as in /stream?user=admin&pwd=1234.
_SECRET = re.compile(
    r"((?<=[^/:])[/?&;][\w=-]*?(?:pas|pw|psw|secret|token|key|auth|sig|credential|\bp\b)[\w-]*=)[^&]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LiveClip(Clip):
    """A network stream or a local camera. Its `name` is its address without the secrets."""

    address: str = field(default="", repr=False)

    @property
    def camera(self) -> str | None:
        """The number, name or device of a local camera."""
        return match[1] or match[2] if (match := _CAMERA.fullmatch(self.address)) else None


def without_secrets(address: str) -> str:
    """The address less its login, with stars for the values of parameters such as `password` and `token`."""
    return _LOGIN.sub(r"\1", _SECRET.sub(r"\1***", address))


def is_address(source: str) -> bool:
    """Whether a user's words name a stream or a camera, and not a path."""
    return bool(_ADDRESS.fullmatch(source.strip()) or _CAMERA.fullmatch(source.strip()))


def live_clip(source: str) -> LiveClip | None:
    """The live source that a user's words name, or None if they are a path.

    Raises:
        FootageError: They are an address of a kind that is not read.
    """
    source = source.strip()
    if match := _ADDRESS.fullmatch(source):
        if match[1].lower() not in SCHEMES:
            cause = f"is not an address that can be read. Begin it with one of: {', '.join(SCHEMES)}."
            raise FootageError(Failure(without_secrets(source), cause))
        source = match[1].lower() + source[match.end(1) :]
    elif not _CAMERA.fullmatch(source):
        return None
    return LiveClip(without_secrets(source), (), "video", address=source)
