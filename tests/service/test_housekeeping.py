import dataclasses

import anyio
import pytest

from agentd.api import Conflict, NotFound, Settings, UsageError
from tests.support.embedded import Clock, FunctionTool, Gate, Proxy, with_leases
from tests.support.scripts import KEY, call, calls, config_for, write
from tests.support.waiting import eventually


async def test_a_session_made_under_a_deleted_id_remembers_nothing(rig):
    async with rig.open(*["Done."] * 4) as daemon, rig.open(as_daemon=False) as other:
        await daemon.run("The secret.")
        await daemon.service.until_idle()
        await other.service.housekeeping.delete("s")
        with pytest.raises(NotFound):
            await daemon.events()
        await other.run("One.")
        await other.run("Two.")
        await daemon.run("Three.")
    assert "The secret." not in str(rig.server.requests[-1].body)


async def test_a_session_with_an_unfinished_turn_is_not_deleted(rig):
    async with rig.open(calls(write("a"))) as agent:
        await agent.run(mode="standard", approver="park")
        with pytest.raises(Conflict):
            await agent.service.housekeeping.delete("s")


async def test_a_session_can_be_deleted_as_soon_as_its_result_is_known(rig):
    releasing, asked = Gate(), anyio.Event()

    async def release(lease):
        await releasing.pass_through()
        return await lease.release()

    def rewire(ports):
        async def open_turns(session_id):
            turns = await ports.journal.open_turns(session_id)
            if asked.is_set():
                releasing.open()
            return turns

        journal = Proxy(ports.journal, open_turns=open_turns)
        return with_leases(dataclasses.replace(ports, journal=journal), release=release)

    async with rig.open("Done.", rewire=rewire) as agent:
        turn = await agent.start()
        await releasing.reached.wait()
        assert (await agent.service.turn(turn)).has_ended
        asked.set()
        await agent.service.housekeeping.delete("s")
        with pytest.raises(NotFound):
            await agent.events()


async def test_retention_deletes_only_what_is_old_and_finished(rig):
    clock = Clock()
    async with rig.open("Done.", calls(write("a")), "Done.", clock=clock) as agent:
        await agent.run(session_id="old")
        await agent.run(session_id="parked", mode="standard", approver="park")
        clock.ahead = 8 * 86400
        await agent.run(session_id="new")
    async with rig.open(clock=clock, config={"journal": {"retention_days": 7}}) as agent:

        async def left():
            names = {session.session_id for session in await agent.service.sessions(None, 10)}
            return "old" not in names and names

        assert await eventually(left) == {"parked", "new"}


async def test_a_reload_restricts_a_running_turn_and_does_not_loosen_it(rig):
    gate = Gate()
    script = [calls(call("slow"), write("a")), calls(write("b")), "Done."]
    before, after = ({"policy": {"deny": [f"write_file({name})"]}} for name in "ba")
    async with rig.open(*script, config=before, tools=[FunctionTool("slow", gate.pass_through)]) as agent:
        turn = await agent.start()
        await gate.reached.wait()
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server, **after)))
        gate.open()
        assert len((await agent.service.wait(turn)).denials) == 2
        rig.server.add(calls(write("b")), "Done.")
        assert (await agent.run()).denials == ()


async def test_a_reload_does_not_cut_a_stream(rig):
    async with rig.open({"text": "a b c", "hold": True}) as agent:
        turn = await agent.start()
        await rig.requests(1)
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server)))
        rig.server.add("Other.")
        await agent.run(session_id="other")
        rig.server.release()
        assert (await agent.service.wait(turn)).text == "a b c"
        assert "model.failed" not in [event.type for event in await agent.events()]


async def test_a_reload_that_narrows_the_clients_holds_for_accepted_turns(rig):
    async with rig.open(calls(write("a"))) as agent:
        parked = await agent.run(mode="standard", approver="park")
        narrowed = config_for(rig.server, clients={"modes": ["readonly"]}, policy={"mode": "readonly"})
        await agent.service.housekeeping.reload(Settings(**narrowed))
        await agent.decide_all("allow")
        result = await agent.service.wait(parked.turn_id)
    assert ("clients.modes" in result.error.message, (rig.cwd / "a").exists()) == (True, False)


async def test_a_start_without_the_key_keeps_the_backlog_until_a_reload_brings_it(rig, monkeypatch):
    async with rig.open({"text": "a b", "hold": True}, "Done.") as agent:
        turn = await agent.start()
        await rig.requests(1)
    monkeypatch.delenv("TEST_KEY")
    async with rig.open() as agent:
        await agent.service.resume_unfinished()
        with pytest.raises(UsageError, match="TEST_KEY"):
            await agent.service.wait(turn)
        monkeypatch.setenv("TEST_KEY", KEY)
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server)))
        assert (await agent.until_stored("turn.ended")).result.status == "completed"
