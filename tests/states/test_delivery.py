import anyio
import pytest

from agentd.api import Conflict, Overloaded, UsageError
from tests.support.embedded import FunctionHook, FunctionTool, Gate
from tests.support.scripts import APIS, MODELS, call, calls, write

HELD = {"text": "First answer.", "hold": True}


async def test_queued_turns_run_one_after_another_in_order(rig):
    async with rig.open(HELD, {"expect": "Two.", "text": "2"}, {"expect": "Three.", "text": "3"}) as agent:
        turns = [await agent.start(prompt) for prompt in ("One.", "Two.", "Three.")]
        await rig.requests(1)
        assert [(await agent.service.turn(turn)).status for turn in turns] == ["running", "queued", "queued"]
        rig.server.release()
        assert [(await agent.service.wait(turn)).text for turn in turns] == ["First answer.", "2", "3"]


@pytest.mark.parametrize("api", APIS)
async def test_a_steer_joins_before_the_next_model_call(rig, api):
    gate = Gate()
    script = [calls(call("slow")), {"expect": "Also this.", "text": "Both done."}]
    async with rig.open(*script, tools=[FunctionTool("slow", gate.pass_through)]) as agent:
        host = await agent.start(model=MODELS[api])
        await gate.reached.wait()
        steer = await agent.start("Also this.", delivery="steer")
        gate.open()
        result = await agent.service.wait(steer)
        assert (result.turn_id, result.joined, result.text, result.steps) == (steer, host, "Both done.", 2)
        assert (await agent.service.wait(host)).text == "Both done."
    assert rig.server.requests[1].tool_results == ["done"]


async def test_a_steer_during_the_last_reply_is_answered_in_the_same_turn(rig):
    async with rig.open(HELD, {"expect": "More.", "text": "Second answer."}) as agent:
        host = await agent.start()
        await rig.requests(1)
        await agent.service.steer("s", "More.")
        rig.server.release()
        assert (await agent.service.wait(host)).text == "Second answer."


async def test_a_steer_that_another_process_took_joins_even_before_its_write_is_noticed(rig, monkeypatch):
    monkeypatch.setattr("adapters.journal.sqlite.database.SqliteDatabase.poll_interval", 3600)
    script = (HELD, {"expect": "More.", "text": "Second answer."})
    async with rig.open(*script, as_daemon=False) as agent, rig.open(as_daemon=False) as other:
        host = await agent.start()
        await rig.requests(1)
        await other.service.steer("s", "More.")
        rig.server.release()
        assert (await agent.service.wait(host)).text == "Second answer."


async def test_a_steer_during_completing_is_not_dropped(rig):
    gate = Gate()
    hook = FunctionHook("post_session", lambda _: gate.pass_through())
    async with rig.open("First.", {"expect": "Late.", "text": "Second."}, hooks=[hook]) as agent:
        host = await agent.start()
        await gate.reached.wait()
        await agent.service.steer("s", "Late.")
        gate.open()
        assert (await agent.service.wait(host)).text == "Second."


async def test_a_steer_that_its_host_completes_without_runs_as_a_turn_of_its_own(rig):
    async with rig.open(HELD, "The queued one's.", {"expect": "More.", "text": "Mine."}) as agent:
        host = await agent.start(limits={"max_steps": 1})
        await agent.start("Queued.")
        await rig.requests(1)
        steer = (await agent.service.steer("s", "More.")).turn_id
        rig.server.release()
        assert (await agent.service.wait(host)).status == "completed"
        result = await agent.service.wait(steer)
        assert (result.status, result.text, result.steps) == ("completed", "Mine.", 1)
    assert "More." not in rig.server.requests[1].user_texts


@pytest.mark.parametrize("ending", ["cancelled", "limit"])
async def test_a_steer_does_not_restart_work_that_was_cut_short_but_a_turn_of_its_own_runs(rig, ending):
    script = [calls(call("list_files"), text="Let me look.", hold=True), {"expect": "Own.", "text": "Mine."}]
    async with rig.open(*script) as agent:
        host = await agent.start(limits={"max_steps": 1})
        await rig.requests(1)
        dependent = (await agent.service.steer("s", "More.")).turn_id
        own = await agent.start("Own.", delivery="steer")
        if ending == "cancelled":
            await agent.service.cancel(host)
        else:
            rig.server.release()
        assert (await agent.service.wait(host)).status == ending
        dropped = await agent.service.wait(dependent)
        assert (dropped.status, dropped.error.kind) == ("cancelled", "host_ended")
        assert (await agent.service.wait(own)).text == "Mine."
    *_, note, prompt = rig.server.requests[1].user_texts
    assert (f"ended unfinished (status: {ending})" in note, prompt) == (True, "Own.")


async def test_a_steer_that_is_stored_late_ends_with_its_host_though_other_turns_have_ended_since(rig):
    async with rig.open(HELD, "Restarted.") as agent:
        host = await agent.start()
        await rig.requests(1)
        early = (await agent.service.steer("s", "Early.")).turn_id
        gate, submit = Gate(), agent.service.submit

        async def submit_late(submission):
            await gate.pass_through()
            return await submit(submission)

        async def cancel_meanwhile():
            await gate.reached.wait()
            await agent.service.cancel(host)
            await agent.service.wait(early)
            gate.open()

        agent.service.submit = submit_late
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_meanwhile)
            late = await agent.service.steer("s", "Late.")
        assert (await agent.service.wait(late.turn_id)).status == "cancelled"


async def test_a_steer_for_a_steer_goes_to_the_same_host(rig):
    async with rig.open(HELD, {"expect": ["First.", "Second."], "text": "Both."}) as agent:
        host = await agent.start()
        await rig.requests(1)
        first = await agent.service.steer("s", "First.")
        second = await agent.service.steer("s", "Second.", first.turn_id)
        rig.server.release()
        assert (await agent.service.wait(second.turn_id)).joined == host


async def test_waiting_for_a_steer_resumes_its_killed_host(rig):
    async with rig.open(HELD, {"expect": "More.", "text": "Both."}, as_daemon=False) as agent:
        host = await agent.start()
        await rig.requests(1)
        steer = (await agent.service.steer("s", "More.")).turn_id
    async with rig.open(as_daemon=False) as agent:
        result = await agent.service.wait(steer)
    assert (result.status, result.joined) == ("completed", host)


async def test_a_steer_is_parked_while_its_host_is(rig):
    async with rig.open(calls(write("a")), {"expect": "More.", "text": "Both."}) as agent:
        await agent.run(mode="standard", approver="park")
        steer, dropped = [(await agent.service.steer("s", text)).turn_id for text in ("More.", "Less.")]
        assert (await agent.service.wait(steer)).status == "parked"
        await agent.service.cancel(dropped)
        assert (await agent.service.wait(dropped)).status == "cancelled"
        [approval] = await agent.service.approvals()
        await agent.service.decide(approval.approval_id, "allow", "ana")
        assert (await agent.service.wait(steer)).text == "Both."


async def test_a_steer_for_a_queued_turn_waits_for_that_turn(rig):
    async with rig.open(HELD, {"expect": ["Two.", "For two."], "text": "2"}) as agent:
        first, second = await agent.start("One."), await agent.start("Two.")
        await rig.requests(1)
        steer = (await agent.service.steer("s", "For two.", second)).turn_id
        rig.server.release()
        assert (await agent.service.wait(steer)).joined == second
        with pytest.raises(Conflict, match="no unfinished turn"):
            await agent.service.steer("s", "Late.", first)


@pytest.mark.parametrize(
    "change",
    [
        {"mode": "readonly"},
        {"cwd": "/usr"},
        {"schema": {}},
        {"tools": False},
        {"model": "chat/other"},
        {"approver": "park"},
        {"limits": {"timeout": 9}},
        {"env": {"A": "b"}},
    ],
)
async def test_a_steer_that_asks_for_other_settings_is_refused(rig, change):
    async with rig.open(HELD) as agent:
        await agent.start()
        with pytest.raises(UsageError, match=f"running turn's {next(iter(change))}"):
            await agent.start("More.", delivery="steer", **change)


async def test_steer_delivery_on_an_idle_session_starts_a_turn(rig):
    assert (await rig.run("Hello.", request={"delivery": "steer"})).text == "Hello."


async def test_steering_needs_a_turn_to_steer(rig):
    async with rig.open("Done.") as agent:
        await agent.run()
        with pytest.raises(Conflict, match="no running turn"):
            await agent.service.steer("s", "More.")


async def test_repeating_a_turn_id_replays_it_even_when_its_cwd_is_gone(rig):
    async with rig.open("Once.") as agent:
        first = await agent.run(turn_id="t", env={"PATH": "/bin", "TOKEN": "old"})
        rig.cwd.rmdir()
        assert await agent.run(turn_id="t", env={"PATH": "/usr/bin", "TOKEN": "new"}) == first
    assert len(rig.server.requests) == 1


@pytest.mark.parametrize("change", [{"prompt": "Other."}, {"session_id": "other"}, {"mode": "readonly"}])
async def test_a_turn_id_with_another_request_is_a_conflict(rig, change):
    async with rig.open("Once.") as agent:
        await agent.run(turn_id="t")
        with pytest.raises(Conflict, match="'t' exists"):
            await agent.start(turn_id="t", **change)
        assert len(await agent.service.sessions(None, 10)) == 1


async def test_turns_beyond_the_concurrency_limit_wait_their_turn(rig):
    config = {"limits": {"max_concurrent_turns": 2}}
    async with rig.open(HELD, HELD, "Third.", config=config) as agent:
        turns = [await agent.start(session_id=name) for name in "ab"]
        await rig.requests(2)
        turns.append(await agent.start(session_id="c"))
        counts, _ = await agent.service.status()
        assert (counts["running"], counts["queued"]) == (2, 1)
        rig.server.release()
        assert [(await agent.service.wait(turn)).status for turn in turns] == ["completed"] * 3


@pytest.mark.sqlite
async def test_a_full_queue_refuses_and_stores_nothing(rig):
    async with rig.open(HELD, config={"limits": {"max_open_turns": 1}}) as agent:
        await agent.start()
        with pytest.raises(Overloaded, match="max_open_turns"):
            await agent.start(session_id="other", env={"TOKEN": "secret"})
        assert len(await agent.service.sessions(None, 10)) == 1
    assert list((rig.home / "grants").iterdir()) == []
