import re

import pytest
from starlette.responses import JSONResponse

from tests.a2a.remote_agent import RemoteAgent
from tests.support.scripts import call, calls

TOKEN = "peer-token-0123456789"


@pytest.fixture
def remote(monkeypatch, clean_environment):
    monkeypatch.setenv("PEER_TOKEN", TOKEN)
    with RemoteAgent() as agent:
        yield agent


def peer(remote, table=None, **keys):
    agents = {"lab": {"url": remote.url, "token_env": "PEER_TOKEN", **keys}}
    return {"a2a": {"agents": agents, "poll_interval": 0.02, **(table or {})}}


def send(message, **more):
    return calls(call("a2a_send", **{"agent": "lab", "message": message, **more}))


def query(**more):
    return calls(call("a2a_query", **{"agent": "lab", **more}))


def rpc_error(code, message):
    return JSONResponse({"jsonrpc": "2.0", "id": "1", "error": {"code": code, "message": message}})


def results(events):
    return [event.result for event in events if event.type == "tool.finished"]


def notices(events):
    return [event.text for event in events if event.type == "notice.posted"]


def task_id(events):
    return re.findall(r"task_[0-9a-f]{12}", results(events)[-1].text)[0]


def pending(home):
    return list((home / "a2a" / "pending").iterdir())
