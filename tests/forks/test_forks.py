import re

import pytest

from agentd.api import TurnRequest
from agentd.service.forks import fork
from agentd.service.histories import with_fork_defaults
from ports.errors import Conflict, NotFound, UsageError
from tests.support.scripts import APIS, MODELS, bash, call, calls, write


async def seq_of(agent, kind, session_id="s"):
    return [event.type for event in await agent.events(session_id)].index(kind) + 1


async def test_a_fork_at_any_event_goes_on_with_any_api_and_changes_nothing(rig):
    batch = calls(call("bash", command="echo ran >> log"), write("a"), reasoning="Hm.")
    async with rig.open(batch, "First.", "A summary.", "Second.") as agent:
        await agent.run("One.", model=MODELS["anthropic"])
        await agent.run("", task="compact")
        await agent.run("Two.")
        original, service = await agent.events(), agent.service
        for at in range(len(original) + 1):
            asked = len(rig.server.requests)
            forked = await fork(service, "s", at)
            assert len(rig.server.requests) == asked
            rig.server.add("Forked.")
            result = await agent.run("Next.", session_id=forked.session_id, model=MODELS[APIS[at % 4]])
            assert result.status == "completed"
            sent, kinds = str(rig.server.requests[-1].body), [event.type for event in original[:at]]
            assert ("A summary." in sent) == ("history.compacted" in kinds)
            assert ("Two." in sent) == (kinds.count("prompt.delivered") == 2)
            assert "Fork of" not in sent
        assert await agent.events() == original
    assert (rig.cwd / "log").read_text() == "ran\n"


async def test_in_mid_batch_the_finished_results_stay(rig):
    async with rig.open(calls(write("a"), write("b")), "Done.") as agent:
        await agent.run()
        forked = await fork(agent.service, "s", await seq_of(agent, "tool.finished"))
        done, open_ = (await agent.service.history(forked.session_id))[-1].results
    assert (done.is_error, open_.is_error) == (False, True)


async def test_no_approval_comes_along_even_from_a_parked_turn_that_holds_the_workspace(rig):
    config, asked = {"limits": {"exclusive_workspaces": True}}, {"mode": "standard", "approver": "park"}
    async with rig.open(calls(write("a")), calls(write("b")), calls(write("a")), config=config) as agent:
        turn = await agent.start(**asked)
        await agent.service.wait(turn)
        await agent.decide_all("allow", scope="session")
        await rig.requests(2)
        await agent.service.wait(turn)
        await fork(agent.service, "s", new_session="f")
        assert await agent.service.approvals("f") == []
        await agent.service.cancel(turn)
        assert (await agent.run(session_id="f", **asked)).status == "parked"


async def test_a_fork_keeps_a_model_that_was_chosen(rig):
    async def default_of(forked):
        request = TurnRequest("Go.", str(rig.cwd), session_id=forked.session_id)
        return (await with_fork_defaults(request, agent.service.ports.journal)).model

    async with rig.open("One.", "Two.") as agent:
        await agent.run()
        first_end, service = await seq_of(agent, "turn.ended"), agent.service
        await agent.run(model=MODELS["gemini"])
        assert await default_of(await fork(service, "s", first_end)) is None
        assert await default_of(await fork(service, "s")) == MODELS["gemini"]
        other = await fork(service, "s", model=f"{MODELS['anthropic']}/high")
        assert await default_of(other) == f"{MODELS['anthropic']}/high"
        assert await default_of(await fork(service, other.session_id)) == other.model


async def test_a_standing_sessions_fork_leaves_the_agents_file_alone(rig):
    async with rig.open("One.", "Two.") as agent:
        await agent.service.agents.create("ana", str(rig.cwd))
        standing = (await agent.run(agent="ana", session_id=None)).session_id
        mirrored = (file := next(rig.cwd.rglob("session.jsonl"))).read_text()
        forked = await fork(agent.service, standing)
        assert (await agent.run(session_id=forked.session_id, agent=forked.agent)).text == "Two."
    assert (forked.agent, file.read_text()) == ("ana", mirrored)


async def test_a_handle_in_the_history_opens_after_the_original_is_deleted(rig):
    async with rig.open(bash("seq 300000"), "Done.") as agent:
        await agent.run()
        await fork(agent.service, "s", new_session="f")
        await agent.service.until_idle()
        await agent.service.housekeeping.delete("s")
        [entry] = re.findall(r'DATA id="(\w+)"', str(await agent.service.history("f")))
        reading = call("get_scratchpad", id=entry, skip_lines=250_000, num_lines=1)
        rig.server.add(calls(reading), {"expect": "250001", "text": "Read."})
        assert (await agent.run(session_id="f")).text == "Read."


async def test_a_refused_fork_makes_no_session(rig):
    async with rig.open("Done.") as agent:
        await agent.run()
        for error, message, arguments in [
            (NotFound, "nope", {"session_id": "nope"}),
            (UsageError, "no event 999", {"at": 999}),
            (Conflict, "exists", {"new_session": "s"}),
            (UsageError, "unknown provider", {"model": "nobody/x"}),
        ]:
            with pytest.raises(error, match=message):
                await fork(agent.service, **{"session_id": "s", **arguments})
        assert len(await agent.service.sessions(None, 10)) == 1


def test_the_commands_fork_and_usage(site):
    site.server.add("First.", {"expect": "Again.", "text": "Other."}, "Resumed.")
    site.serve()
    site.agentd("run", "--session", "s", "One.")
    delivered = next(
        e["seq"] for e in site.agentd("show", "s", "--output", "jsonl").frames if "deliv" in e["type"]
    )

    assert site.agentd("fork", "s", "--session", "idle").stdout == "idle\n"
    assert site.agentd("fork", "s", "--mode", "auto").returncode == 2
    other = site.agentd("fork", "s", "--model", "chat/zephyr", "Again.")
    assert other.stdout == "Other.\n", other.stderr
    assert site.agentd("fork", "s", "--at", str(delivered), "--resume").stdout == "Resumed.\n"
    assert "First." not in str(site.server.requests[-1].body)

    usage = site.agentd("usage", "--by", "model")
    rows = [line.split()[:2] for line in usage.stdout.splitlines()]
    assert rows == [["MODEL", "CALLS"], [MODELS["openai-chat"], "2"], ["chat/zephyr", "1"], ["total", "3"]]
    assert "leaves out 3 of 3" in usage.stderr
