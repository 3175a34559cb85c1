"""Things are said once, early, and only if they are so."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import Queue

import pytest

from agentd.api import TurnRequest
from agentd.cli.approvals import completed_id
from agentd.cli.exits import Exit
from agentd.cli.link import Link
from agentd.client import Disconnected, _channel
from agentd.service.forks import fork
from ports.errors import UsageError
from tests.support.scripts import MODELS, calls, write
from tests.support.waiting import PATIENCE

IDS = ["approval_3f2a9c01aaaaaaaaaaaa", "approval_3f2a9c01bbbbbbbbbbbb", "approval_77777777cccccccccccc"]


@pytest.mark.parametrize("level", [None, "warning"])
def test_a_standalone_run_tells_of_a_failed_server_once_unless_the_log_is_asked_for(site, level):
    broken = {"command": "/bin/sh", "args": ["-c", "echo no such database >&2; exit 1"]}
    site.configure(mcp={"servers": {"db": broken}, "wait": 60}, log={"level": level} if level else {})
    site.server.add("Hello.")
    said = site.agentd("run", "Hi.").stderr
    assert said.count("db is left out") == 1
    assert (said.count("no such database") > 1) == bool(level)


def test_a_request_that_nobody_reads_is_mentioned_and_still_answered(monkeypatch):
    monkeypatch.setattr(_channel, "_USUAL_START", 0)
    ours, theirs = socket.socketpair()
    with closing(Link(ours)) as link, ThreadPoolExecutor() as pool, theirs:
        link.say = (said := Queue()).put
        answer = pool.submit(link.call, "session/list")
        assert re.search("waiting for a daemon .* `journalctl --user -u agentd`", said.get(timeout=PATIENCE))
        theirs.sendall(b'{"id": 1, "result": {"sessions": []}}\n')
        assert answer.result() == {"sessions": []}


@pytest.mark.parametrize("quiet", [False, True])
def test_any_command_says_once_that_it_is_trying_again(monkeypatch, tmp_path, capsys, quiet):
    monkeypatch.setenv("AGENTD_SOCKET", str(tmp_path / "gone.sock"))
    ours, theirs = socket.socketpair()
    theirs.close()
    with pytest.raises(Disconnected):
        Link(ours, 0.1, quiet=quiet).call("session/list")
    assert capsys.readouterr().err.count("trying again") == (not quiet)


@pytest.mark.parametrize("key", ["model", "fallback_models"])
async def test_a_script_in_the_workspace_is_judged_only_in_a_workspace(rig, key):
    def config(name):
        return {key: name if key == "model" else [name]}

    (rig.cwd / "replies.json").write_text('["Hello."]')
    async with rig.open("Hello.", config=config("script/replies.json")) as agent:
        await agent.service.check_defaults()
        assert (await agent.run()).text == "Hello."
    async with rig.open(config=config(f"script/{rig.cwd}/gone.json")) as agent:
        with pytest.raises(UsageError, match=r"gone\.json"):
            await agent.service.check_defaults()


async def test_a_fork_keeps_its_place_in_a_script_after_a_compaction(rig):
    (rig.cwd / "a.json").write_text(json.dumps(["One.", "Two.", "A summary.", "Three.", "Four."]))
    (rig.cwd / "b.json").write_text(json.dumps(["Another."]))
    async with rig.open(config={"model": "script/a.json"}) as agent:
        await agent.run()
        await agent.run()
        assert (await agent.run("", task="compact")).text == "A summary."
        await fork(agent.service, "s", new_session="f")
        assert (await agent.run(session_id="f")).text == "Three."
        await fork(agent.service, "f", new_session="g", model="script/a.json")
        assert (await agent.run(session_id="g")).text == "Four."
        await fork(agent.service, "s", new_session="other", model="script/b.json")
        assert (await agent.run(session_id="other")).text == "Another."


async def test_a_broken_agent_or_model_is_offered_no_choices(rig):
    (rig.cwd / "AGENTD_ROOT").touch()
    (folder := rig.cwd / "poet").mkdir()
    (folder / "AGENTS.md").write_text("Speak in verse.")
    async with rig.open() as agent:

        def choices(model=None):
            return agent.service.choices(TurnRequest("", str(rig.cwd), agent="poet", model=model))

        assert (await choices()).modes
        with pytest.raises(UsageError, match="unknown provider"):
            await choices("nobody/x")
        (folder / "runtime.json").write_text("{}")
        with pytest.raises(UsageError, match=r"runtime\.json"):
            await choices()
        assert (await choices(MODELS["gemini"])).modes
        (folder / "runtime.json").write_text("{")
        with pytest.raises(UsageError, match="not valid JSON"):
            await choices(MODELS["gemini"])


@pytest.mark.parametrize("typed", ["77777777", "approval_77777777", "77777777cccccccccccc"])
def test_the_start_of_an_approvals_id_is_enough(typed):
    assert completed_id(typed, lambda: IDS) == IDS[2]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("3f2a9c01", f"{IDS[0]}, {IDS[1]}"),
        ("7777777", "at least 8"),
        ("approval_", "at least 8"),
        ("", "at least 8"),
        ("cccccccc", "no waiting approval"),
    ],
)
def test_a_doubtful_id_decides_nothing(typed, said):
    with pytest.raises(Exit, match=said):
        completed_id(typed, lambda: IDS)


def test_only_the_command_takes_a_short_id(site):
    site.server.add(calls(write("a")), "Done.")
    site.serve()
    turn = site.client.run("Go.", site.cwd, approver="park")["turn_id"]
    whole = site.client.approvals()["approvals"][0]["approval_id"]
    refused = site.connect().call("approval/decide", approval_id=whole[:17], decision="allow")
    assert refused["error"]["data"]["kind"] == "not_found"
    assert site.agentd("approve", whole[9:17], "--output", "json").result["approval_id"] == whole
    assert site.client.wait(turn)["text"] == "Done."
    assert site.agentd("approve", whole).returncode == 0  # it no longer waits, and this repeats the decision
