"""Any front door serves every session."""

import base64
import json
import subprocess

import pytest

from tests.support.cluster import logged
from tests.support.scripts import bash, call, calls
from tests.support.waiting import until, written

pytestmark = pytest.mark.cluster

HELD = "echo $$ > held; until [ -e go ]; do sleep 0.05; done"


def test_a_turn_is_followed_steered_and_cancelled_at_another_door(cluster):
    a, b = cluster.door("a"), cluster.door("b")
    long = 'Zebra é€😀 "\\ ' * 3000
    cluster.server.add(
        {"text": long, "calls": [call("bash", command=f"echo said $TOKEN; {HELD}")], "hold": True},
        bash("sleep 600", expect="Also this."),
    )
    env = {"TOKEN": "granted-value"}
    a.client.start("Secret prompt.", a.cwd, session_id="s", turn_id="t", mode="auto", env=env)
    frames, said = b.client.follow("t"), {"text": "", "output": ""}
    cluster.host("x").work(wait=False)
    for frame in frames:
        if frame["type"] == "delta":
            said[frame["kind"]] += frame["text"]
            cluster.server.release()  # so this one came while the reply was unfinished
        if said["output"].endswith("\n"):
            break
    assert (said["text"], said["output"]) == (long, "said granted-value\n")

    b.client.steer("s", "Also this.")
    (a.cwd / "go").touch()
    next(frame for frame in frames if frame["type"] == "tool.started")
    b.client.cancel("t")
    assert (list(frames)[-1]["status"], a.client.wait("t")["status"]) == ("cancelled", "cancelled")
    assert not logged(a.log, "turn.started") + logged(b.log, "turn.started")
    until(lambda: not cluster.sql("SELECT * FROM grants"))

    def finished_history():
        asked = f"workflow show -w {cluster.name}/s --address {cluster.temporal.address} -o json"
        command = [cluster.temporal.program, *asked.split()]
        text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        return "EXECUTION_COMPLETED" in text and json.loads(text)

    assert set(payloads(until(finished_history))) - {"again", "later"} == {"s", "open", "rest"}


def payloads(value):
    """Every string that a history holds for the workflow."""
    if isinstance(value, dict) and "metadata" in value and "data" in value:
        held = json.loads(base64.b64decode(value["data"]))
        yield from (
            one for one in (held.values() if isinstance(held, dict) else [held]) if isinstance(one, str)
        )
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from payloads(inner)


def test_a_client_at_one_door_is_asked_and_the_other_does_not_take_it_for_gone(cluster):
    cluster.configure(policy={"prompt_grace": 0.3})
    a, b = cluster.door("a"), cluster.door("b")
    cluster.server.add(bash("touch one"), bash("touch two"), "Done.")
    a.client.start("Go.", a.cwd, session_id="s", turn_id="t", approver="prompt")
    frames = b.client.follow("t", attend=True)
    cluster.host("x").work(wait=False)
    asked = next(frame for frame in frames if frame["type"] == "approval.requested")
    # An expiry that both doors have had to see, by the same sweep that would deny the other.
    later = cluster.host("c")
    later.configure(policy={"approval_expiry": 1.5})
    (later.cwd / "script.json").write_text(json.dumps([bash("touch three"), "Done."]))
    later.agentd("run", "--model", "script/script.json", "--approver", "park", "--session", "other", "Go.")
    until(lambda: [one["session_id"] for one in a.client.approvals()["approvals"]] == ["s"])

    a.client.decide(asked["data"]["approval_id"], "allow")
    next(frame for frame in frames if frame["type"] == "approval.requested")
    frames.close()
    assert a.client.wait("t")["status"] == "blocked"
    assert [(a.cwd / name).exists() for name in ("one", "two")] == [True, False]


def test_a_turn_whose_signal_died_with_its_door_is_found(cluster):
    unreachable = cluster.host("a")
    unreachable.configure(cluster={"task_queue": f"{cluster.name}-unserved"})
    door = unreachable.serve()
    b = cluster.door("b")
    cluster.workers("x")
    cluster.server.add("Found.")
    unreachable.client.start("Go.", b.cwd, turn_id="t")
    door.kill()
    assert b.client.wait("t")["text"] == "Found."


def test_a_stopping_worker_hands_its_turn_on_at_a_safe_point(cluster):
    cluster.configure(daemon={"stop_grace": 60})
    a = cluster.door("a")
    cluster.workers("x", "y")
    cluster.server.add(bash(f"{HELD}; echo whole"), {"expect": "whole", "text": "Done."})
    a.client.start("Go.", a.cwd, session_id="s", turn_id="t", mode="auto")
    until(lambda: written(a.cwd / "held"))
    first = cluster.worker_of("t")
    first.terminate()
    until(lambda: logged(first.log, "suspending turns"))
    (a.cwd / "go").touch()
    assert (a.client.wait("t")["text"], first.wait(60)) == ("Done.", 0)
    assert cluster.worker_of("t") is not first


def test_a_session_keeps_to_its_worker_and_its_order_through_a_long_queue(cluster):
    a, b = cluster.door("a"), cluster.door("b")
    cluster.workers("x", "y")
    cluster.server.add(*({"expect": f"Number {n}.", "text": str(n)} for n in range(12)))
    for n in range(12):  # more than one run of a workflow takes
        (a, b)[n % 2].client.start(f"Number {n}.", a.cwd, session_id="s", turn_id=f"t{n}")
    assert [a.client.wait(f"t{n}")["text"] for n in range(12)] == [str(n) for n in range(12)]
    assert cluster.worker_of("t0") is cluster.worker_of("t1")
    assert b.agentd("sessions", "delete", "s").returncode == 0


def test_a_cancel_needs_no_worker_and_a_lone_daemon_cannot_join(cluster):
    a = cluster.door("a")
    a.client.start("Go.", a.cwd, turn_id="t")
    a.client.cancel("t")
    assert a.client.wait("t")["status"] == "cancelled"

    cluster.server.add(calls(call("list_files")), "Carried on.")
    a.client.start("Go.", a.cwd, turn_id="left")
    del cluster.config["cluster"]["temporal"]
    lone = cluster.host("lone")
    refused = lone.agentd("serve")
    assert (refused.returncode, "a cluster is serving" in refused.stderr) == (2, True)
    assert "a worker needs cluster.temporal" in lone.agentd("worker").stderr
    a.daemon.terminate()
    a.daemon.wait(60)
    lone.serve()
    assert lone.client.wait("left")["text"] == "Carried on."
