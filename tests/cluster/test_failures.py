"""Two front doors and three workers under load lose no turn and repeat no effect."""

import signal
import time
from datetime import datetime

import pytest

from agentd.testing import ScriptedServer
from tests.cluster.load import Load, model
from tests.support.cluster import logged
from tests.support.scripts import KEY
from tests.support.waiting import is_running, until, written

pytestmark = pytest.mark.cluster


@pytest.fixture
def model_server():
    with ScriptedServer(model, api_key=KEY, record=False) as server:
        yield server
    assert (server.violations, server.script_errors) == ([], [])


@pytest.fixture
def load(cluster):
    doors = [cluster.door("a"), cluster.door("b")]
    cluster.workers("x", "y", "z")
    with Load(cluster, doors) as load:
        load.until_more()
        yield load
    (cluster.cwd / "go").touch()


def mid_tool(load):
    """The worker that is in the midst of the victim's second call, and that call's process."""
    load.start(load.doors[0], "victim", "victim")
    pid = int(until(lambda: written(load.cluster.cwd / "held")))
    return load.cluster.worker_of("victim"), pid


def stored(load, kind):
    return [event for event in load.doors[1].client.events("victim")["events"] if event["type"] == kind]


def test_a_worker_is_killed_in_a_call(load):
    worker, command = mid_tool(load)
    worker.kill()
    killed_at = time.time()
    load.wait(load.doors[1], "victim")
    [resumed] = stored(load, "turn.resumed")
    assert datetime.fromisoformat(resumed["at"]).timestamp() - killed_at < 10
    until(lambda: not is_running(command))
    load.until_more()
    assert load.audit()["victim"] == 1


def test_a_worker_is_frozen_and_later_woken(load):
    worker, command = mid_tool(load)
    worker.send_signal(signal.SIGSTOP)
    load.wait(load.doors[1], "victim")
    load.until_more()
    before = load.doors[0].client.events("victim")["events"]
    worker.send_signal(signal.SIGCONT)
    until(lambda: "victim" in [entry["session_id"] for entry in logged(worker.log, "fenced")])
    until(lambda: not is_running(command))
    turns = len(logged(worker.log, "turn.started"))
    until(lambda: len(logged(worker.log, "turn.started")) > turns)  # it is of use again
    assert load.audit()["victim"] == 1
    assert load.doors[0].client.events("victim")["events"] == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["cleanly", "by a crash"])
def test_postgresql_restarts(load, how):
    cluster = load.cluster
    worker, command = mid_tool(load)
    cluster.postgres.stop(how)
    try:
        (cluster.cwd / "go").touch()  # so its result comes while there is nowhere to store it
        until(lambda: not is_running(command) and logged(worker.log, "PostgreSQL is away"))
    finally:
        cluster.postgres.start()
    load.wait(load.doors[1], "victim")
    load.until_more()
    assert load.audit()["victim"] == 0


def test_temporal_restarts(load):
    cluster = load.cluster
    mid_tool(load)
    cluster.temporal.stop(signal.SIGKILL)
    try:
        load.start(load.doors[1], "meanwhile", "meanwhile")
        until(lambda: logged(load.doors[1].log, "turns wait until Temporal is back"))
    finally:
        cluster.temporal.start()
    load.wait(load.doors[0], "meanwhile")
    load.until_more()
    (cluster.cwd / "go").touch()
    load.wait(load.doors[1], "victim")
    load.audit()


def test_an_approval_is_given_at_the_other_door_while_every_worker_is_down(load):
    cluster, (a, b) = load.cluster, load.doors
    load.start(a, "asker", "asker", mode="standard", approver="park")
    assert a.client.wait("asker")["status"] == "parked"
    workers = [worker for host in cluster.hosts.values() for worker in host.workers]
    for worker in workers:
        worker.kill()
        worker.wait()
    [approval] = b.client.approvals()["approvals"]
    b.client.decide(approval["approval_id"], "allow")
    assert (a.client.approvals()["approvals"], a.client.turn("asker")["status"]) == ([], "queued")
    assert "asker:0" not in (cluster.cwd / "effects").read_text()
    cluster.workers("x", "y", "z")
    while load.wait(a, "asker")["status"] == "parked":
        [later] = b.client.approvals()["approvals"]
        assert later["approval_id"] != approval["approval_id"]
        b.client.decide(later["approval_id"], "allow")
    load.until_more()
    assert load.audit()["asker"] == 0
