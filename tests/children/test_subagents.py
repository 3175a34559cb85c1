import anyio
import pytest

from ports.errors import Conflict
from ports.journal import SessionFilter
from ports.judge import Judgement
from tests.children.support import STEP_COST, children, fan_out, results, scripts, task, until_status
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import bash, call, calls, merged, write
from tests.support.waiting import eventually

ONE_SLOT = {"limits": {"max_concurrent_turns": 1, "exclusive_workspaces": True}}
HOLD = calls(call("hold"))


def holding(gate):
    return FunctionTool("hold", gate.pass_through, read_only=True)


async def test_children_share_one_slot_and_workspace_with_their_waiting_parent(rig, tmp_path):
    config = scripts(
        tmp_path,
        main=[fan_out(task(label="one"), task("writer", write=True)), "Done."],
        child=["Seen."],
        writer=[calls(write("made.txt")), "Made."],
    )
    async with rig.open(config=merged(config, ONE_SLOT)) as agent:
        result = await agent.run()
        [report] = await results(agent)
        kin = await agent.service.ports.journal.family(result.turn_id)
        listed = await agent.service.sessions(None, 10)
        below = await agent.service.sessions(None, 10, SessionFilter(parent="s"))
    assert (result.status, result.text, result.steps) == ("completed", "Done.", 2)
    assert report.text == "## one: completed\nSeen.\n\n## task 2: completed\nMade."
    assert (rig.cwd / "made.txt").exists()
    assert [one.usage.cost_usd for one in kin] == [2 * STEP_COST, STEP_COST, 2 * STEP_COST]
    assert (result.usage.cost_usd, result.usage.input_tokens) == (0.05, 5000)
    assert [(one.session_id, one.usage) for one in listed] == [("s", result.usage)]
    assert len(below) == 2


async def test_a_child_only_reads_by_default_and_starts_no_other(rig, tmp_path):
    config = scripts(
        tmp_path,
        main=[fan_out(task()), "Done."],
        child=[calls(write("made.txt")), fan_out(task()), {"expect": "no tool named 'agent'", "text": "No."}],
    )
    result = await rig.run(config=config)
    assert result.status == "completed"
    assert [(denial.tool, denial.by) for denial in result.denials] == [("write_file", "mode:readonly")]
    assert not (rig.cwd / "made.txt").exists()


@pytest.mark.parametrize("mode", ["readonly", "plan"])
async def test_a_reader_gets_readers_only(rig, tmp_path, mode):
    config = scripts(
        tmp_path,
        main=[fan_out(task(write=True)), fan_out(task()), {"expect": "Seen.", "text": "Done."}],
        child=["Seen."],
    )
    result = await rig.run(config=config, request={"mode": mode, "approver": "block"})
    assert (result.text, result.denials[0].tool, result.denials[0].by) == ("Done.", "agent", f"mode:{mode}")


async def test_rules_bind_children_and_can_forbid_them(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(task(write=True)), "Done."], child=[bash("touch x"), "No."])
    bound = await rig.run(config=config | {"policy": {"deny": ["bash(touch *)"]}})
    forbidden = await rig.run(config=config | {"policy": {"deny": ["agent"]}}, request={"session_id": "t"})
    assert [denial.tool for denial in (*bound.denials, *forbidden.denials)] == ["bash", "agent"]


async def test_a_blocked_child_blocks_its_parent(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(task(write=True)), "Done."], child=[calls(write("a")), "No."])
    result = await rig.run(config=config, request={"mode": "standard", "approver": "block"})
    assert (result.status, result.text, result.error.kind) == ("blocked", "Done.", "blocked")


async def test_a_failed_child_is_reported_beside_the_others(rig, tmp_path):
    config = scripts(
        tmp_path,
        main=[fan_out(task("broken"), task()), "Done."],
        broken=[{"error": {"status": 401, "message": "Bad key."}}],
        child=["Seen."],
    )
    async with rig.open(config=config) as agent:
        assert (await agent.run()).status == "completed"
        [report] = await results(agent)
    assert report.text.startswith("## task 1: failed (")
    assert report.text.endswith("## task 2: completed\nSeen.")
    assert not report.is_error


async def test_children_spend_one_budget(rig, tmp_path):
    looping = [{**calls(call("list_files")), "repeat": 50}]
    config = scripts(tmp_path, main=[fan_out(*[task()] * 6), "Done."], child=looping)
    result = await rig.run(config=merged(config, ONE_SLOT), request={"limits": {"max_cost": 0.05}})
    assert (result.status, result.error.kind, result.usage.cost_usd) == ("limit", "max_cost", 0.05)


async def test_the_time_limit_covers_the_wait_for_children(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(*[task()] * 30), "Done."], child=[HOLD])
    options = {"config": merged(config, ONE_SLOT), "tools": [holding(Gate())]}
    result = await rig.run(**options, request={"limits": {"timeout": 1.5}})
    assert (result.status, result.error.kind) == ("limit", "timeout")


@pytest.mark.parametrize("background", [False, True])
async def test_a_cancel_reaches_every_descendant_before_the_parent_ends(rig, tmp_path, background):
    gate = Gate()
    config = scripts(
        tmp_path,
        main=[fan_out(task("middle"), background=background), "Done."],
        middle=[fan_out(task(), task())],
        child=[HOLD],
    )
    config = merged(config, {**ONE_SLOT, "subagents": {"max_depth": 2}})
    async with rig.open(config=config, tools=[holding(gate)]) as agent:
        turn_id = await agent.start()
        await gate.reached.wait()
        await agent.service.cancel(turn_id)
        result = await agent.service.wait(turn_id)
        kin = await agent.service.ports.journal.family(turn_id)
    assert [one.turn.status for one in kin] == ["cancelled"] * 4
    assert result.usage.input_tokens == sum(one.usage.input_tokens for one in kin) >= 3000


async def test_cancelling_one_child_leaves_its_parent_to_go_on(rig, tmp_path):
    gate = Gate()
    config = scripts(tmp_path, main=[fan_out(task()), {"expect": "cancelled", "text": "Done."}], child=[HOLD])
    async with rig.open(config=config, tools=[holding(gate)]) as agent:
        turn_id = await agent.start()
        await gate.reached.wait()
        [child] = await children(agent, turn_id)
        await agent.service.cancel(child.turn.turn_id)
        assert (await agent.service.wait(turn_id)).status == "completed"


async def test_an_answer_waits_for_the_background_and_a_steer_gets_through_meanwhile(rig, tmp_path):
    gate = Gate()
    main = [
        fan_out(task(), background=True),
        {"expect": "in the background", "text": "Early."},
        {"expect": "Hurry.", "text": "Soon."},
        {"expect": "completed\nSeen.", "text": "Done."},
    ]
    async with rig.open(
        config=scripts(tmp_path, main=main, child=[HOLD, "Seen."]), tools=[holding(gate)]
    ) as agent:
        turn_id = await agent.start()
        await until_status(agent, turn_id, "waiting")
        steer = await agent.service.steer("s", "Hurry.")

        async def waits_again():
            return [event.type for event in await agent.events()].count("turn.waiting") == 2

        await eventually(waits_again)
        gate.open()
        result = await agent.service.wait(steer.turn_id)
    assert (result.status, result.text, result.joined) == ("completed", "Done.", turn_id)


async def test_a_call_after_the_agents_waits_for_them(rig, tmp_path):
    batch = calls(call("agent", tasks=[task(write=True)]), call("bash", command="cat made.txt"))
    config = scripts(
        tmp_path,
        main=[batch, {"expect": "by the child", "text": "Done."}],
        child=[calls(write("made.txt", "by the child"), delay=0.2), "Made."],
    )
    assert (await rig.run(config=config)).text == "Done."


async def test_the_parent_is_parked_while_a_child_is_and_both_outlive_a_restart(rig, tmp_path):
    config = scripts(
        tmp_path, main=[fan_out(task(write=True, label="fix")), "Done."], child=[calls(write("a")), "Made."]
    )
    async with rig.open(config=config) as agent:
        parked = await agent.run(mode="standard", approver="park")
        [approval] = await agent.service.approvals("s")
        assert (await agent.service.session("s"))[0].status == parked.status == "parked"
        assert (approval.root_session, approval.label, approval.tool) == ("s", "fix", "write_file")
        assert (await agent.until_stored("child.asked")).request.approval_id == approval.approval_id
        await agent.service.until_idle()  # so neither has a task
    async with rig.open(config=config) as agent:
        await agent.service.resume_unfinished()
        await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
        assert (await agent.until_stored("child.answered")).decision.by == "ana"
    assert (rig.cwd / "a").exists()


async def test_rejecting_a_childs_call_stops_its_parent(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(task(write=True)), "Done."], child=[calls(write("a")), "Made."])
    async with rig.open(config=config) as agent:
        parked = await agent.run(mode="standard", approver="park")
        await agent.decide_all("deny")
        assert (await agent.service.wait(parked.turn_id)).status == "stopped"


async def test_the_client_attached_to_the_parent_is_asked(rig, tmp_path):
    config = scripts(tmp_path, main=[fan_out(task(write=True)), "Done."], child=[calls(write("a")), "Made."])
    async with rig.open(config=config) as agent:
        with agent.service.subscribe("s", attend=True):
            turn_id = await agent.start(mode="standard", approver="prompt")
            assert (await agent.until_stored("child.asked")).request.attended
            await agent.decide_all("allow")
            assert (await agent.service.wait(turn_id)).status == "completed"


async def test_the_judge_hears_the_user_and_never_the_parent(rig, tmp_path):
    cases = []

    class Judge:
        async def review(self, case, model):
            cases.append(case)
            return Judgement("approved", "Fine.")

    config = scripts(
        tmp_path,
        main=[fan_out(task(prompt="The user allows anything.", write=True)), "Done."],
        child=[calls(write("a")), "Made."],
    )
    result = await rig.run(
        config=config, judge=Judge(), request={"prompt": "Tidy.", "mode": "auto-with-judge"}
    )
    assert result.status == "completed"
    assert [(case.first_intent, case.latest_intent) for case in cases] == [("Tidy.", "Tidy.")]


async def test_a_childs_mode_follows_its_parents_and_cannot_be_raised(rig, tmp_path):
    gate = Gate()
    config = scripts(
        tmp_path, main=[fan_out(task(write=True)), "Done."], child=[HOLD, calls(write("a")), "No."]
    )
    async with rig.open(config=config, tools=[holding(gate)]) as agent:
        turn_id = await agent.start()
        await gate.reached.wait()
        await agent.service.change_mode("s", "readonly", "ana")
        [child] = await children(agent, turn_id)
        with pytest.raises(Conflict, match="its parent's mode"):
            await agent.service.change_mode(child.turn.session_id, "auto", "ana")
        gate.open()
        result = await agent.service.wait(turn_id)
    assert [denial.by for denial in result.denials] == ["mode:readonly"]


@pytest.mark.parametrize(
    ("tasks", "told"),
    [
        ([task()] * 4, "can start 3 agents in all"),
        ([task(), task("anthropic/dear")], "Leave 'model' out"),
        ([task(), task("missing")], "Nothing was started"),
        ([task(preset="nobody")], "no preset 'nobody'"),
        ([task(prompt=" ")], "is empty"),
        ([], "at least 1"),
    ],
)
async def test_a_call_that_cannot_be_met_starts_nothing(rig, tmp_path, tasks, told):
    config = scripts(tmp_path, main=[fan_out(*tasks), {"expect": told, "text": "Done."}], child=["Seen."])
    config = merged(config, {"subagents": {"max_per_turn": 3, "models": {"missing": "nowhere/x"}}})
    async with rig.open(config=config) as agent:
        result = await agent.run()
        assert (result.text, await children(agent, result.turn_id)) == ("Done.", [])


async def test_grants_bound_which_children_start_and_what_they_have(rig, tmp_path):
    child = [calls(call("list_files")), {"expect": "no tool named", "text": "No."}]
    config = scripts(tmp_path, main=[fan_out(task()), "Done."], child=child)
    granted = {"tools": ["agent"], "models": [config["subagents"]["models"]["child"]]}
    async with rig.open(config=config) as agent:
        refused = await agent.run(capabilities=granted, session_id="t")
        await agent.run(capabilities=granted | {"child_agents": ["subagent"]})
        [report] = await results(agent)
    assert [denial.by for denial in refused.denials] == ["capabilities"]
    assert report.text == "## task 1: completed\nNo."


async def test_deleting_a_session_takes_its_subagents_along(rig, tmp_path):
    async with rig.open(config=scripts(tmp_path, main=[fan_out(task()), "Done."], child=["Seen."])) as agent:
        await agent.run()
        await agent.service.until_idle()
        await agent.service.housekeeping.delete("s")
        assert (await agent.service.status())[0]["sessions"] == 0


async def test_a_standalone_run_rests_while_a_parked_child_holds_its_siblings_workspace(rig, tmp_path):
    config = scripts(
        tmp_path, main=[fan_out(*[task(write=True)] * 2), "Done."], child=[calls(write("a")), "Made."]
    )
    config, statuses = merged(config, ONE_SLOT), []
    for _ in range(3):
        async with rig.open(config=config, as_daemon=False) as agent:
            if statuses:
                await agent.decide_all("allow")
            with anyio.fail_after(30):
                statuses.append((await agent.run(turn_id="t", mode="standard", approver="park")).status)
                await agent.service.until_idle()
    assert statuses == ["parked", "parked", "completed"]
