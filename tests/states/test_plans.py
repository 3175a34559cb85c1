import pytest

from agentd.api import Conflict, UsageError
from tests.support.scripts import APIS, MODELS, calls, write

PLAN = {"mode": "plan", "approver": "park"}


@pytest.mark.parametrize("api", APIS)
async def test_an_approved_plan_is_carried_out_by_the_same_turn(rig, api):
    script = [calls(write("a")), "1. Write a.", {"expect": "approved", **calls(write("a"))}, "Done."]
    async with rig.open(*script) as agent:
        parked = await agent.run(**PLAN, model=MODELS[api])
        assert (parked.status, parked.text, parked.denials[0].by) == ("parked", "1. Write a.", "mode:plan")
        assert not (rig.cwd / "a").exists()
    async with rig.open() as agent:
        [plan] = await agent.decide_all("allow", mode="auto")
        result = await agent.service.wait(parked.turn_id)
        assert [event.type for event in await agent.events()].count("context.changed") == 1
    assert (plan.kind, plan.arguments) == ("plan", {"plan": "1. Write a."})
    assert (result.status, result.text, (rig.cwd / "a").exists()) == ("completed", "Done.", True)


async def test_approving_a_plan_approves_none_of_its_calls(rig):
    async with rig.open("1. Write a.", calls(write("a"))) as agent:
        parked = await agent.run(**PLAN)
        await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).status == "parked"
        assert [approval.tool for approval in await agent.service.approvals()] == ["write_file"]


async def test_a_rejected_plan_stops_the_turn_and_the_next_one_knows_why(rig):
    async with rig.open("1. Drop it.", {"expect": "Keep the data.", "text": "1. Keep it."}) as agent:
        parked = await agent.run(**PLAN)
        await agent.decide_all("deny", "Keep the data.")
        assert (await agent.service.wait(parked.turn_id)).status == "stopped"
        assert (await agent.run("Plan again.", **PLAN)).text == "1. Keep it."


@pytest.mark.parametrize("approver", ["block", "prompt", "judge"])
async def test_a_plan_that_nobody_can_approve_is_the_answer_of_a_blocked_turn(rig, approver):
    result = await rig.run("1. Write a.", request={"mode": "plan", "approver": approver})
    assert (result.status, result.text, result.denials[0].tool) == ("blocked", "1. Write a.", "plan")
    assert len(rig.server.requests) == 1


async def test_a_cancelled_plan_leaves_a_history_that_providers_accept(rig):
    async with rig.open("1. Write a.", "Hello.") as agent:
        parked = await agent.run(**PLAN, model=MODELS["anthropic"])
        await agent.service.cancel(parked.turn_id)
        assert (await agent.run(model=MODELS["anthropic"])).status == "completed"


@pytest.mark.parametrize(
    ("mode", "cause"), [("auto", "not permitted"), ("readonly", "cannot be carried out")]
)
async def test_a_plan_is_carried_out_only_in_a_fit_and_permitted_mode(rig, mode, cause):
    async with rig.open("1. Write a.", config={"clients": {"modes": ["plan", "standard"]}}) as agent:
        await agent.run(**PLAN)
        with pytest.raises(UsageError, match=cause):
            await agent.decide_all("allow", mode=mode)


@pytest.mark.parametrize(
    ("changed_to", "asked"), [("auto", "standard"), ("readonly", "auto"), ("readonly", None)]
)
async def test_an_approval_never_names_a_mode_that_is_then_ignored(rig, changed_to, asked):
    async with rig.open("1. Write a.") as agent:
        await agent.run(**PLAN)
        await agent.service.change_mode("s", changed_to, "bo")
        with pytest.raises(Conflict, match=f"now in mode {changed_to}"):
            await agent.decide_all("allow", mode=asked)
