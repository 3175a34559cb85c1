"""The wire with no client in between, and the hosts that the tests speak to."""

import http.client
import json
import re
import signal
import socket
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from agentd.client import RuntimeClient
from tests.support.scripts import MODELS
from tests.support.waiting import PATIENCE, until

TOKEN = "dummy-token-0123456789"
VERSIONS = ("v1", "v1alpha1")
MODEL = MODELS["openai-chat"]
CHECKPOINT = {"schemaVersion": "vector/v1", "state": {"step": 3}, "createdAt": "2026-01-02T03:04:05Z"}


def start_of(execution_id, **changes):
    grants = {"tools": [], "models": [], "memory": [], "secrets": [], **changes.pop("grants", {})}
    return {
        "executionId": execution_id,
        "agentVersionRef": "conformance-agent@1.0.0",
        "goal": "prove adapter conformance",
        "input": {"message": "hello"},
        "capabilities": grants,
        **changes,
    }


class Answer(NamedTuple):
    status: int
    body: dict

    @property
    def error(self):
        assert set(self.body) == {"code", "detail", "status"}, self
        assert self.body["status"] == self.status
        return self.status, self.body["code"]


class Wire:
    def __init__(self, url, version="v1", token=TOKEN):
        self.url, self.version, self.token = url, version, token
        self.client = RuntimeClient(url, token, version=version)
        self.address = urlsplit(url).hostname, urlsplit(url).port

    @contextmanager
    def open(self, method, path, body=None, **headers):
        given = {"Authorization": self.token and f"Bearer {self.token}", **headers}
        content = json.dumps(body) if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection(*self.address, timeout=PATIENCE)) as connection:
            connection.request(method, path, content, {name: text for name, text in given.items() if text})
            with connection.getresponse() as response:
                yield response

    def send(self, method, path, body=None, **headers):
        with self.open(method, f"/{self.version}{path}", body, **headers) as response:
            assert (
                response.getheader("Fenced-Runtime-Interface") == f"fenced.runtime.interface/{self.version}"
            )
            assert response.getheader("Content-Type") == "application/json"
            return Answer(response.status, json.load(response))

    def get(self, path, **headers):
        return self.send("GET", path, **headers)

    def post(self, path, body="{}", **headers):
        return self.send("POST", path, body, **headers)

    def start(self, execution_id, **changes):
        return self.post("/executions:start", start_of(execution_id, **changes))

    def restore(self, execution_id, checkpoint):
        body = {"executionId": execution_id, "checkpoint": checkpoint}
        return self.post(f"/executions/{execution_id}:restore", body)

    def finish(self, execution_id):
        def terminal():
            answer = self.get(f"/executions/{execution_id}/result")
            return answer.status != 202 and answer

        status, result = until(terminal)
        assert status == 200
        return result

    def run(self, execution_id, **changes):
        assert self.start(execution_id, **changes).status == 202
        return self.finish(execution_id)

    def events(self, execution_id, kind=None):
        """Those so far."""
        found = []
        while page := self.client.events(execution_id, len(found))["events"]:
            found += page
        assert [event["sequence"] for event in found] == list(range(1, len(found) + 1))
        return [event for event in found if kind in (None, event["type"])]

    def until_idle(self):
        until(lambda: self.client.health()["activeExecutions"] == 0)

    def socket(self):
        return socket.create_connection(self.address, timeout=PATIENCE)


def configure(site, http=None, **config):
    table = {"listen": "127.0.0.1:0", "ungranted_model": MODEL, **(http or {})}
    site.configure(http={key: value for key, value in table.items() if value is not None}, **config)


def serve(site, token=TOKEN, **env):
    site.daemon = site.serve(**({"AGENTD_HTTP_TOKEN": token} if token else {}), **env)
    return Wire(re.search(r'"http": "(.*?)"', site.log.read_text())[1], token=token)


def reload(site):
    """Whether it was taken."""

    def verdicts():
        return re.findall(r'"(reloaded|reload failed)', site.log.read_text())

    before = len(verdicts())
    site.daemon.send_signal(signal.SIGHUP)
    return until(lambda: verdicts()[before:]) == ["reloaded"]
