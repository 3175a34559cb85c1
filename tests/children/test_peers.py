import json

import anyio
import pytest

from tests.children.support import ask, children, fan_out, results, scripts, task, workspace
from tests.support.embedded import FunctionTool
from tests.support.scripts import bash, call, calls, write

AS_ANA = {"agent": "ana", "session_id": None}


async def test_a_peer_answers_in_its_standing_session_and_commands_see_the_chain(rig):
    workspace(rig.cwd, ana="# colleagues\r\nbo\t# tests\r\n", bo=None)
    replies = [ask("bo"), bash('echo "$AGENT2AGENT"; echo "$WACKYPUB_CALL_CHAIN"'), "From bo."]
    async with rig.open(*replies, {"expect": "From bo.", "text": "Done."}) as agent:
        result = await agent.run(**AS_ANA, env={"AGENT2AGENT": "{}"})
        [peer] = await children(agent, result.turn_id)
        [seen] = await results(agent, peer.turn.session_id)
        carried = json.loads(seen.text.split("\n")[0])
        assert await agent.service.ports.journal.traced(carried.pop("trace_id")) == [result.turn_id]
    assert (result.status, peer.turn.session_id.startswith("agent_bo_")) == ("completed", True)
    assert carried == {"caller_id": "ana", "call_chain": ["ana", "bo"]}
    assert seen.text.split("\n")[1] == "ana,bo"
    assert "From the agent ana" in (rig.cwd / "bo/session.jsonl").read_text()
    assert "You are bo." in json.dumps(rig.server.requests[1].body)


@pytest.mark.parametrize("listed", [None, "", "cy\n# bo\n", "bob\n"])
async def test_an_agent_that_is_not_listed_is_denied(rig, listed):
    workspace(rig.cwd, ana=listed, bo=None)
    async with rig.open(ask("bo"), "Done.") as agent:
        result = await agent.run(**AS_ANA)
        assert await children(agent, result.turn_id) == []
    assert [(denial.outcome, denial.by) for denial in result.denials] == [("denied", "allowed_agents")]


@pytest.mark.parametrize("name", ["AGENTD_ALLOWED_AGENTS", "WACKYPUB_ALLOWED_AGENTS"])
async def test_an_agent_cannot_list_one_itself(rig, name):
    workspace(rig.cwd, ana=None, bo=None)
    async with rig.open(calls(write(f"ana/{name}", "bo")), "Done.") as agent:
        assert [denial.by for denial in (await agent.run(**AS_ANA)).denials] == ["workspace"]


async def test_a_checkouts_agent_cannot_call_the_operators(rig, tmp_path):
    workspace(rig.cwd, ana="deployer\noperator/deployer")
    (tmp_path / "ops/deployer").mkdir(parents=True)
    (tmp_path / "ops/deployer/AGENTS.md").write_text("Deploy.")
    replies = [ask("deployer"), ask("operator/deployer"), "Done."]
    async with rig.open(*replies, config={"agent_folders": [str(tmp_path / "ops")]}) as agent:
        result = await agent.run(**AS_ANA)
        told = [one.text for one in await results(agent, result.session_id)]
    assert ["There is no agent" in text for text in told] == [True, True]


async def test_a_call_back_along_the_chain_is_denied(rig):
    workspace(rig.cwd, ana="bo", bo="ana\nbo")
    async with rig.open(ask("bo"), ask("ana"), ask("bo"), "No.", "Done.") as agent:
        result = await agent.run(**AS_ANA)
    assert [denial.reason.rpartition(": ")[2] for denial in result.denials] == [
        "ana > bo > ana",
        "ana > bo > bo",
    ]


async def test_of_two_agents_that_call_each_other_at_once_one_is_refused(rig, tmp_path):
    workspace(rig.cwd, ana="bo", bo="ana")
    arrived, both = [], anyio.Event()

    async def meet():
        arrived.append(1)
        if len(arrived) == 2:
            both.set()
        await both.wait()

    def script(other):
        return [calls(call("meet"), call("call_agent", agent=other, prompt="Help.")), "Done.", "Done."]

    config = scripts(tmp_path, main=script("bo"), bo=script("ana"))
    async with rig.open(config=config, tools=[FunctionTool("meet", meet)]) as agent:
        ana = await agent.start(**AS_ANA)
        bo = await agent.start(agent="bo", session_id=None, model=config["subagents"]["models"]["bo"])
        await both.wait()
        with anyio.fail_after(30):
            ended = [await agent.service.wait(turn_id) for turn_id in (ana, bo)]
        told = [(await results(agent, result.session_id))[1].text for result in ended]
    assert [result.status for result in ended] == ["completed", "completed"]
    assert sorted("would be a cycle" in text for text in told) == [False, True]


async def test_a_peer_has_neither_its_callers_variables_nor_its_own_sessions_approvals(rig):
    workspace(rig.cwd, ana="bo", bo=None)
    command = bash('echo "[$TOKEN]" > seen')
    async with rig.open(command, "Mine.", ask("bo"), command, "Yours.", "Done.") as agent:
        asking = {"mode": "standard", "approver": "park"}
        own = await agent.run(agent="bo", session_id=None, **asking)
        await agent.decide_all("allow", scope="session")
        await agent.service.wait(own.turn_id)
        called = await agent.run(**AS_ANA, **asking, env={"TOKEN": "ana's"})
        assert called.status == "parked"
        await agent.decide_all("allow")
        assert (await agent.service.wait(called.turn_id)).status == "completed"
    assert (rig.cwd / "seen").read_text() == "[]\n"


async def test_a_standalone_caller_sees_to_the_family_that_it_has_queued_behind(rig, tmp_path):
    workspace(rig.cwd, ana="bo", bo=None)
    config = scripts(
        tmp_path,
        main=[ask("bo"), "Done."],
        bo=[fan_out(task(write=True)), "Mine."],
        child=[calls(write("a")), "Made."],
    )
    as_bo = {"agent": "bo", "session_id": None, "model": config["subagents"]["models"]["bo"]}
    async with rig.open(config=config, as_daemon=False) as agent:
        await agent.run(**as_bo, mode="standard", approver="park")
        turn_id = await agent.start(**AS_ANA)
        await agent.service.until_idle()
        async with rig.open(config=config, as_daemon=False) as another:
            await another.decide_all("allow")
        with anyio.fail_after(10):
            assert (await agent.service.wait(turn_id)).status == "completed"
