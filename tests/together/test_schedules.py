"""Schedules that meet a budget or an approval, and who hears of it."""

import msgspec
import pytest

from agentd.cli.schedules import _note
from tests.children.support import workspace
from tests.support.scripts import MODELS, calls, write

PRICED = {"models": {MODELS["openai-chat"]: {"input_price": 1, "output_price": 0}}}
CAPPED = {**PRICED, "agents": {"ana": {"max_daily_cost": 1}}}
DEAR = {"usage": {"input_tokens": 2_000_000}}
HOUR = 3600


@pytest.fixture(autouse=True)
def ana(rig):
    workspace(rig.cwd, ana=None)


async def note(bench):
    return _note(msgspec.json.decode(msgspec.json.encode(await bench.only())))


def told(posts):
    return [post.json["data"]["status"] for post in posts]


async def test_a_spent_day_is_told_and_leaves_the_agents_history_alone(bench, rig, receiver):
    async with bench.open(calls(write("a"), **DEAR), "Done.", **CAPPED, **receiver.config()):
        await bench.add(every="1h", agent="ana", mode="auto", prompt="Tidy up.")
        await bench.tick(HOUR)
        [post] = await receiver.got(1)
        assert all(part in post.json["text"] for part in ("`job`", "`ana`", "agents.ana.max_daily_cost"))
        assert post.json["data"]["schedule"] == "job"
        assert "limit: today's turns have cost $2 of $1" in await note(bench)
        for _ in range(3):
            await bench.tick(HOUR)
        assert "refused: today's turns have cost $2 of $1" in await note(bench)
        assert (rig.cwd / "ana/session.jsonl").read_text().count("Tidy up.") == 1
        assert (await receiver.got(2))[1].json["type"] == "schedule.refused"
        await bench.tick(at="2027-01-02T00:00Z")
        assert (told(await receiver.got(3)), await note(bench)) == (["limit", "failed", "completed"], "")


async def test_each_day_that_others_have_spent_is_told(bench, receiver):
    async with bench.open({"text": "Done.", "repeat": 2, **DEAR}, **CAPPED, **receiver.config(on=["limit"])):
        await bench.add(cron="0 13,14 * * *", agent="ana")
        for day in (1, 2):
            await bench.tick(at=f"2027-01-0{day}T12:30Z")
            await bench.agent.run(agent="ana", session_id=None)
            for hour in (13, 14):
                await bench.tick(at=f"2027-01-0{day}T{hour}:00Z")
        assert told(await receiver.got(2)) == ["limit", "limit"]
        assert len(await bench.fired()) == 2


async def test_a_raised_cap_lets_the_next_firing_run(bench):
    async with bench.open(calls(write("a"), **DEAR), "Done.", **CAPPED):
        await bench.add(every="1h", agent="ana", mode="auto")
        await bench.tick(HOUR)
        await bench.reload(**PRICED, agents={"ana": {"max_daily_cost": 5}})
        await bench.tick(HOUR)
        assert (await bench.only()).last_turn.status == "completed"


async def test_a_firings_own_budget_is_fresh_each_time(bench):
    async with bench.open(calls(write("a"), **DEAR), "Done.", **PRICED):
        await bench.add(every="1h", agent="ana", mode="auto", limits={"max_cost": 1})
        await bench.tick(HOUR)
        assert "limits.max_cost" in await note(bench)
        await bench.tick(HOUR)
        assert (await bench.only()).last_turn.status == "completed"


async def test_an_approval_that_expires_is_told_twice_and_frees_the_schedule(bench, rig, receiver):
    config = {"policy": {"approval_expiry": 1.5 * HOUR}, **receiver.config()}
    async with bench.open(calls(write("a")), "Could not.", "Done.", **config):
        await bench.add(every="1h", agent="ana", mode="standard", approver="park")
        await bench.tick(HOUR)
        [asked] = await receiver.got(1)
        assert asked.json["data"]["approvals"][0]["expires_at"].startswith("2027-01-01T14:30")
        await bench.tick(HOUR)
        assert (await note(bench)).startswith("skipped")
        bench.clock.time += HOUR // 2 + 1
        assert await bench.service.approvals() == []
        assert "expired" in (await receiver.got(2))[1].json["text"]
        await bench.tick(HOUR // 2)
        assert told(await receiver.got(3)) == ["parked", "blocked", "completed"]
    assert not (rig.cwd / "a").exists()
