"""What one execution cannot learn of another, or of an agent, and how a large input reaches it."""

import json
import re

import pytest

from agentd.api import Settings
from agentd.http.turns.grants import turn_request
from agentd.http.turns.records import Entry
from agentd.http.wire import Grants, Start
from tests.http.support import MODEL
from tests.sandbox.support import working_sandbox
from tests.support.embedded import Rig
from tests.support.scripts import bash, call, calls, config_for


def results(daemon, name):
    return [event["payload"]["text"] for event in daemon.events(name, "tool.finished")]


def test_no_turn_sees_another_executions_directory(shared, daemon):
    shared.server.add(
        calls(call("bash", command='echo "$PEM" > creds'), call("read_file", path="creds")), "Ok."
    )
    daemon.run("keeper", grants={"tools": ["*"], "secrets": ["PEM"]})
    assert results(daemon, "keeper")[1].count("[secret]") == 2
    root = shared.folder / "state-executions"
    kept = root / daemon.events("keeper")[0]["payload"]["turn_id"] / "creds"
    assert "second-line" in kept.read_text()

    looks = calls(
        call("bash", command="echo mine > own; cat own"),
        call("bash", command=f"cat {root}/*/creds"),
        call("bash", command=f"cat {kept}"),
        call("read_file", path=str(kept)),
        call("grep", pattern="line", path=str(root)),
        call("grep", pattern="line-of", path=str(shared.folder)),
    )
    shared.server.add(looks, "Ok.", looks, "Ok.")
    daemon.run("neighbour", grants={"tools": ["*"]})
    shared.client.run("Look.", shared.cwd)
    for told in (request.tool_results for request in shared.server.requests[-3::2]):
        assert "mine" in told[0]
        assert "[secret]" not in str(told)
        assert "line-of-it" not in str(told)


def test_executions_of_one_agent_share_no_scratchpad(shared, daemon):
    shared.server.add(
        calls(call("create_scratchpad", text="private")), calls(call("list_scratchpads")), "Ok."
    )
    shared.server.add(calls(call("list_scratchpads")), "Ok.")
    for name in ("writer", "reader"):
        daemon.run(name, agentVersionRef="scribe", grants={"tools": ["*"]})
    assert ["create_scratchpad" in results(daemon, name)[-1] for name in ("writer", "reader")] == [
        True,
        False,
    ]
    assert not (shared.folder / "agents" / "scribe" / "scratchpad").exists()


@pytest.mark.parametrize(("agent", "memory"), [("scribe", []), ("scribe", ["*"]), ("clerk", [])])
def test_agents_files_need_the_memory_grant(shared, daemon, agent, memory):
    names = ("scribe/MEMORY.md", "clerk/MEMORY.md", "clerk/session.jsonl", "clerk/scratchpad/entry")
    paths = [f"{shared.folder}/agents/{name}" for name in names]
    reads = (call("read_file", path=path) for path in paths)
    shared.server.add(calls(call("bash", command=f"cat {paths[0]}"), *reads), "Ok.")
    daemon.client.run("Go.", agent=agent, capabilities={"tools": ["*"], "memory": memory})
    told = shared.server.requests[-1].tool_results
    assert ["4711" in text for text in told[:2]] == [bool(memory)] * 2
    assert "clerks-own" not in str(told)


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_a_script_sees_no_more_than_the_file_tools(model_server, shared_folder, monkeypatch, kind):
    await working_sandbox(kind)
    (top := shared_folder / kind).mkdir()
    (top / "config.toml").touch()
    monkeypatch.setenv("AGENTD_CONFIG", str(top / "config.toml"))
    own, files = "state-executions/one", ("AGENTS.md", "MEMORY.md", "session.jsonl", "scratchpad/entry")
    names = (f"{own}/a", "state-executions/two/a", *(f"agents/clerk/{name}" for name in files))
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"<{name}>")
    (top / own / "script").write_text(f"echo made > b; cat b {' '.join(str(top / name) for name in names)}")
    config = {"sandbox": {"kind": kind}, "policy": {"allow": ["bash(sh script)"]}}
    request = {"cwd": str(top / own), "mode": "standard", "capabilities": {"tools": ["bash"]}}
    await Rig(model_server, top).run(bash("sh script"), "Ok.", config=config, request=request)
    [told] = model_server.requests[-1].tool_results
    assert told.startswith("made")
    assert re.findall("<(.*?)>", told) == [f"{own}/a", "agents/clerk/AGENTS.md"]


def test_a_checkpoint_has_no_memory_and_no_reminder(shared, daemon):
    shared.server.add(calls(call("memory", action="read", query="4711")), "Ok.")
    daemon.run("remembers", agentVersionRef="scribe", grants={"memory": ["*"]})
    assert "door code" in results(daemon, "remembers")[0]
    assert b"state-executions" in shared.server.requests[-1].raw
    checkpoint = daemon.client.checkpoint("remembers")
    carried = json.dumps(checkpoint["state"])
    assert [text for text in ("door code", '"4711"', "system-reminder", "/var/tmp") if text in carried] == []
    assert daemon.restore("remembers-not", checkpoint).status == 200


def test_a_large_input_is_whole_or_a_file_or_refused(shared, daemon):
    rows, small = [f"row-{number:05}" for number in range(4000)], {"models": ["chat/small"]}
    shared.server.add("Ok.", bash("grep -c row- input.json"), "Ok.")
    assert daemon.run("whole", input=rows[:2000], grants=small)["status"] == "SUCCEEDED"
    assert shared.server.requests[-1].raw.count(b"row-") == 2000

    daemon.run("filed", input=rows, grants={**small, "tools": ["bash"]})
    assert b"input.json" in shared.server.requests[-2].raw
    assert results(daemon, "filed") == ["4000"]

    for name, given, tools in [("toolless", rows, []), ("one-line", "".join(rows), ["read_file"])]:
        assert daemon.run(name, input=given, grants={**small, "tools": tools})["status"] == "FAILED"
        assert "input is too large" in daemon.events(name)[0]["payload"]["reason"]


async def test_what_a_start_is_granted(rig, monkeypatch):
    monkeypatch.setenv("AGENTD_HTTP_TOKEN", "as a credential would stay")
    monkeypatch.setenv("LISTED", "listed")
    secrets = ("AGENTD_HTTP_TOKEN", "LISTED")
    config = {"http": {"secrets": secrets}, "vision": {"model": "chat/eyes/low"}}
    settings, entry = Settings(**config_for(rig.server, **config)), Entry("a", "", "a", 0, 1, str(rig.cwd))
    async with rig.open() as agent:
        for spawns, seers in [(False, ()), (True, ("chat/eyes",))]:
            grants = Grants((), (*seers, MODEL), (), secrets, child_agents=("clerk",), spawn_tasks=spawns)
            start = Start("a", "default", "Go.", None, grants)
            request = await turn_request(start, entry, (), settings, agent.service.ports)
            assert request.env == {"LISTED": "listed"}
            assert request.capabilities.child_agents == (("clerk",) if spawns else ())
            assert request.capabilities.models == (MODEL, *seers)
