"""A turn that waits, while something else changes under it."""

import re

import pytest

from agentd.api import Settings
from tests.children.support import fan_out, results, scripts, task
from tests.support.scripts import MODELS, bash, call, calls, config_for, write
from tests.support.waiting import eventually

PARK = {"mode": "standard", "approver": "park"}
SCHEMA = {"type": "object", "properties": {"port": {"type": "integer"}}, "required": ["port"]}


@pytest.mark.parametrize("in_child", [False, True])
async def test_a_rule_that_a_reload_adds_beats_a_parked_approval(rig, tmp_path, in_child):
    writes = [calls(write("a"), write("b")), "Done."]
    config = scripts(
        tmp_path, main=[fan_out(task(write=True)), "Done."] if in_child else writes, child=writes
    )
    async with rig.open(config=config) as agent:
        turn = (await agent.run(**PARK)).turn_id
        stricter = config_for(rig.server, **config, policy={"deny": ["write_file(a)"]})
        await agent.service.housekeeping.reload(Settings(**stricter))
        await agent.decide_all("allow")
        result = await agent.service.wait(turn)
    assert (result.status, [denial.arguments["path"] for denial in result.denials]) == ("completed", ["a"])
    assert [path.name for path in rig.cwd.iterdir()] == ["b"]


async def test_a_plan_is_put_forward_only_once_its_background_children_have_reported(rig, tmp_path):
    main = [fan_out(task(), background=True), "A first plan.", {"expect": "Blue", "text": "Paint it blue."}]
    main += [fan_out(task("writer", write=True), background=True), "Started.", "Done."]
    asks = [calls(call("ask_user", question="Which?")), "Blue."]
    config = scripts(tmp_path, main=main, child=asks, writer=[calls(write("blue")), "Painted."])
    async with rig.open(config=config) as agent:
        turn = (await agent.run(mode="plan", approver="park")).turn_id
        await agent.until_stored("turn.waiting")
        assert [one.kind for one in await agent.decide_all("allow", "Blue")] == ["question"]
        await agent.until_stored("turn.parked")
        [plan] = await agent.decide_all("allow", mode="auto")
        assert plan.arguments == {"plan": "Paint it blue."}
        assert (await agent.service.wait(turn)).status == "completed"
    assert (rig.cwd / "blue").exists()


async def test_a_job_that_a_summary_leaves_out_is_still_listed_and_reported(rig):
    job = call("bash", command="until [ -e go ]; do sleep 0.01; done; echo finished", background=True)
    replies = [calls(job), "Started.", "- Nothing of note."]
    replies += [calls(call("read_job")), "Waiting.", {"expect": "| finished", "text": "Done."}]
    async with rig.open(*replies, config={"background": {"wait_at_end": 0}}) as agent:
        await agent.run()
        await agent.run("", task="compact")
        assert (await agent.run()).text == "Waiting."
        (rig.cwd / "go").touch()
        await eventually(lambda: agent.service.ports.journal.has_mail("s"))
        assert (await agent.run()).text == "Done."
        started, listed = await results(agent)
    [job_id] = set(re.findall(r"job_[0-9a-f]{10}", started.text))
    assert (job_id in listed.text, job_id.encode() in rig.server.requests[3].raw) == (True, False)


async def test_a_schema_holds_through_a_compaction_and_a_fallback(rig, tape):
    replies = [bash("seq 2000"), "Prose.", {"fault": "overflow"}, "- Counted.", {"fault": "quota"}]
    config = {"fallback_models": [MODELS["gemini"]]}
    result = await rig.run(
        *replies, '{"port": "x"}', '{"port": 1}', config=config, request={"schema": SCHEMA}
    )
    assert (result.status, result.output) == ("completed", {"port": 1})
    first = next(request for request in rig.server.requests if request.api == "gemini")
    assert any('"required"' in text for text in first.user_texts)
    assert (await tape.replay()).divergence is None
