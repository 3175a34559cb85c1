"""What happens to a family while its members are at different points."""

import io

import anyio
import pytest

from agentd.container.archive import export_sessions, import_sessions
from agentd.http.turns.execution import TurnExecution
from agentd.http.turns.records import Entry
from tests.children.support import children, fan_out, scripts, task, until_status
from tests.journal.support import chosen_address
from tests.support.embedded import Clock, FunctionTool, Gate
from tests.support.scripts import call, calls, merged, write

HOLD = calls(call("hold"))


def holding(**gates):
    return [FunctionTool(name, gate.pass_through, read_only=True) for name, gate in gates.items()]


async def test_time_that_a_parent_and_its_child_work_at_once_counts_once(rig, tmp_path):
    clock, hold, own = Clock(), Gate(), Gate()
    main = [fan_out(task(), background=True), calls(call("own")), "Done."]
    config = scripts(tmp_path, main=main, child=[HOLD, "Seen."])
    async with rig.open(config=config, tools=holding(hold=hold, own=own), clock=clock) as agent:
        await agent.start()
        await hold.reached.wait()
        await own.reached.wait()
        clock.ahead = 1000
        hold.open()
        await agent.until_stored("child.ended")
        own.open()
        assert (await agent.until_stored("turn.ended")).seconds // 1000 == 1


async def test_a_call_whose_child_ends_early_does_not_wait_for_the_background(rig, tmp_path):
    quick, own = Gate(), Gate()
    main = [fan_out(task(), background=True), calls(call("agent", tasks=[task("fast")]), call("own")), "Hm."]
    config = scripts(tmp_path, main=main, child=[HOLD], fast=[calls(call("quick")), "Seen."])
    async with rig.open(config=config, tools=holding(hold=Gate(), quick=quick, own=own)) as agent:
        await agent.start()
        await quick.reached.wait()
        quick.open()
        await agent.until_stored("child.ended")
        own.open()
        with anyio.fail_after(10):
            await agent.until_stored("turn.resumed")


async def test_a_waiting_parent_that_becomes_a_writer_leaves_the_workspace_free(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(task()), "Done."], child=[HOLD])
    config = merged(config, {"limits": {"exclusive_workspaces": True}})
    async with rig.open(config=config, tools=holding(hold=Gate())) as agent:
        turn_id = await agent.start(mode="readonly")
        await until_status(agent, turn_id, "waiting")
        await agent.service.change_mode("s", "auto", "ana")
        assert not (await agent.service.turn(turn_id)).holds_workspace


async def test_a_child_that_was_made_a_reader_stays_one(rig, tmp_path):
    hold = Gate()
    config = scripts(
        tmp_path, main=[fan_out(task(write=True)), "Done."], child=[HOLD, calls(write("a")), "No."]
    )
    async with rig.open(config=config, tools=holding(hold=hold)) as agent:
        turn_id = await agent.start(mode="standard")
        await hold.reached.wait()
        [child] = await children(agent, turn_id)
        await agent.service.change_mode(child.turn.session_id, "readonly", "ana")
        await agent.service.change_mode("s", "auto", "ana")
        hold.open()
        result = await agent.service.wait(turn_id)
    assert [denial.by for denial in result.denials] == ["mode:readonly"]


async def test_a_daemon_closes_a_waiting_turn_that_is_killed_ahead_of_its_own(rig, tmp_path):
    hold = Gate()
    config = scripts(tmp_path, main=[fan_out(task()), "Done."], child=[HOLD])
    async with rig.open(config=config) as daemon:
        async with rig.open(config=config, tools=holding(hold=hold), as_daemon=False) as alone:
            first = await alone.start()
            await hold.reached.wait()
            await until_status(alone, first, "waiting")
            second = await daemon.start()  # nobody waits for it, as with a call from another agent
            await daemon.service.until_idle()
        await daemon.service.resume_unfinished()
        await daemon.service.until_idle()
        ended = [(await daemon.service.turn(turn_id)).status for turn_id in (first, second)]
    assert ended == ["failed", "completed"]


async def test_an_imported_family_is_listed_and_deleted_as_one(rig, tmp_path):
    config, exported = scripts(tmp_path, main=[fan_out(task()), "Done."], child=["Seen."]), io.BytesIO()
    usage = (await rig.run(config=config)).usage
    export_sessions(rig.home, None, exported, postgres=chosen_address())
    rig.home = tmp_path / "elsewhere"
    assert len(list(import_sessions(rig.home, io.BytesIO(exported.getvalue()), "all"))) == 2
    async with rig.open(config=config) as agent:
        assert [(one.session_id, one.usage) for one in await agent.service.sessions(None, 9)] == [
            ("s", usage)
        ]
        await agent.service.housekeeping.delete("s")
        assert (await agent.service.status())[0]["sessions"] == 0


async def test_an_execution_that_queues_again_after_its_children_is_still_running(rig, tmp_path):
    hold, own = Gate(), Gate()
    config = scripts(tmp_path, main=[fan_out(task())], child=[HOLD, "Seen."], other=[calls(call("own"))])
    config = merged(config, {"limits": {"max_concurrent_turns": 1}})
    async with rig.open(config=config, tools=holding(hold=hold, own=own)) as agent:

        def state_of(name):
            return TurnExecution(Entry(name, "", name, 0, 0, None), agent.service, None).state()

        await agent.start(turn_id="s")
        await hold.reached.wait()
        await agent.start(turn_id="t", session_id="t", model=config["subagents"]["models"]["other"])
        assert await state_of("t") == "ACCEPTED"
        hold.open()
        await until_status(agent, "s", "queued")
        assert await state_of("s") == "RUNNING"


@pytest.mark.parametrize(("as_daemon", "approver"), [(True, "park"), (False, "park"), (False, "prompt")])
async def test_a_child_is_heard_while_its_parent_queues_for_its_workspace(rig, tmp_path, as_daemon, approver):
    hold, quick = Gate(), Gate()
    main = [
        fan_out(task(write=True), task("fast"), background=True),
        "Early.",
        {"text": "Done.", "repeat": 2},
    ]
    config = scripts(
        tmp_path, main=main, child=[HOLD, calls(write("a")), "Made."], fast=[calls(call("quick")), "Seen."]
    )
    config = merged(config, {"limits": {"exclusive_workspaces": True}})
    async with rig.open(config=config, tools=holding(hold=hold, quick=quick), as_daemon=as_daemon) as agent:
        with agent.service.subscribe("s", attend=True), anyio.fail_after(15):
            turn_id = await agent.start(mode="standard", approver=approver)
            await hold.reached.wait()
            quick.open()
            await until_status(agent, turn_id, "queued")
            hold.open()
            await agent.until_stored("child.asked")
            if approver == "park":
                assert (await agent.service.wait(turn_id)).status == "parked"
                await agent.service.until_idle()
            async with rig.open(config=config, as_daemon=False) as another:
                await another.decide_all("allow")
            assert (await agent.service.wait(turn_id)).status == "completed"
