import pytest

from agentd.api import Action, NotFound, UsageError
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import call, calls, write


async def nothing(**arguments):
    pass


async def test_a_stricter_mode_stops_a_call_that_was_already_allowed(rig):
    gate = Gate()
    script = [calls(call("slow"), write("a")), {"expect": "readonly", "text": "OK."}]
    async with rig.open(*script, tools=[FunctionTool("slow", gate.pass_through)]) as agent:
        turn = await agent.start(mode="auto")
        await gate.reached.wait()
        await agent.service.change_mode("s", "readonly", "ana")
        gate.open()
        result = await agent.service.wait(turn)
        events = await agent.events()
    assert (result.denials[0].by, (rig.cwd / "a").exists()) == ("mode:readonly", False)
    assert [(event.mode, event.by) for event in events if event.type == "mode.changed"] == [
        ("readonly", "ana")
    ]
    assert [event.type for event in events].count("context.changed") == 1


async def test_a_looser_mode_applies_to_the_next_calls_and_survives_a_restart(rig):
    async with rig.open(calls(write("a")), calls(write("b")), "Done.") as agent:
        parked = await agent.run(mode="standard", approver="park")
        await agent.service.change_mode("s", "auto", "ana")
        assert (await agent.service.wait(parked.turn_id)).status == "parked"  # what was asked stays asked
    async with rig.open() as agent:
        await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
    assert (rig.cwd / "b").exists()


async def test_a_sessions_mode_holds_for_later_turns_that_name_none(rig):
    async with rig.open("Hi.", *[calls(write("a")), "Done."] * 2) as agent:
        await agent.run()
        await agent.service.change_mode("s", "readonly", "ana")
        assert (await agent.run(mode=None)).denials[0].by == "mode:readonly"
        assert (await agent.run(mode="auto")).denials == ()
        with pytest.raises(NotFound):
            await agent.service.change_mode("other", "auto", "ana")
        with pytest.raises(UsageError, match="did you mean 'auto'"):
            await agent.service.change_mode("s", "autom", "ana")


async def test_a_tool_that_the_mode_lacks_is_offered_and_refused(rig):
    tools = [FunctionTool("deploy", nothing, modes=("standard",))]
    result = await rig.run(calls(call("deploy")), "OK.", tools=tools)
    assert (result.denials[0].outcome, rig.stored("tool.started")) == ("denied", [])
    assert "deploy" in [spec.name for spec in rig.stored("context.changed")[0].tools]


async def test_a_tool_decides_per_call(rig):
    class Database(FunctionTool):
        async def plan(self, arguments, workspace):
            return Action("db", approval="ask" if arguments["id"] == "drop" else None)

    script = [calls(call("db", id="insert"), call("db", id="drop")), "OK."]
    result = await rig.run(
        *script, tools=[Database("db", nothing, approval="allow")], request={"mode": "standard"}
    )
    assert [denial.arguments for denial in result.denials] == [{"id": "drop"}]


async def test_auto_with_judge_refuses_another_approver(rig):
    with pytest.raises(UsageError, match="the approver is the judge"):
        await rig.run(request={"mode": "auto-with-judge", "approver": "park"})
