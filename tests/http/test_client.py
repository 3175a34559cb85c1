"""The client against hosts that are not agentd: one with no stream, and ones that break the protocol."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agentd.client import Disconnected, HostError, ProtocolError, RuntimeClient

V1 = "fenced.runtime.interface/v1"
DONE = {"executionId": "a", "status": "SUCCEEDED", "output": 1}
NO_ROUTE = {"code": "ROUTE_NOT_FOUND", "detail": "no", "status": 404}


@contextmanager
def playing(*answers, protocol=V1, **options):
    """Each answer is a status and a body, which is a stream if it is text."""
    left, paths = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path.removeprefix("/v1/executions/a"))
            status, body = left.pop(0)
            self.send_response(status)
            self.send_header("Fenced-Runtime-Interface", protocol)
            self.send_header(
                "Content-Type", "text/event-stream" if isinstance(body, str) else "application/json"
            )
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield RuntimeClient(f"http://127.0.0.1:{server.server_port}", **options), paths
        finally:
            server.shutdown()


def page(*sequences):
    return 200, {"events": [{"sequence": n} for n in sequences], "nextAfter": max(sequences, default=0)}


def frame(sequence):
    return f'event: event\ndata: {{"sequence": {sequence}}}\n\n'


@pytest.mark.parametrize("status", [404, 405])
def test_it_polls_a_host_that_has_no_stream(status):
    running = 202, {"status": "RUNNING"}
    answers = (status, NO_ROUTE), running, page(2), page(), (200, DONE), page(3), page(4), page()
    with playing(*answers) as (client, paths):
        assert list(client.follow("a", after=1)) == [*({"sequence": n} for n in (2, 3, 4)), DONE]
    assert paths[:4] == ["/events/stream?after=1", "/result", "/events?after=1", "/events?after=2"]


def test_it_resumes_a_stream_that_was_cut():
    rest = f": keepalive\n\n{frame(2)}event: result\ndata: {json.dumps(DONE)}\n\n"
    with playing((200, frame(1) + frame(2)[:-5]), (200, rest)) as (client, paths):
        assert list(client.follow("a")) == [{"sequence": 1}, {"sequence": 2}, DONE]
    assert paths == ["/events/stream?after=0", "/events/stream?after=1"]


@pytest.mark.parametrize(
    ("answer", "options", "error", "text"),
    [
        ((200, ""), {"patience": 0}, Disconnected, "without a result"),
        ((200, frame(2)), {}, ProtocolError, "in place of 1"),
        ((200, "event: event\ndata: {} {}\n\n"), {}, ProtocolError, "not JSON"),
        ((200, frame(1)), {"protocol": "other"}, ProtocolError, "without naming"),
        ((404, NO_ROUTE | {"code": "EXECUTION_NOT_FOUND"}), {}, HostError, "EXECUTION_NOT_FOUND"),
    ],
)
def test_what_it_does_not_pass_over(answer, options, error, text):
    with playing(answer, **options) as (client, _), pytest.raises(error, match=text):
        client.wait("a")


@pytest.mark.parametrize(
    "url", ["localhost:1", "ftp://localhost", "http://localhost/v1", "http://a@localhost"]
)
def test_a_bad_url(url):
    with pytest.raises(ValueError, match="no path"):
        RuntimeClient(url)
