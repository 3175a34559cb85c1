"""More work than the limits allow at once."""

import anyio
import pytest

from adapters.journal import inbox
from adapters.throttle import Throttle
from agentd.api import Conflict, ModelError, Overloaded, Settings, UsageError
from tests.support.embedded import Clock, FunctionTool, Gate
from tests.support.scripts import MODELS, call, calls, config_for, write
from tests.support.waiting import eventually

HELD = {"text": "a b", "hold": True}
EXCLUSIVE = {"limits": {"exclusive_workspaces": True}}
PARK = {"mode": "standard", "approver": "park"}
PRICED = {"models": {MODELS["openai-chat"]: {"input_price": 1, "output_price": 0}}}


def costing(dollars, **reply):
    return {"usage": {"input_tokens": dollars * 1_000_000}, **(reply or {"text": "Done."})}


def in_line(agent):
    return sum(map(len, agent.service._scheduler.workspaces._lines.values()))


def prompts(rig):
    return [request.user_texts[-1] for request in rig.server.requests]


async def test_a_long_queue_on_one_session_does_not_starve_another(rig):
    async with rig.open(HELD, *["Done."] * 3, config={"limits": {"max_concurrent_turns": 1}}) as agent:
        turns = [await agent.start(f"a{n}") for n in range(3)]
        await rig.requests(1)
        await agent.start("b", session_id="other")
        await eventually(lambda: agent.service._scheduler._slots.statistics().tasks_waiting)
        rig.server.release()
        await agent.service.wait(turns[-1])
    assert prompts(rig) == ["a0", "b", "a1", "a2"]


async def test_a_full_queue_refuses_and_still_replays(rig):
    async with rig.open(HELD, "Done.", config={"limits": {"max_open_turns": 1}}) as agent:
        await agent.start(turn_id="t")
        with pytest.raises(Overloaded, match="max_open_turns"):
            await agent.start()
        await agent.service.cancel(await agent.start(turn_id="t"))
        await agent.service.wait("t")
        await agent.start()


async def test_a_providers_cap_holds_its_requests_and_no_others(rig):
    async with rig.open(
        HELD, "Other.", "Done.", config={"providers": {"chat": {"max_concurrent": 1}}}
    ) as agent:
        await agent.start("first")
        await rig.requests(1)
        second = await agent.start("second", session_id="b")
        await agent.until_stored("context.changed", "b")
        assert (await agent.run("other", session_id="c", model=MODELS["anthropic"])).text == "Other."
        rig.server.release()
        assert (await agent.service.wait(second)).text == "Done."


async def test_one_429_pauses_the_providers_other_turns(rig):
    async with rig.open({"error": {"status": 429, "retry_after": 50}}, "Other.") as agent:
        await agent.start("first")
        await agent.until_stored("model.failed")
        await agent.start("second", session_id="b")
        await agent.until_stored("context.changed", "b")
        assert (await agent.run("other", session_id="c", model=MODELS["anthropic"])).text == "Other."
    assert len(rig.server.requests) == 2


async def test_a_pause_ends():
    throttle = Throttle(Clock())
    limited = ModelError("rate_limit", "slow down", retry_after=0.05)
    throttle.leave(await throttle.admit("p/one"), "p/one", limited)
    with anyio.fail_after(20):
        lane = await throttle.admit("p/other")
    assert lane.paused_until <= Clock().now()


async def test_a_long_wait_sends_later_turns_straight_to_the_fallback(rig):
    script = [{"error": {"status": 429, "retry_after": 900}}, "One.", "Two."]
    async with rig.open(*script, config={"fallback_models": ["chat/smaller"]}) as agent:
        assert [(await agent.run(session_id=name)).text for name in "ab"] == ["One.", "Two."]
    assert [request.body["model"] for request in rig.server.requests] == ["qwen3", "smaller", "smaller"]


async def test_the_daily_cap_stops_turns_until_the_next_day_whatever_is_deleted(rig):
    config, clock = PRICED | {"limits": {"max_daily_cost": 5}}, Clock()
    clock.ahead = 3600 - clock.now() % 86400  # far from midnight
    async with rig.open(costing(3), costing(3, **calls(write("a"))), config=config, clock=clock) as agent:
        assert (await agent.run(session_id="a")).status == "completed"
        stopped = await agent.run(session_id="b")
        assert (stopped.status, stopped.error.kind, stopped.steps) == ("limit", "max_daily_cost", 1)
        await agent.service.until_idle()
        await agent.service.housekeeping.delete("a")
    async with rig.open("Done.", config=config, clock=clock, as_daemon=False) as agent:
        assert (await agent.run()).steps == 0
        clock.ahead += 86400
        assert (await agent.run()).status == "completed"


async def test_an_agents_cap_binds_that_agent_alone(rig):
    config = PRICED | {"agents": {"nightly": {"max_daily_cost": 2}, "review": {"max_daily_cost": 2}}}
    async with rig.open(*[costing(3)] * 3, config=config) as agent:
        results = [await agent.run(agent=name) for name in ("nightly", "nightly", "review", None)]
        assert [result.status for result in results] == ["completed", "limit", "completed", "completed"]
        assert "agents.nightly.max_daily_cost" in results[1].error.message
        with pytest.raises(UsageError, match="did you mean 'nightly'"):
            await agent.run(agent="nigthly")
        with pytest.raises(UsageError, match="price of chat/unpriced is unknown"):
            await agent.run(agent="review", model="chat/unpriced")


@pytest.mark.parametrize("other_process", [False, True])
async def test_turns_that_write_one_workspace_wait_for_one_another(rig, other_process):
    (rig.cwd / "sub").mkdir()
    (elsewhere := rig.cwd.with_name("project2")).mkdir()
    script = [calls(write("a")), "Read.", "Elsewhere.", "First.", "Second."]
    async with (
        rig.open(*script, config=EXCLUSIVE) as agent,
        rig.open(config=EXCLUSIVE, as_daemon=False) as other,
    ):
        await agent.run(**PARK)
        later = other if other_process else agent
        second = await later.start(session_id="b", cwd=str(rig.cwd / "sub"))
        assert (await later.run(session_id="c", mode="readonly")).text == "Read."
        assert (await later.run(session_id="d", cwd=str(elsewhere))).text == "Elsewhere."
        assert (await later.service.turn(second)).status == "queued"
        await agent.decide_all("allow")
        assert (await later.service.wait(second)).text == "Second."


async def test_a_turn_that_waits_for_a_workspace_can_be_cancelled(rig):
    async with rig.open(calls(write("a")), config=EXCLUSIVE) as agent:
        await agent.run(**PARK)
        waiting = await agent.start(session_id="b")
        await agent.service.cancel(waiting)
        assert (await agent.service.wait(waiting)).status == "cancelled"
        await agent.service.until_idle()


async def test_a_reader_cannot_become_a_writer_of_a_workspace_that_is_held(rig):
    gate = Gate()
    tools = [FunctionTool("slow", gate.pass_through, read_only=True)]
    async with rig.open(calls(write("a")), calls(call("slow")), config=EXCLUSIVE, tools=tools) as agent:
        await agent.run(**PARK)
        await agent.start(session_id="b", mode="readonly")
        await gate.reached.wait()
        with pytest.raises(Conflict, match="exclusive_workspaces"):
            await agent.service.change_mode("b", "auto", "ana")


@pytest.mark.parametrize("freed_by", ["a cancel", "a mode", "a reload"])
async def test_a_turn_far_back_in_line_for_a_workspace_notices_a_change(rig, freed_by):
    (elsewhere := rig.cwd.with_name("project2")).mkdir()
    async with rig.open(calls(write("a")), "Done.", "Done.", config=EXCLUSIVE) as agent:
        await agent.run(**PARK)
        await agent.start(session_id="b")
        turn = await agent.start(session_id="c")
        await eventually(lambda: in_line(agent) == 2)
        if freed_by == "a cancel":
            await agent.service.cancel(turn)
            turn = await agent.start(session_id="c", cwd=str(elsewhere))
        elif freed_by == "a mode":
            await agent.service.change_mode("c", "readonly", "ana")
        else:
            await agent.service.housekeeping.reload(Settings(**config_for(rig.server)))
        assert (await agent.service.wait(turn)).status == "completed"


async def test_turns_in_subdirectories_do_not_overtake_one_that_waits_for_the_whole(rig):
    for name in "ab":
        (rig.cwd / name).mkdir()
    async with rig.open(calls(write("x")), *["Done."] * 3, config=EXCLUSIVE) as agent:
        await agent.run(**PARK, cwd=str(rig.cwd / "a"))
        await agent.start("whole", session_id="whole")
        await eventually(lambda: in_line(agent) == 1)
        later = await agent.start("part", session_id="part", cwd=str(rig.cwd / "b"))
        await eventually(lambda: in_line(agent) == 2)
        await agent.decide_all("allow")
        await agent.service.wait(later)
    assert prompts(rig)[-2:] == ["whole", "part"]


async def test_a_sessions_queue_is_bounded_in_bytes(rig, monkeypatch):
    monkeypatch.setattr(inbox, "_QUEUED_BYTES", 250_000)
    async with rig.open(HELD) as agent:
        await agent.start("x" * 100_000)
        await rig.requests(1)
        queued = [await agent.start("x" * 100_000) for _ in range(2)]
        with pytest.raises(Overloaded, match="waiting in this session"):
            await agent.start("x" * 100_000)
        await agent.service.cancel(queued[0])
        await agent.service.wait(queued[0])
        await agent.start("x" * 100_000)


async def test_a_stop_sends_no_request_that_was_waiting_for_its_provider(rig):
    async with rig.open(HELD, config={"providers": {"chat": {"max_concurrent": 1}}}) as agent:
        await agent.start()
        await rig.requests(1)
        await agent.start(session_id="b")
        await agent.until_stored("context.changed", "b")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(agent.service.housekeeping.suspend)
            await agent.until_stored("turn.suspended", "b")
            rig.server.release()
    assert len(rig.server.requests) == 1
