"""The review's web server. It listens on loopback only, and answers no page but its own."""

import json
import re
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError

from dimspot.errors import DimspotError
from dimspot.inference.review.api import Api

MOST_BYTES = 4 << 20
"""Of a request. It is enough for the keys of 200,000 skipped events."""
_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{
        f"/{name}.js": (f"{name}.js", "text/javascript")
        for name in ("page", "shared", "events", "frames", "judged")
    },
}
_PICTURES = ("/thumbnail", "/tile")
_READS, _WRITES = (
    ("/queue", "/judged", "/sources", "/loop", "/frame", "/follow"),
    ("/confirm", "/reject", "/add", "/undo"),
)
# Any port will do, since a tunnel may come from another. A name that DNS could rebind will not.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    """Serves `api` at `url`, once `serve_forever` is called. Port 0 takes any that is free."""

    request_queue_size = 64
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share a port.

    def __init__(self, api: Api, port: int) -> None:
        self.api, self.unexported = api, True
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def service_actions(self) -> None:
        """Export between requests, so that no key waits for it."""
        if self.unexported:
            self.unexported = False
            try:
                self.api.export()
            except (DimspotError, OSError) as error:  # As when a spreadsheet program holds the table.
                print(f"Warning: the verdicts are saved, but were not exported: {error}", file=sys.stderr)

    def server_close(self) -> None:
        super().server_close()
        self.unexported = True  # The signal that ends the review may have cut an export short.
        self.service_actions()


class _Refusal(Exception):
    """Its arguments are the status and the reason."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # The page has moved on.
            super().handle()

    def do_GET(self) -> None:
        try:
            self._check_origin()
            self._send(HTTPStatus.OK, *(self._get() if self.command == "GET" else self._post()))
        except _Refusal as refusal:
            self._refuse(*refusal.args)
        except DimspotError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except ValidationError as error:
            fault = error.errors()[0]
            self._refuse(HTTPStatus.BAD_REQUEST, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.")

    do_POST = do_GET

    def _check_origin(self) -> None:
        host = self.headers.get("Host", "")
        if (
            not _LOOPBACK.fullmatch(host)
            or self.headers.get("Origin", f"http://{host}") != f"http://{host}"
            or self.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            reason = "The review answers only its own page. Type or paste its address in the address bar."
            raise _Refusal(HTTPStatus.FORBIDDEN, reason)

    def _get(self) -> tuple[bytes, str]:
        path, _, query = self.path.partition("?")
        if path in _FILES:
            name, kind = _FILES[path]
            return files(__package__).joinpath("static", name).read_bytes(), f"{kind}; charset=utf-8"
        if path in _PICTURES and (
            picture := self._call(path, {"event": dict(parse_qsl(query)).get("event")})
        ):
            return picture, "image/jpeg"
        raise _Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _post(self) -> tuple[bytes, str]:
        if self.path not in _READS + _WRITES:
            raise _Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")
        # No form can send this type, and a script elsewhere would first have to ask, which is never granted.
        if self.headers.get_content_type() != "application/json":
            raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A request must be application/json.")
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            raise _Refusal(HTTPStatus.LENGTH_REQUIRED, "A request must give its length.")
        if int(length) > MOST_BYTES:
            raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request may hold {MOST_BYTES:,} bytes.")
        try:
            arguments = json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict) or "self" in arguments:
            raise _Refusal(HTTPStatus.BAD_REQUEST, "A request must be a JSON object of arguments.")
        answer = self._call(self.path, arguments)
        self.server.unexported |= self.path in _WRITES
        return json.dumps(answer).encode(), "application/json"

    def _call(self, path: str, arguments: dict[str, Any]) -> Any:
        return getattr(self.server.api, path[1:])(**arguments)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, reason.encode(errors="backslashreplace"), "text/plain; charset=utf-8")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""
