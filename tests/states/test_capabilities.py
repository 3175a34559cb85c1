import msgspec
import pytest
from PIL import Image

from agentd.api import UsageError
from agentd.http.turns.execution import TurnExecution
from agentd.http.turns.records import Entry
from tests.support.embedded import Clock, FunctionTool
from tests.support.scripts import APIS, MODELS, bash, call, calls, write

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


async def test_only_granted_tools_are_offered_or_run(rig):
    result = await rig.run(calls(write("a")), "No.", request={"capabilities": {"tools": ["read_*", "grep"]}})
    assert rig.server.requests[0].tools == ["grep", "read_file", "read_job"]
    assert (result.status, (rig.cwd / "a").exists()) == ("completed", False)


async def test_a_grant_never_widens_the_policy(rig):
    request = {"capabilities": {"tools": ["*"]}, "mode": "readonly"}
    result = await rig.run(calls(write("a")), "No.", request=request)
    assert [denial.by for denial in result.denials] == ["mode:readonly"]


async def test_commands_get_only_granted_variables(rig, monkeypatch):
    monkeypatch.setenv("ONE", "1st")
    monkeypatch.setenv("TWO", "2nd")
    monkeypatch.setenv("THREE", "3rd")
    request = {"capabilities": {"tools": ["bash"], "secrets": ["ONE", "THREE"]}}
    await rig.run(
        bash("echo $ONE/$TWO/$THREE"), "Ok.", config={"sandbox": {"env": ["ONE", "TWO"]}}, request=request
    )
    assert rig.stored("tool.finished")[0].result.text == "1st//"


async def test_memory_and_fallbacks_need_their_grants(rig):
    remember = calls(call("memory", action="write", name="fruit", content="Pears are ripe."))
    config = {"fallback_models": [MODELS["gemini"]]}
    async with rig.open(
        remember, "Ok.", {"fault": "quota"}, {"fault": "quota"}, "Ok.", config=config
    ) as agent:
        await agent.run()
        without = await agent.run(session_id="b", capabilities={"tools": ["*"]})
        granted = await agent.run(session_id="c", capabilities={"memory": True, "models": [MODELS["gemini"]]})
    assert (without.status, granted.status) == ("failed", "completed")
    seen = [(b"Pears are ripe" in one.raw, "memory" in one.tools) for one in rig.server.requests[2:4]]
    assert seen == [(False, False), (True, True)]


@pytest.mark.parametrize("api", APIS)
async def test_a_history_taken_in_mid_batch_goes_on_in_another_session(rig, api):
    async with rig.open(calls(write("a"), reasoning="Hm."), "Ok.", config={"model": MODELS[api]}) as agent:
        await agent.run("Write a.", mode="standard", approver="park")
        history = msgspec.json.decode(msgspec.json.encode(await agent.service.history("s")))
        assert (await agent.run("Go on.", session_id="b", history=history)).status == "completed"
        with pytest.raises(UsageError, match="no results"):
            await agent.start(session_id="c", history=history[:-1])
    assert "Write a." in rig.server.requests[1].user_texts
    assert "outcome unknown" in rig.server.requests[1].tool_results[0]


@pytest.mark.parametrize(("given", "passed"), [(PARENT, PARENT), ("00-nonsense", ""), (None, "")])
async def test_a_traceparent_is_passed_on_to_commands(rig, given, passed):
    await rig.run(bash("echo [$TRACEPARENT]"), "Ok.", request={"traceparent": given})
    assert rig.stored("tool.finished")[0].result.text == f"[{passed}]"


async def test_a_turn_that_is_approved_after_its_deadline_does_nothing(rig):
    clock = Clock()
    async with rig.open(calls(write("late")), "Done.", clock=clock) as agent:
        parked = await agent.run(mode="standard", approver="park", deadline=clock.now() + 60)
        clock.ahead = 61
        await agent.decide_all("allow")
        result = await agent.service.wait(parked.turn_id)
    assert (result.status, result.error.message) == ("limit", "the turn passed its deadline")
    assert ((rig.cwd / "late").exists(), len(rig.server.requests)) == (False, 1)


@pytest.mark.parametrize("rest", [[], [write("late")]])
async def test_a_deadline_that_passes_in_a_call_stops_the_next_call_or_step(rig, rest):
    clock = Clock()

    async def doze():
        clock.ahead = 61

    replies, request = (calls(call("doze"), *rest), "Done."), {"deadline": clock.now() + 60}
    result = await rig.run(*replies, request=request, clock=clock, tools=[FunctionTool("doze", doze)])
    assert (result.status, (rig.cwd / "late").exists(), len(rig.server.requests)) == ("limit", False, 1)


async def test_an_execution_that_ends_after_its_deadline_has_timed_out(rig):
    async with rig.open("Done.") as agent:
        assert (await agent.run(turn_id="s")).status == "completed"
        outcome = await TurnExecution(Entry("a", "", "s", 0, deadline=1), agent.service, None).state()
    assert outcome.error_code == "EXECUTION_TIMEOUT"


@pytest.mark.parametrize("granted", [[], ["chat/eyes"]])
async def test_the_vision_model_needs_its_grant(rig, granted):
    Image.new("RGB", (8, 8)).save(rig.cwd / "a.png")
    model = MODELS["openai-chat"]
    config = {"model": model, "models": {model: {"images": False}}, "vision": {"model": "chat/eyes"}}
    request = {"capabilities": {"tools": ["read_file"], "models": granted}}
    result = await rig.run(
        calls(call("read_file", path="a.png")), "Black.", "Ok.", config=config, request=request
    )
    assert result.status == "completed"
    assert ("eyes" in [one.model for one in rig.server.requests]) == bool(granted)


async def test_a_workspace_among_the_executions_can_be_read_with_no_sandbox(rig):
    (own := rig.home.with_name("state-executions") / "one").mkdir(parents=True)
    (own / "a").write_text("mine")
    reads = calls(call("bash", command="cat a"), call("bash", command="grep -r mine .."))
    await rig.run(reads, "Ok.", config={"sandbox": {"kind": "off"}}, request={"cwd": str(own)})
    assert [event.result.text[:6] for event in rig.stored("tool.finished")] == ["mine", "Denied"]
