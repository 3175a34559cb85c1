import json

import pytest
from msgspec.structs import replace

from agentd.schedules.offer import may_schedule
from ports.family import Parent
from ports.judge import Judgement
from tests.schedules.bench import DONE
from tests.support.embedded import FunctionTool
from tests.support.scripts import call, calls, write

ALLOWED, ASKED = {"allow": ["schedule"]}, {"ask": ["schedule"]}


def create(**keys):
    return call("schedule", operation="create", prompt="Look again.", **keys or {"every": "1h"})


async def results(bench, session_id="s"):
    return [one.result.text for one in await bench.agent.events(session_id) if one.type == "tool.finished"]


async def settings_of_firing(bench):
    return await bench.service.ports.journal.settings_of((await bench.only()).last_turn.turn_id)


async def test_there_is_no_tool_unless_the_operator_names_it(bench):
    (bench.rig.cwd / ".agentd").mkdir()
    (bench.rig.cwd / ".agentd/config.toml").write_text('policy.ask = ["schedule"]')
    async with bench.open(calls(create()), DONE):
        await bench.agent.run()
        assert "no tool named 'schedule'" in (await results(bench))[0]


async def test_it_asks_even_in_auto_and_the_sessions_mode_can_tighten_a_firing(bench):
    async with bench.open(calls(create()), DONE, policy=ASKED):
        parked = await bench.agent.run(approver="park")
        assert (parked.status, await bench.listed()) == ("parked", [])
        [approval] = await bench.agent.decide_all("allow")
        assert approval.arguments == create()["arguments"]
        await bench.service.wait(parked.turn_id)
        await bench.service.change_mode("s", "readonly", "ana")
        await bench.tick(3600)
        assert (await settings_of_firing(bench)).mode == "readonly"


async def test_a_mode_lowered_in_mid_turn_is_the_one_that_is_kept(bench):
    async def lower():
        await bench.service.change_mode("s", "standard", "ana")

    replies = (calls(call("lower")), calls(create()), DONE)
    async with bench.open(*replies, policy=ALLOWED, tools=[FunctionTool("lower", lower)]):
        await bench.agent.run()
        await bench.service.change_mode("s", "auto", "ana")
        await bench.tick(3600)
        assert (await settings_of_firing(bench)).mode == "standard"


async def test_a_firing_has_its_makers_rights_at_most(bench):
    async with bench.open(calls(create()), DONE, policy={**ALLOWED, "deny": ["bash"]}):
        made = await bench.agent.run(
            env={"TOKEN": "granted-value"},
            limits={"max_steps": 7, "timeout": 900},
            capabilities={"tools": ["schedule"]},
        )
        maker = await bench.service.ports.journal.settings_of(made.turn_id)
        await bench.reload(policy=ALLOWED, limits={"timeout": 60})
        await bench.tick(3600)
        firing = await settings_of_firing(bench)
        assert (firing.granted, firing.limits.max_steps, firing.limits.timeout) == ((), 7, 60)
        assert (firing.capabilities, firing.bounds.layers) == (maker.capabilities, maker.bounds.layers)
        assert (await bench.only()).last_turn.status == "completed"
        await bench.reload()
        await bench.tick(3600)
        assert "names `schedule`" in (await bench.only()).last.reason
    child = replace(maker, parent=Parent("s", "t", "c", "s", "t", "trace", 1, 0, "child"))
    assert list(map(may_schedule, (maker, child, replace(maker, deadline=1)))) == [True, False, False]


async def test_its_prompt_is_never_the_users_intent(bench):
    cases = []

    class Judge:
        async def review(self, case, model):
            cases.append(case)
            return Judgement("rejected", "Not asked for.")

    firing = {**calls(write("note")), "expect": "Look again."}
    async with bench.open(calls(create()), "Set.", firing, DONE, policy=ALLOWED, judge=Judge()):
        await bench.agent.run("Watch the build.", mode="auto-with-judge")
        await bench.tick(3600)
    assert [(case.first_intent, case.latest_intent) for case in cases] == [("Watch the build.",) * 2]


async def test_a_turn_sees_and_deletes_only_its_sessions(bench):
    listing = call("schedule", operation="list")
    async with bench.open(calls(create(), listing), "Set.", policy=ALLOWED):
        await bench.add("theirs", every="1h", session_id="s")
        await bench.agent.run()
        name = json.loads((await results(bench))[1])["name"]
        deletions = [call("schedule", operation="delete", name=one) for one in ("theirs", name)]
        for session_id, left in (("other", [name, "theirs"]), ("s", ["theirs"])):
            bench.rig.server.add(calls(*deletions, listing), "Tried.")
            await bench.agent.run(session_id=session_id)
            assert (await results(bench, session_id))[-1] == "This session has no schedules."
            assert [one.name for one in await bench.listed()] == left


async def test_number_and_frequency_are_bounded(bench):
    hasty = [create(every="4m"), create(cron="0,1 9 * * *"), create(at="+1m")]
    distinct = [create(at=f"+{hours}h") for hours in range(1, 10)]
    replies = (calls(*hasty, create(cron="1 * * * *"), *distinct, create()), "Set.")
    async with bench.open(*replies, policy=ALLOWED):
        await bench.agent.run()
        said = await results(bench)
        assert all("at least 5 minutes" in text for text in said[:3])
        assert "first fires at 2027-01-01T13:01" in said[3]
        assert "can have 10 schedules" in said[-1]
        assert len(await bench.listed()) == 10


@pytest.mark.parametrize("mode", ["readonly", "plan"])
async def test_a_reading_turn_cannot_create(bench, mode):
    async with bench.open(calls(create()), DONE, policy=ALLOWED):
        result = await bench.agent.run(mode=mode)
        assert (result.denials[0].by, await bench.listed()) == (f"mode:{mode}", [])


async def test_a_firing_is_exported_like_any_turn(bench, monkeypatch):
    async with bench.open(calls(create()), DONE, policy=ALLOWED):
        await bench.agent.run()
        monkeypatch.setattr(type(bench.service.settings.telemetry), "exports", True)
        await bench.tick(3600)
        assert (await settings_of_firing(bench)).trace.is_recorded
