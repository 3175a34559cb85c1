"""Workspaces do not move."""

import json

import pytest

from tests.support.cluster import logged
from tests.support.scripts import bash
from tests.support.waiting import until, written

pytestmark = pytest.mark.cluster


def test_a_turn_in_a_hosts_own_directory_waits_for_that_host(cluster):
    a, b = cluster.door("a"), cluster.door("b")
    [other] = cluster.workers("b")
    cluster.server.add("Shared.", "First.", "Second.")
    a.client.start("Go.", a.own_cwd, session_id="s", turn_id="first")
    assert a.client.run("Go.", cwd=a.cwd)["text"] == "Shared."
    assert a.client.turn("first")["status"] == "queued"

    gone = a.own_cwd.rename(a.own_cwd.with_name("unseen"))  # as it is from the other host
    run = ("run", "Go.", "--cwd", str(a.own_cwd))
    sent = b.agentd(*run, "--detach", "--session", "s", "--turn-id", "second")
    assert sent.returncode == 0, sent.stderr
    assert b.agentd(*run).returncode == 2
    assert "on host a" in b.agentd(*run, "--session", "s", "--agent", "x").stderr
    gone.rename(a.own_cwd)

    [own] = cluster.workers("a")
    assert [b.client.wait(turn_id)["text"] for turn_id in ("first", "second")] == ["First.", "Second."]
    assert [len(logged(worker.log, "turn.started")) for worker in (own, other)] == [2, 1]


def test_a_worker_that_lacks_a_shared_directory_says_so(cluster):
    a = cluster.door("a")
    (cwd := a.cwd / "unmounted").mkdir()
    a.client.start("Go.", cwd, turn_id="t")
    cwd.rmdir()
    cluster.workers("x")
    result = a.client.wait("t")
    assert (result["status"], result["error"]["kind"]) == ("failed", "setup")
    assert f"host x has no directory {cwd}" in result["error"]["message"]
    assert cluster.server.requests == []


def test_turns_that_queue_for_a_workspace_hold_no_slot(cluster):
    cluster.configure(limits={"exclusive_workspaces": True, "max_concurrent_turns": 1})
    a = cluster.door("a")
    cluster.workers("x")
    script = [bash("mkdir busy && sleep 0.1 && rmdir busy && echo alone >> log"), "Done."]
    (a.cwd / "script.json").write_text(json.dumps(script))
    options = {"model": "script/script.json", "approver": "park"}
    a.client.start("Go.", a.cwd, turn_id="holder", **options)
    assert a.client.wait("holder")["status"] == "parked"
    for n in range(3):
        a.client.start("Go.", a.cwd, turn_id=f"t{n}", mode="auto", **options)
    cluster.server.add("Read.")
    assert a.client.run("Go.", cwd=a.cwd, mode="readonly")["text"] == "Read."
    assert not (a.cwd / "log").exists()
    a.client.decide(a.client.approvals()["approvals"][0]["approval_id"], "allow")
    assert {a.client.wait(turn_id)["status"] for turn_id in ("holder", "t0", "t1", "t2")} == {"completed"}
    assert until(lambda: written(a.cwd / "log")).split() == ["alone"] * 4


def test_a_command_on_another_host_does_not_resume_a_turn_whose_cluster_is_down(cluster):
    a, b = cluster.door("a"), cluster.host("b")
    a.client.start("Go.", a.own_cwd, turn_id="t")
    a.daemon.terminate()
    a.daemon.wait()
    cluster.server.add("Done.")
    refused = b.agentd("wait", "--standalone", "t")
    assert "cannot be resumed here: its files are on host a" in refused.stderr
    assert a.agentd("wait", "--standalone", "t").stdout == "Done.\n"
