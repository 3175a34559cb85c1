from collections import Counter

import pytest

from tests.children.support import STEP_COST, ask, fan_out, scripts, task, workspace
from tests.support.scripts import MODELS, bash, calls, write
from tests.support.waiting import until

USAGE = {"usage": {"input_tokens": 1000}}


def test_a_coordinator_with_twenty_children_and_a_peer_survives_a_kill_in_two_slots(site, tmp_path):
    workspace(site.cwd, ana="bo", bo=None)
    child = [bash("echo ran >> effects"), {"text": "Seen.", "delay": 0.05}]
    site.configure(
        subagents=scripts(tmp_path, main=[], child=child)["subagents"],
        limits={"max_concurrent_turns": 2},
        models={MODELS["openai-chat"]: {"input_price": 10.0, "output_price": 10.0}},
    )
    site.server.add(
        fan_out(*[task(write=True)] * 20) | USAGE,
        ask("bo") | USAGE | {"expect": "## task 20: completed"},
        {"text": "From bo.", **USAGE},
        {"expect": "From bo.", "text": "Done.", **USAGE},
    )
    daemon, effects = site.serve(), site.cwd / "effects"
    site.client.start("Coordinate.", site.cwd, turn_id="t", agent="ana", mode="auto")
    until(lambda: effects.exists() and effects.read_text().count("ran") >= 8)
    daemon.kill()
    daemon.wait()
    assert effects.read_text().count("ran") < 20
    site.serve()

    result = site.client.wait("t")
    assert (result["status"], result["text"]) == ("completed", "Done.")
    events = site.client.events(result["session_id"])["events"]
    assert Counter(e["type"] for e in events if e["type"].startswith("child.")) == {
        "child.started": 21,
        "child.ended": 21,
    }
    outputs = [
        event["data"]["result"]["text"]
        for started in events
        if started["type"] == "child.started"
        for event in site.client.events(started["data"]["child_session"])["events"]
        if event["type"] == "tool.finished"
    ]
    in_doubt = sum("outcome unknown" in text for text in outputs)
    assert len(outputs) == 20
    assert in_doubt <= 2
    assert 20 - in_doubt <= effects.read_text().count("ran") <= 20

    tree = site.agentd("trace", "t", "--output", "json").result["nodes"]
    assert [node["status"] for node in tree] == ["completed"] * 22
    assert sum(node["usage"]["cost_usd"] for node in tree) == pytest.approx(44 * STEP_COST)
    assert tree[0]["total"] == result["usage"]
    assert result["usage"]["cost_usd"] == pytest.approx(44 * STEP_COST)


def test_without_a_daemon_a_childs_approval_parks_the_run_and_wait_finishes_it(site, tmp_path):
    main = [fan_out(task(write=True), task("reader")), "Done."]
    site.configure(**scripts(tmp_path, main=main, child=[calls(write("a")), "Made."], reader=["Seen."]))
    parked = site.agentd("run", "--turn-id", "t", "--approver", "park", "Go.")
    [approval] = site.agentd("approvals", "--output", "json").result["approvals"]
    assert parked.returncode == 5
    assert f"agentd approve {approval['approval_id']}" in parked.stderr
    assert site.agentd("approve", approval["approval_id"]).returncode == 0
    finished = site.agentd("wait", "t")
    assert (finished.returncode, finished.stdout, (site.cwd / "a").exists()) == (0, "Done.\n", True)
