import threading
from types import SimpleNamespace

import pytest
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@pytest.fixture
def http_remote():
    """A server that stores files, and can neither list nor delete. `answer` may give another response."""
    remote = SimpleNamespace(files={}, answer=lambda request: None)

    @Request.application
    def application(request):
        body = request.get_data()
        if (other := remote.answer(request)) is not None:
            return other
        if request.method == "POST":
            remote.files[request.path] = body
            return Response(status=201)
        return Response(remote.files[request.path]) if request.path in remote.files else Response(status=404)

    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    remote.url = f"http://127.0.0.1:{server.server_port}"
    yield remote
    server.shutdown()
