from types import SimpleNamespace

import pytest

from agentd.api import Conflict, Judgement, Usage, UsageError
from tests.support.embedded import Clock
from tests.support.scripts import bash, call, calls, edit, write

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

    async def review(case, model):
        questions.append(case)
        return Judgement(decision, "Because.", Usage(input_tokens=1_000_000))

    request = {"prompt": "Write a.", "mode": "standard", "approver": "judge"}
    result = await rig.run(calls(write("a")), "Done.", request=request, judge=SimpleNamespace(review=review))
    assert (result.status, (rig.cwd / "a").exists()) == (status, ran)
    assert [(q.first_intent, q.latest_intent, q.tool) for q in questions] == [
        ("Write a.", "Write a.", "write_file")
    ]
    assert result.usage.input_tokens > 1_000_000


async def test_a_judge_that_is_not_there_is_refused(rig):
    with pytest.raises(UsageError, match=r"judge\.model: .* unknown provider"):
        await rig.run(request={"approver": "judge"}, config={"judge": {"model": "nowhere/x"}})


async def test_a_person_sees_each_change_on_top_of_the_earlier_ones(rig):
    (rig.cwd / "a").write_text("one\n")
    async with rig.open(calls(edit("a", "one", "two"), edit("a", "two", "three")), "Done.") as agent:
        parked = await agent.run(**PARK)
        diffs = [approval.diff.split("@@\n")[1] for approval in await agent.decide_all("allow")]
        assert diffs == ["-one\n+two\n", "-two\n+three\n"]
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
    assert (rig.cwd / "a").read_text() == "three\n"


@pytest.mark.parametrize(
    ("before", "change"), [("one\n", edit("a", "one", "two")), ("one\n", write("a")), (None, write("a"))]
)
async def test_an_approved_change_fails_if_its_file_has_changed(rig, before, change):
    if before:
        (rig.cwd / "a").write_text(before)
    async with rig.open(calls(change), {"expect": "has changed since", "text": "OK."}) as agent:
        parked = await agent.run(**PARK)
        (rig.cwd / "a").write_text("one\nsomebody's work\n")
        await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).text == "OK."
    assert (rig.cwd / "a").read_text() == "one\nsomebody's work\n"


async def test_nobody_is_asked_about_an_edit_that_cannot_apply(rig):
    (rig.cwd / "a").write_text("one\n")
    result = await rig.run(
        calls(edit("a", "two", "three")), {"expect": "not found", "text": "OK."}, request=PARK
    )
    assert (result.status, rig.stored("approval.requested")) == ("completed", [])


@pytest.mark.parametrize("change", [write(".env"), edit(".env", "KEY=hunter3", "x")])
async def test_a_preview_does_not_quote_a_file_that_the_agent_may_not_read(rig, change):
    (rig.cwd / ".env").write_text("KEY=hunter2\n")
    result = await rig.run(calls(change), request=PARK, config={"policy": {"ask": ["read_file(.env)"]}})
    assert (result.status, "hunter2" in repr(rig.events)) == ("parked", False)


async def test_an_approval_for_the_session_covers_the_same_file_or_command_and_no_more(rig):
    async with rig.open(calls(write("a"), call("bash", command="touch b")), "Done.") as agent:
        parked = await agent.run(**PARK)
        await agent.decide_all("allow", scope="session")
        await agent.service.wait(parked.turn_id)
    (other := rig.cwd.with_name("other")).mkdir()
    again = calls(edit("a", "x", "y"), call("bash", command="touch b", timeout=9))
    async with rig.open(again, "Done.") as agent:
        assert (await agent.run(mode="standard", approver="block")).status == "completed"
        assert (rig.cwd / "a").read_text() == "y"
        for reply, options in [
            (calls(write("c")), {}),
            (bash("touch b c"), {}),
            (bash("touch b"), {"cwd": str(other)}),
            (bash("touch b"), {"session_id": "another"}),
            (bash("touch b"), {"mode": "readonly"}),
        ]:
            rig.server.add(reply, "Done.")
            result = await agent.run(**{"mode": "standard", "approver": "block", **options})
            assert len(result.denials) == 1, (reply, options)


async def test_an_approval_once_covers_only_that_call(rig):
    async with rig.open(bash("touch a"), {"expect": "Mind the gap.", **bash("touch a")}) as agent:
        parked = await agent.run(**PARK)
        await agent.decide_all("allow", "Mind the gap.")
        assert (await agent.service.wait(parked.turn_id)).status == "parked"


async def test_an_approvers_message_arrives_even_if_the_call_is_then_not_run(rig):
    async with rig.open(calls(write("a")), "Seen.") as agent:
        parked = await agent.run(**PARK)
        (rig.cwd / "a").write_text("changed meanwhile")
        await agent.decide_all("allow", "Leave b alone.")
        await agent.service.wait(parked.turn_id)
    *_, result, remark = rig.server.requests[-1].body["messages"]
    assert "the file has changed" in result["content"]
    assert "Leave b alone." in str(remark["content"])


@pytest.mark.parametrize("noticed_by", ["the daemon", "wait", "a late decision"])
async def test_an_approval_that_expires_is_denied_and_the_turn_goes_on(rig, noticed_by):
    clock, config = Clock(), {"policy": {"approval_expiry": 3600}}
    options = {"as_daemon": noticed_by == "the daemon", "clock": clock}
    async with rig.open(
        calls(write("a")), {"expect": "expired", "text": "OK."}, config=config, **options
    ) as agent:
        parked = await agent.run(**PARK, limits={"timeout": 600})
        clock.ahead = 3000
        [approval] = await agent.service.approvals()
        clock.ahead = 3601
        if noticed_by == "the daemon":
            await agent.until_stored("turn.ended")
        elif noticed_by == "a late decision":
            standing = await agent.service.decide(approval.approval_id, "allow", "ana")
            assert (standing.decision, standing.by, standing.lapsed) == ("deny", "expiry", True)
        result = await agent.service.wait(parked.turn_id)
    assert (result.status, result.denials[0].by, (rig.cwd / "a").exists()) == ("blocked", "expiry", False)


@pytest.mark.parametrize(
    ("decision", "options"), [("deny", {"scope": "session"}), ("allow", {"mode": "auto"})]
)
async def test_a_decision_that_does_not_fit_is_refused_and_decides_nothing(rig, decision, options):
    async with rig.open(calls(write("a"))) as agent:
        await agent.run(**PARK)
        with pytest.raises(UsageError):
            await agent.decide_all(decision, **options)
        assert len(await agent.service.approvals()) == 1
