import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from adapters.notifications import courier
from agentd.container import notifications
from tests.support.waiting import PATIENCE, eventually


class Receiver(ThreadingHTTPServer):
    """A webhook's other end. `answer` gives a status, with headers if it likes, or None to hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.closed = [], threading.Event()
        self.answer = lambda post: 204
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def target(self, name="ops", **keys):
        return {"name": name, "url": f"{self.url}/{name}", "retry_delay": 0.01, **keys}

    def config(self, **keys):
        return {"notifications": [self.target(**keys)]}

    def texts(self):
        return [post.json["data"]["text"] for post in self.posts]

    async def got(self, count):
        await eventually(lambda: len(self.posts) >= count)
        return self.posts


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        post = SimpleNamespace(path=self.path, headers=self.headers, body=body, json=json.loads(body))
        answer = self.server.answer(post)
        self.server.posts.append(post)
        if answer is None:
            self.server.closed.wait(PATIENCE)
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(courier, "POLL", 0.02)
    monkeypatch.setattr(notifications, "_RELOAD_CHECK", 0.05)
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closed.set()
        server.shutdown()
