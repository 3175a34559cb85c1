from types import SimpleNamespace

import pytest

from agentd.api import Conflict, Judgement, Usage, UsageError
from tests.support.scripts import call, calls, write

PARK = {"mode": "standard", "approver": "park"}


async def test_a_turn_parks_before_any_of_its_batch_runs_and_goes_on_after_a_restart(rig):
    batch = calls(call("list_files"), write("a"), write("b"))
    async with rig.open(batch, "Done.") as agent:
        parked = await agent.run(**PARK)
        assert parked.status == "parked"
        assert "tool.started" not in [event.type for event in await agent.events()]
        await agent.service.until_idle()  # it holds no task
    async with rig.open() as agent:
        first, second = await agent.service.approvals()
        assert (first.tool, first.arguments) == ("write_file", {"path": "a", "content": "x"})
        await agent.service.decide(first.approval_id, "allow", "ana")
        assert (await agent.service.wait(parked.turn_id)).status == "parked"
        assert list(rig.cwd.iterdir()) == []
        await agent.service.decide(second.approval_id, "allow", "ana")
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
    assert sorted(path.name for path in rig.cwd.iterdir()) == ["a", "b"]


async def test_a_rejection_stops_the_turn_and_the_first_decision_stands(rig):
    async with rig.open(calls(write("a")), {"expect": "Not there.", "text": "Understood."}) as agent:
        parked = await agent.run(**PARK)
        [approval] = await agent.service.approvals("s")
        await agent.service.steer("s", "Said before the rejection.")
        await agent.service.decide(approval.approval_id, "deny", "ana", "Not there.")
        standing = await agent.service.decide(approval.approval_id, "allow", "bo")
        result = await agent.service.wait(parked.turn_id)
        assert (standing.decision, standing.by) == ("deny", "ana")
        assert (result.status, result.denials[0].by) == ("stopped", "ana")
        assert (await agent.run()).text == "Understood."
    assert not (rig.cwd / "a").exists()


async def test_a_deny_rule_added_while_parked_beats_the_approval(rig):
    async with rig.open(calls(write("a")), "Could not.") as agent:
        parked = await agent.run(**PARK)
    async with rig.open(config={"policy": {"deny": ["write_file(a)"]}}) as agent:
        [approval] = await agent.service.approvals()
        await agent.service.decide(approval.approval_id, "allow", "ana")
        assert (await agent.service.wait(parked.turn_id)).denials[0].by == "rule:write_file(a)"
    assert not (rig.cwd / "a").exists()


async def test_a_turn_keeps_its_rules_when_a_process_with_looser_ones_resumes_it(rig):
    (rig.cwd / ".env").write_text("hunter2")
    script = [calls(write("a")), calls(call("read_file", path=".env"), write("b"))]
    async with rig.open(*script, as_daemon=False, config={"policy": {"deny": ["read_file(.env)"]}}) as agent:
        parked = await agent.run(**PARK)
    async with rig.open(config={"policy": {"allow": ["write_file"]}}) as agent:
        [approval] = await agent.service.approvals()
        await agent.service.decide(approval.approval_id, "allow", "ana")
        result = await agent.service.wait(parked.turn_id)
    assert (result.status, [denial.by for denial in result.denials]) == ("parked", ["rule:read_file(.env)"])


@pytest.mark.parametrize(
    ("own", "cause"),
    [({"sandbox": {"kind": "auto"}}, "stricter sandbox"), ({"model": "mine/x"}, "unknown provider")],
)
async def test_a_daemon_that_is_unfit_to_run_a_turn_keeps_the_decision_and_leaves_the_turn(rig, own, cause):
    mine = {"api": "openai-chat", "base_url": rig.server.base_url("openai-chat"), "api_key_env": "TEST_KEY"}
    own = own | {"providers": {"mine": mine}}
    async with rig.open(calls(write("a")), "Done.", as_daemon=False, config=own) as agent:
        parked = await agent.run(**PARK)
    async with rig.open() as daemon:
        behind = await daemon.start()
        [approval] = await daemon.service.approvals()
        await daemon.service.decide(approval.approval_id, "allow", "ana")
        for held_up in (daemon.service.wait(parked.turn_id), daemon.service.wait(behind), daemon.start()):
            with pytest.raises(UsageError, match=cause):
                await held_up
        assert not (rig.cwd / "a").exists()
        async with rig.open("Next.", as_daemon=False, config=own) as agent:
            assert (await agent.service.wait(parked.turn_id)).status == "completed"
        assert (await daemon.service.wait(behind)).text == "Next."


async def test_a_daemon_notices_a_decision_that_did_not_come_through_it(rig):
    async with rig.open(calls(write("a")), "Done.") as daemon, rig.open(as_daemon=False) as other:
        await daemon.run(**PARK)
        await daemon.service.until_idle()
        [approval] = await other.service.approvals()
        await other.service.decide(approval.approval_id, "allow", "ana")
        assert (await other.until_stored("turn.ended")).result.status == "completed"


async def test_an_ended_turns_approval_cannot_be_decided(rig):
    async with rig.open(calls(write("a"))) as agent:
        parked = await agent.run(**PARK)
        [approval] = await agent.service.approvals()
        await agent.service.cancel(parked.turn_id)
        with pytest.raises(Conflict, match="has ended"):
            await agent.service.decide(approval.approval_id, "allow", "ana")


@pytest.mark.parametrize(
    ("decision", "status", "ran"),
    [("approved", "completed", True), ("rejected", "completed", False), ("undecided", "blocked", False)],
)
async def test_the_judge_sees_the_users_intent_and_its_cost_counts(rig, decision, status, ran):
    questions = []

    async def review(question):
        questions.append(question)
        return Judgement(decision, "Because.", Usage(input_tokens=1_000_000))

    request = {"prompt": "Write a.", "mode": "standard", "approver": "judge"}
    result = await rig.run(calls(write("a")), "Done.", request=request, judge=SimpleNamespace(review=review))
    assert (result.status, (rig.cwd / "a").exists()) == (status, ran)
    assert [(q.first_intent, q.latest_intent, q.call.name) for q in questions] == [
        ("Write a.", "Write a.", "write_file")
    ]
    assert result.usage.input_tokens > 1_000_000


async def test_a_judge_that_is_not_there_is_refused(rig):
    with pytest.raises(UsageError, match="no approver 'judge'"):
        await rig.run(request={"approver": "judge"})
