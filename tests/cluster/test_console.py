"""The console of one front door, on sessions that another accepted and a worker runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.console.visitor import Visitor
from tests.support.scripts import bash
from tests.support.waiting import until

pytestmark = pytest.mark.cluster


async def first(messages, method, kind=None):
    async for message in messages:
        if message["method"] == method and kind in (None, message["params"].get("type")):
            return message["params"]
    raise AssertionError(f"the stream ended with no {method} {kind}")


async def test_it_follows_approves_steers_cancels_and_forks(cluster):
    server = cluster.server
    cluster.configure(policy={"approver": "park"})
    cluster.host("a").work(wait=False), cluster.host("b").work(wait=False)
    with ThreadPoolExecutor() as threads:
        a, b = threads.map(cluster.door, "ab")
    page = await Visitor(b.client.call("console/login")["url"]).log_in()

    server.add(bash("touch made"), {"text": "Thinking", "hold": True}, {"text": "Steered", "hold": True})
    a.client.start("Make it.", a.own_cwd, session_id="s", turn_id="t")
    async with page.subscribed("s") as messages:
        await first(messages, "event", "turn.parked")
        [listed] = (await page.call("session/list"))["sessions"]
        assert (listed["session_id"], listed["status"]) == ("s", "parked")
        [asked] = (await page.call("approval/list"))["approvals"]
        await page.call("approval/decide", approval_id=asked["approval_id"], decision="allow")
        await first(messages, "event", "tool.finished")
        assert "Thinking".startswith((await first(messages, "delta"))["text"])
        assert (await page.call("session/get", session_id="s"))["session"]["status"] == "running"
        assert (await page.call("daemon/status"))["running"] == 1
        assert (await page.call("session/mode", session_id="s", mode="auto"))["mode"] == "auto"
        await page.call("session/steer", session_id="s", prompt="Also this.")
        await first(messages, "event", "turn.accepted")
        server.release()
        until(lambda: len(server.requests) == 3)
        assert b"Also this." in server.requests[-1].raw
        await page.call("turn/cancel", turn_id="t")
        assert (await first(messages, "event", "turn.ended"))["data"]["result"]["status"] == "cancelled"
    assert (a.own_cwd / "made").exists()
    [node] = (await page.call("turn/trace", turn_id="t"))["nodes"]
    assert node["status"] == "cancelled"
    assert (await page.call("usage/report"))["total"]["calls"] >= 2

    # The fork stays with its workspace, which host b need not have.
    forked = await page.call("session/fork", session_id="s", new_session_id="f")
    server.add("Forked.")
    await page.call("turn/start", prompt="Go on.", cwd=forked["cwd"], session_id="f", turn_id="u")
    assert (await page.call("turn/wait", turn_id="u"))["text"] == "Forked."
    assert b"Also this." in server.requests[-1].raw
    assert cluster.worker_of("u") in a.workers
    pins = "SELECT DISTINCT settings::json ->> 'pinned_to' FROM turns"
    assert cluster.sql(pins) == [("a",)]
