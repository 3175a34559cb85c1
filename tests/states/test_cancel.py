from types import SimpleNamespace

import anyio
import pytest

from agentd.api import Judgement
from states.executors import EXECUTORS
from states.table import ENDING, WORKING, State
from tests.support.embedded import FunctionHook, Gate
from tests.support.scripts import APIS, MODELS, bash, call, calls, write
from tests.support.waiting import eventually, is_running, written


async def approve(case, model):
    return Judgement("approved", "fine")


async def carries_on(rig, agent, **options):
    """The session takes another turn, and the strict server accepts its history."""
    rig.server.add(*["Still here."] * 2)
    assert (await agent.run("Hi.", **options)).status == "completed"


@pytest.mark.parametrize("state", [state for state in WORKING if state is not State.COMPACTING])
async def test_a_cancel_ends_the_turn_in_every_working_state(rig, monkeypatch, state):
    gate, real = Gate(), EXECUTORS[state]

    async def stuck(session):
        await gate.pass_through()
        return await real(session)

    monkeypatch.setitem(EXECUTORS, state, stuck)
    approver = "block" if state is State.BLOCKING_TOOLS else "judge"
    before_the_call = state in (State.CHECKING_QUEUE, State.STREAMING_LLM)
    script = [] if before_the_call else [calls(write("a")), "Done."]
    async with rig.open(*script, judge=SimpleNamespace(review=approve)) as agent:
        turn = await agent.start(mode="standard", approver=approver)
        await gate.reached.wait()
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        assert (rig.cwd / "a").exists() == (state in (State.POST_TOOL_EXECUTION, State.COMPLETING))
        gate.open()
        await carries_on(rig, agent)


@pytest.mark.parametrize("state", ENDING)
async def test_a_cancel_while_the_turn_is_ending_changes_nothing(rig, monkeypatch, state):
    gate, real = Gate(), EXECUTORS[state]

    async def slow(session):
        await gate.pass_through()
        return await real(session)

    monkeypatch.setitem(EXECUTORS, state, slow)
    reply, status = {
        State.ERROR: ({"error": {"status": 400}}, "failed"),
        State.STOPPED: (calls(write("a")), "limit"),
        State.CANCELLED: ({"text": "a b", "hold": True}, "cancelled"),
    }[state]
    async with rig.open(reply) as agent:
        turn = await agent.start(limits={"max_steps": 1})
        await rig.requests(1)
        if state is State.CANCELLED:
            await agent.service.cancel(turn)
        await gate.reached.wait()
        await agent.service.cancel(turn)
        await agent.until_stored("turn.cancel_requested")
        gate.open()
        assert (await agent.service.wait(turn)).status == status
        await carries_on(rig, agent)
        assert [event.type for event in await agent.events()].count("turn.ended") == 2


@pytest.mark.parametrize(
    "point", ["pre_session", "pre_stream", "post_stream", "pre_tool", "post_tool", "post_session"]
)
async def test_a_cancel_interrupts_a_hook(rig, point):
    gate = Gate()
    async with rig.open(
        calls(write("a")), "Done.", hooks=[FunctionHook(point, lambda _: gate.pass_through())]
    ) as agent:
        turn = await agent.start()
        await gate.reached.wait()
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"


@pytest.mark.parametrize("api", APIS)
async def test_a_cancel_in_mid_stream_keeps_the_text_so_far(rig, api):
    heard = []

    async def hear(items):
        heard.extend(item.text for item in items if getattr(item, "kind", None) == "text")

    async with (
        rig.open({"text": "The first thing to say", "hold": True}) as agent,
        anyio.create_task_group() as tasks,
    ):
        with agent.service.subscribe("s") as subscription:
            turn = await agent.start(model=MODELS[api])
            tasks.start_soon(subscription.pump, 0, hear)
            await eventually(lambda: heard)
            await agent.service.cancel(turn)
            result = await agent.service.wait(turn)
            subscription.finish()
        assert (result.status, result.text) == ("cancelled", heard[0])
        await carries_on(rig, agent, model=MODELS[api])


@pytest.mark.parametrize("api", APIS)
async def test_a_cancel_kills_the_command_and_answers_every_call(rig, api):
    batch = calls(call("bash", command="echo begun; sleep 600 & echo $! > pid; wait"), write("never"))
    async with rig.open(batch) as agent:
        turn = await agent.start(model=MODELS[api])
        pid = await eventually(lambda: written(rig.cwd / "pid"))
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        await eventually(lambda: not is_running(pid))
        await carries_on(rig, agent, model=MODELS[api])
    interrupted, skipped = rig.server.requests[-1].tool_results
    assert "outcome unknown" in interrupted
    assert "begun" in interrupted
    assert "Not run" in skipped
    assert not (rig.cwd / "never").exists()


async def test_a_cancel_interrupts_the_wait_before_a_retry(rig):
    async with rig.open({"error": {"status": 429, "retry_after": 100}}) as agent:
        turn = await agent.start()
        await agent.until_stored("model.failed")
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"


async def test_a_queued_turn_is_cancelled_while_the_one_ahead_goes_on(rig):
    async with rig.open({"text": "First done.", "hold": True}) as agent:
        first, second = await agent.start("One."), await agent.start("Two.")
        await rig.requests(1)
        await agent.service.cancel(second)
        assert (await agent.service.wait(second)).status == "cancelled"
        rig.server.release()
        assert (await agent.service.wait(first)).text == "First done."
    assert len(rig.server.requests) == 1


async def test_a_turn_that_waits_for_a_slot_is_cancelled(rig):
    config = {"limits": {"max_concurrent_turns": 1}}
    async with rig.open({"text": "a b", "hold": True}, config=config) as agent:
        await agent.start(session_id="busy")
        await rig.requests(1)
        waiting = await agent.start()
        assert (await agent.service.cancel(waiting)).status == "cancelled"


async def test_a_parked_turn_is_cancelled_and_the_next_one_starts(rig):
    async with rig.open(bash("touch a"), "Next.") as agent:
        parked = await agent.run(mode="standard", approver="park")
        behind = await agent.start()
        await agent.service.cancel(parked.turn_id)
        assert (await agent.service.wait(parked.turn_id)).status == "cancelled"
        assert (await agent.service.wait(behind)).text == "Next."
        assert await agent.service.approvals() == []


async def test_cancelling_an_ended_turn_touches_neither_it_nor_the_next(rig):
    async with rig.open("One.", {"text": "Two now.", "hold": True}) as agent:
        first = await agent.run()
        second = await agent.start()
        await rig.requests(2)
        assert (await agent.service.cancel(first.turn_id)).status == "completed"
        rig.server.release()
        assert (await agent.service.wait(second)).status == "completed"
