"""An OTLP/HTTP receiver on loopback."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{CALLER}-01"


@dataclass
class Received:
    name: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    attributes: dict
    marks: list
    failed: bool
    service: str


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.requests, self.raw = [], [], b""
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()

    @contextmanager
    def listening(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            self.answering.set()
            self.shutdown()

    def config(self, **keys):
        return {"telemetry": {"endpoint": self.url, "flush_timeout": 60, **keys}}

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def root(self, parent=""):
        """Of the one connected trace that all spans must form."""
        ids = {span.id for span in self.spans}
        [root] = [span for span in self.spans if span.parent not in ids]
        assert (len(ids), root.parent) == (len(self.spans), parent)
        assert all(span.trace == root.trace and root.start <= span.start <= span.end for span in self.spans)
        return root


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers))
        self.server.answering.wait()
        self.server.raw += body
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            service = _values(group.resource.attributes)["service.name"]
            self.server.spans += [_read(span, service) for scope in group.scope_spans for span in scope.spans]
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


def _read(span, service):
    ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex())
    times, marks = (span.start_time_unix_nano, span.end_time_unix_nano), [mark.name for mark in span.events]
    return Received(span.name, *ids, *times, _values(span.attributes), marks, span.status.code == 2, service)


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


@pytest.fixture
def receiver():
    with Receiver() as server, server.listening():
        yield server
