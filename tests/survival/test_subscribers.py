"""A subscriber's troubles are its own."""

import socket

import pytest

from tests.support.scripts import bash
from tests.support.waiting import until

STEPS = 6
# Together far more than a socket and the subscriber's buffer hold, in events alone and in deltas alone.
LOUD = bash("yes output | head -c 1000000", text="word " * 100_000, repeat=STEPS)


@pytest.fixture
def loud(site):
    """The id of a loud turn, which is held at its first reply."""
    site.server.add("Hello.", bash("true", text="a b", hold=True), LOUD, "Done.")
    site.configure(policy={"mode": "auto"}, models={"chat/qwen3": {"context_window": 10_000_000}})
    site.serve()
    site.client.run("Hi.", site.cwd, session_id="s")
    turn_id = site.client.start("Go.", site.cwd, session_id="s")["turn_id"]
    site.server.wait_for_requests(2)
    return turn_id


def listen(site, method, turn_id):
    wire = site.connect()
    params = {"turn_id": turn_id} if method == "turn/follow" else {"session_id": "s"}
    assert "result" in wire.call(method, **params)
    return wire


def finish(site, turn_id):
    result = site.connect().call("turn/wait", turn_id=turn_id)["result"]
    assert (result["status"], result["steps"]) == ("completed", STEPS + 2)


def stored_events(site):
    events = []
    while page := site.client.events("s", len(events))["events"]:
        events += page
    return events


def test_subscribers_that_never_read_stall_no_turn_and_get_every_event_later(site, loud):
    subscriber, follower = listen(site, "session/subscribe", loud), listen(site, "turn/follow", loud)
    site.server.release()
    finish(site, loud)

    stored = stored_events(site)
    own = [event for event in stored if event["data"]["turn_id"] == loud]
    for wire, expected in ((subscriber, stored), (follower, own)):
        heard, output = [], 0
        while len(heard) < len(expected):
            message = wire.receive()
            if message["method"] == "event":
                heard.append(message["params"])
            else:
                output += len(message["params"]["text"])
        assert heard == expected
        assert output < STEPS * 500_000, "it never fell behind, or its deltas were all kept for it"
    assert follower.receive()["params"]["status"] == "completed"


def test_subscribers_that_die_stall_no_turn(site, loud):
    at_once, deaf, backed_up = (listen(site, "session/subscribe", loud) for _ in range(3))
    follower = listen(site, "turn/follow", loud)
    at_once.__exit__()
    deaf.socket.shutdown(socket.SHUT_RD)
    site.server.release()
    until(lambda: len(site.server.requests) >= 5)
    for wire in (backed_up, follower):  # with the daemon in the middle of a write to each
        wire.__exit__()
    finish(site, loud)
    assert '"level": "error"' not in site.log.read_text()
