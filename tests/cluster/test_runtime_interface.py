"""The Runtime Interface at two front doors, with the turns on workers."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.http.support import CHECKPOINT, MODEL, configure, reload, serve
from tests.support.cluster import logged
from tests.support.scripts import bash, call, calls
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.cluster

HOLD = {"text": "Hm", "hold": True}


def at_once(*starts):
    with ThreadPoolExecutor(len(starts)) as threads:
        return sorted(threads.map(lambda start: start[0].start(start[1]).status, starts))


def metrics(wire):
    with wire.open("GET", "/metrics") as response:
        return response.read().decode()


def test_either_door_serves_an_execution_and_outlives_the_other(cluster):
    root, server = cluster.cwd / "executions", cluster.server
    http = {"workspace_root": str(root), "max_concurrent": 2, "max_retained": 6, "secrets": ["LISTED"]}
    policy = {"mode": "auto", "ask": ["bash(touch *)"], "approver": "park"}
    cluster.configure(http=http, policy=policy, fallback_models=["chat/spare"])
    site_a, site_b = cluster.host("a"), cluster.host("b")
    configure(site_a), configure(site_b)
    worker = cluster.host("x").work(wait=False)
    with ThreadPoolExecutor() as threads:
        a, b = threads.map(lambda site: serve(site, LISTED="listed-value"), (site_a, site_b))

    # One id starts one turn, and the limit counts both doors' executions.
    server.add({**HOLD, "repeat": 2})
    assert at_once(*[(a, "raced"), (b, "raced")] * 2) == [200, 200, 200, 202]
    assert at_once((a, "0"), (b, "1"), (a, "2"), (b, "3")) == [202, 429, 429, 429]
    assert b.start("raced", goal="Another.").status == 409
    until(lambda: len(server.requests) == 2)
    assert [wire.client.health()["activeExecutions"] for wire in (a, b)] == [2, 2]
    [second] = [name for name in "0123" if a.get(f"/executions/{name}/result").status == 202]
    for stopper, reader, name in [(a, b, "raced"), (b, a, second)]:
        stopper.client.stop(name)
        assert reader.finish(name)["errorCode"] == "EXECUTION_CANCELLED"
    until(lambda: len(list(root.iterdir())) == 2)

    # The worker has no secret of its own, and keeps to the grants.
    other = str(next(root.iterdir()))
    looks = call("bash", command="echo $LISTED"), call("list_files", path=other), call("grep", pattern="x")
    server.add(calls(*looks), {"error": {"status": 404}})
    assert a.restore("granted", CHECKPOINT).status == 200
    grants = {"tools": ["bash", "list_files"], "secrets": ["LISTED"], "models": [MODEL]}
    assert b.run("granted", grants=grants)["errorCode"] == "ADAPTER_FAILED"  # with no fallback
    results = [event["payload"] for event in a.events("granted", "tool.finished")]
    assert {one["tool"] for one in results if one["is_error"]} == {"list_files", "grep"}
    assert "[secret]" in str(results)
    assert len(server.requests) == 4
    assert "vector/v1" in json.dumps(server.requests[-1].body)
    until(lambda: cluster.sql("SELECT count(*) FROM grants") == [(0,)])
    stored = cluster.sql("SELECT data FROM events UNION SELECT encode(data, 'escape') FROM shelf")
    assert "listed-value" not in str(stored)
    refused = a.run("refused", grants={"models": ["other/model"]}), a.events("refused")

    # A is killed, with one execution that B finishes and one that B times out.
    server.add(bash("touch moved"), "Done.")
    a.start("moved", grants={"tools": ["bash"]})
    [asked] = until(lambda: a.events("moved", "approval.requested"))
    configure(site_a, {"timeout": 2, "workspace_root": str(site_a.own_cwd)})  # where there is no worker
    assert reload(site_a)
    a.start("late")
    stream = a.client.follow("moved")
    seen = [next(stream), next(stream)]
    site_a.daemon.kill()
    site_b.daemon.send_signal(signal.SIGTERM)
    assert site_b.daemon.wait(PATIENCE) == 0
    b = serve(site_b)
    assert b.start("moved", grants={"tools": ["bash"]}).body["status"] == "RUNNING"
    assert b.finish("late")["errorCode"] == "EXECUTION_TIMEOUT"
    assert "touch moved" in json.dumps(b.client.checkpoint("moved"))
    stream = b.client.follow("moved", after=seen[-1]["sequence"])
    seen.append(next(stream))
    site_b.client.decide(asked["payload"]["approval_id"], "allow")
    *events, result = *seen, *stream
    assert (result["output"]["text"], events) == ("Done.", b.events("moved"))
    assert (b.finish("refused"), b.events("refused")) == refused

    # B evicts what A began, directory and all.
    earliest = root / b.events("raced")[0]["payload"]["turn_id"]
    b.run("seventh", grants={"models": ["other/model"]})
    assert b.get("/executions/raced/result").status == 404
    until(lambda: not earliest.exists())
    assert len(logged(worker.log, "turn.started")) == 4
    assert "agentd_sessions 4.0" in metrics(b)
    assert "agentd_steps_total 0.0" in metrics(b)


def test_a_directory_beside_the_home_pins_its_execution_to_that_host(cluster):
    cluster.configure(policy={"mode": "auto"})
    site_a, site_b, server = cluster.host("a"), cluster.host("b"), cluster.server
    configure(site_a, {"timeout": 30}), configure(site_b, {"max_concurrent": 1, "max_retained": 1})
    site_a.work(wait=False), site_b.work(wait=False)
    with ThreadPoolExecutor() as threads:
        a, b = threads.map(serve, (site_a, site_b))
    assert "only a worker on this host" in site_a.log.read_text()

    server.add(bash("echo made > file"), {"text": "Done.", "hold": True})
    a.start("pinned", grants={"tools": ["bash"]})
    until(lambda: len(server.requests) == 2)
    site_a.daemon.send_signal(signal.SIGTERM)
    assert site_a.daemon.wait(PATIENCE) == 0
    server.release()
    assert b.finish("pinned")["status"] == "SUCCEEDED"
    name = b.events("pinned")[0]["payload"]["turn_id"]
    directory = site_a.folder / "state-executions" / name
    assert cluster.worker_of(name) in site_a.workers

    # A worker that would not hide one execution from another runs none.
    configure(site_b, {"max_concurrent": 1, "max_retained": 1, "workspace_root": str(cluster.cwd / "all")})
    assert reload(site_b)
    assert b.run("exposed")["status"] == "FAILED"
    assert "set http.workspace_root" in json.dumps(b.events("exposed")[-1])

    assert b.get("/executions/pinned/result").status == 404
    assert (directory / "file").exists()
    serve(site_a)
    until(lambda: not directory.exists())
