"""The generic host, with a runtime that can be made to misbehave."""

import json
import re
import sys

import pytest

from agentd.api import HostOptions, UsageError, serve_runtime
from tests.docs.manual import block
from tests.http.support import CHECKPOINT
from tests.http.toy import Toy
from tests.support.waiting import until


def test_an_adapter_that_fails_or_is_slow(toy):
    for name in ("slow", "deaf", "broken", "cancelled", "blank", "large", "timeless"):
        toy.start(name)
    for name in ("blank", "large", "timeless"):
        assert toy.post(f"/executions/{name}:checkpoint").error == (422, "INVALID_CHECKPOINT")
    assert toy.post("/executions/deaf:checkpoint").error == (504, "CHECKPOINT_TIMEOUT")
    assert toy.restore("slow", CHECKPOINT).error == (504, "RESTORE_TIMEOUT")
    for name in ("cancelled", "broken"):
        answers = [toy.post(f"/executions/{name}:checkpoint"), toy.restore(name, CHECKPOINT)]
        assert [answer.error for answer in answers] == [(422, "CHECKPOINT_FAILED"), (422, "RESTORE_FAILED")]
        assert "private" not in str(answers)


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        *(({"output": kind}, "INVALID_RESULT") for kind in ("missing", "nan", "object", "large")),
        ({"raise": True}, "ADAPTER_FAILED"),
        ({"cancelled": True}, "ADAPTER_FAILED"),
        ({"events": 1025}, "ADAPTER_FAILED"),
        ({"size": 256 << 10}, "ADAPTER_FAILED"),
    ],
)
def test_failures(toy, asked, code):
    result = toy.client.run("Go.", input=asked)
    assert (result["status"], result["errorCode"]) == ("FAILED", code)
    assert set(result) == {"executionId", "status", "errorCode", "error", "completedAt"}
    assert "private" not in result["error"]


def test_pages_are_bounded_in_count_and_bytes(toy):
    for asked, sizes in [({"events": 300}, [256, 44]), ({"events": 7, "size": 200_000}, [5, 2])]:
        *events, result = toy.client.follow(toy.client.start("Go.", input=asked)["executionId"])
        first = toy.client.events(result["executionId"])
        second = toy.client.events(result["executionId"], first["nextAfter"])
        assert [len(first["events"]), len(second["events"])] == sizes
        assert (first["truncated"], "truncated" in second) == (True, False)
        assert first["events"] + second["events"] == events


def test_the_frames_of_a_stream(toy):
    name = toy.client.start("Go.", input={"events": 2, "blockUntilStopped": True})["executionId"]
    with toy.open("GET", f"/{toy.version}/executions/{name}/events/stream?after=1") as stream:
        assert stream.getheader("Fenced-Runtime-Interface") == f"fenced.runtime.interface/{toy.version}"
        assert stream.getheader("Content-Type") == "text/event-stream"
        assert stream.getheader("Cache-Control") == "no-cache"
        text = b""
        while not text.endswith(b"}\n\n: keepalive\n\n"):
            text += stream.readline()
        toy.client.stop(name)
        text = (text + stream.read()).replace(b": keepalive\n\n", b"")
    event, result = re.fullmatch(rb"event: event\ndata: (.*)\n\nevent: result\ndata: (.*)\n\n", text).groups()
    assert (json.loads(event)["sequence"], json.loads(result)) == (2, toy.client.result(name))


def test_a_stubborn_worker_is_forced_and_keeps_its_slot(host):
    wire = host(max_concurrent=1, max_retained=1, grace=0.01)
    wire.start("a", input={"stubborn": True})
    until(lambda: wire.events("a"))
    try:
        assert wire.client.stop("a")["status"] == "CANCELLED"
        until(lambda: wire.client.checkpoint("a")["state"]["forced"] == ["a"])
        assert wire.client.health()["activeExecutions"] == 1
        assert wire.start("b").error == (429, "CAPACITY_EXHAUSTED")
    finally:
        wire.restore("a", CHECKPOINT)
    wire.until_idle()
    assert "has ended" in wire.client.checkpoint("a")["state"]["said"]["a"]
    assert (wire.finish("a")["status"], len(wire.events("a"))) == ("CANCELLED", 1)
    assert wire.run("b")["output"] == {"goal": "prove adapter conformance"}
    assert wire.get("/executions/a/result").status == 404


def test_the_deadline(host):
    result = host(timeout=0.01).run("a", input={"blockUntilStopped": True})
    assert (result["status"], result["errorCode"]) == ("FAILED", "EXECUTION_TIMEOUT")


async def test_a_runtime_needs_a_name():
    nameless = Toy()
    nameless.name = " "
    with pytest.raises(UsageError, match="name is blank"):
        async with serve_runtime(nameless, "127.0.0.1:0", HostOptions(token=None)):
            pass


def test_no_token_is_for_loopback_only():
    HostOptions(token=None).check("::1")
    with pytest.raises(UsageError, match="only on loopback"):
        HostOptions(token=None).check("0.0.0.0")


def test_the_documented_examples_run(shared, daemon):
    client, own = block("RuntimeClient(", "python"), block("serve_runtime(", "python")
    shared.server.add("Hello.")
    command, shared.command = shared.command, [sys.executable]
    try:
        env = {"AGENTD_HTTP_TOKEN": daemon.token}
        ran = shared.agentd("-c", client.replace("http://127.0.0.1:8088", daemon.url), env=env)
        process = shared.spawn("-c", own.replace(":8089", ":0"))
    finally:
        shared.command = command
    assert ran.stdout.endswith("turn.ended\nSUCCEEDED Hello.\n")
    wire = type(daemon)(process.stdout.readline().strip(), token=None)
    assert wire.run("a", goal="one two")["output"] == {"words": 2}
    wire.restore("b", wire.client.checkpoint("a"))
    assert wire.run("b", goal="three")["output"] == {"words": 3}
    process.kill()


def test_the_public_modules_need_no_extra(site):
    site.command = [sys.executable]
    check = "import sys, agentd.api, agentd.daemon; print({'starlette', 'uvicorn'} & set(sys.modules))"
    assert site.agentd("-c", check).stdout == "set()\n"
    check = (
        "import sys; from agentd.client import RuntimeClient; print({'anyio', 'msgspec'} & set(sys.modules))"
    )
    assert site.agentd("-c", check).stdout == "set()\n"
