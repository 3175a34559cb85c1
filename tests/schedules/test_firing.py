from types import SimpleNamespace

import anyio
import pytest
from structlog.testing import capture_logs

from agentd.schedules import timer
from ports.errors import Conflict, Forbidden, NotFound, UsageError
from tests.schedules.bench import DONE, instant
from tests.support.scripts import calls, write
from tests.support.waiting import eventually

ASKS = calls(write("note"))


async def test_a_nightly_job_across_both_clock_changes_and_restarts(bench):
    config = {"schedules": {"job": bench.table(cron="30 2 * * *", timezone="Europe/Berlin", missed="skip")}}
    bench.rig.server.add(DONE)

    async def live(start, hours):
        bench.clock.time = instant(start)
        async with bench.open(**config):
            await bench.tick()
            for _ in range(hours * 6):
                await bench.tick(600)
            return await bench.fired()

    await live("2027-03-27T00:00Z", 25)  # stops on the very firing that stands for the skipped 02:30
    spring = await live("2027-03-28T01:00Z", 25)
    assert spring == ["20270327T013000Z", "20270328T010000Z", "20270329T003000Z"]
    await live("2027-10-30T00:00Z", 25)  # stops between the two 02:30s
    autumn = (await live("2027-10-31T01:10Z", 25))[3:]
    assert autumn == ["20271030T003000Z", "20271031T003000Z", "20271101T013000Z"]
    assert len(bench.rig.server.requests) == 6


class Crash(BaseException):
    pass


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("point", ["before deciding", "decided", "submitted", "recorded"])
async def test_a_crash_at_any_point_leaves_exactly_one_turn(bench, monkeypatch, point, edited):
    async with bench.open(DONE, schedules={"job": bench.table(every="1h")}):
        await bench.tick()
        shelf, writes = type(bench.service.ports.journal.shelf), []
        swap, fatal = shelf.swap, 1 if point in ("before deciding", "decided") else 2

        async def dying(*arguments):
            writes.append(arguments)
            if len(writes) < fatal:
                return await swap(*arguments)
            if point in ("decided", "recorded"):
                await swap(*arguments)
            raise Crash

        with monkeypatch.context() as patch:
            patch.setattr(shelf, "swap", dying)
            with pytest.raises(Crash):
                await bench.tick(3600)
    async with bench.open(schedules={"job": bench.table(every="1h", prompt="New." if edited else "Go.")}):
        await bench.service.resume_unfinished()
        await bench.tick(10)
        await bench.tick(10)
        assert await bench.fired() == ["20270101T130000Z"]
        schedule = await bench.only()
        assert (schedule.last.outcome, schedule.last_turn.status) == ("started", "completed")


async def test_rival_timers_start_one_turn(bench):
    async with bench.open(DONE):
        await bench.add(every="1h")
        bench.clock.time += 3600
        async with anyio.create_task_group() as tasks:
            for _ in range(4):
                tasks.start_soon(timer.Timer(bench.service).tick)
        await bench.service.until_idle()
        assert await bench.fired() == ["20270101T130000Z"]


async def test_a_schedule_made_again_under_its_name_is_another(bench):
    async with bench.open(DONE):
        for prompt in ("First.", "Second."):
            await bench.tick(at="2027-01-01T12:00Z")
            await bench.add(at="2027-01-01T13:00", prompt=prompt)
            await bench.tick(3600)
            await bench.tick(3600)
            assert (await bench.only()).state == "done"
            await bench.call("remove", name="job")
        assert sorted(one.title for one in await bench.service.sessions(None, 9)) == ["First.", "Second."]


@pytest.mark.parametrize(("missed", "fired"), [("once", ["20270101T130000Z"]), ("skip", [])])
async def test_firings_missed_while_down(bench, missed, fired):
    async with bench.open(DONE, as_daemon=False):
        await bench.add(every="1h", missed=missed)
    async with bench.open():
        await bench.tick(at="2027-01-05T12:30Z")
        await bench.tick(1)
        schedule = await bench.only()
        assert await bench.fired() == fired
        assert schedule.last.outcome == ("started" if fired else "missed")
        assert schedule.next_at.timestamp() == instant("2027-01-05T13:00Z")


async def test_a_clock_that_goes_back_repeats_nothing_and_silences_nothing(bench):
    async with bench.open(DONE):
        await bench.add(cron="0 * * * *")
        for moment in ("13:00", "12:30", "13:00", "14:00"):
            await bench.tick(at=f"2027-01-01T{moment}Z")
        await bench.tick(at="2031-01-01T00:00Z")
        for moment in ("13:30", "14:00", "15:00"):
            await bench.tick(at=f"2027-01-01T{moment}Z")
        assert await bench.fired() == [
            *(f"20270101T{hour}0000Z" for hour in (13, 14, 15)),
            "20310101T000000Z",
        ]


@pytest.mark.parametrize(("overlap", "parked", "in_all"), [("skip", 1, 1), ("queue", 1, 2), ("allow", 3, 3)])
async def test_overlap_with_a_parked_firing(bench, overlap, parked, in_all):
    async with bench.open(*[ASKS] * parked, DONE):
        await bench.add(every="1h", overlap=overlap, approver="park")
        for _ in range(3):
            await bench.tick(3600)
        assert len(await bench.fired()) == parked
        assert (await bench.only()).last.outcome == ("started" if overlap == "allow" else "skipped")
        await bench.agent.decide_all("allow")
        await bench.service.until_idle()
        await bench.tick(1)
        assert await bench.fired() == [f"20270101T{hour}0000Z" for hour in (13, 14, 15)][:in_all]


async def test_a_refusal_is_shown_and_logged_once_and_the_next_firing_goes_ahead(bench):
    async with bench.open(DONE):
        await bench.add(every="1h")
        bench.rig.cwd.rmdir()
        with capture_logs() as logs:
            for seconds in (3600, 1, 60):
                await bench.tick(seconds)
        last = (await bench.only()).last
        assert last.outcome == "refused"
        assert bench.cwd in last.reason
        assert [(line["event"], line["reason"]) for line in logs] == [("firing refused", last.reason)]
        bench.rig.cwd.mkdir()
        await bench.tick(3600)
        assert await bench.fired() == ["20270101T140000Z"]


async def test_a_full_daemon_is_tried_again_after_a_pause(bench):
    async with bench.open(ASKS, DONE, limits={"max_open_turns": 1}):
        await bench.agent.run(mode="standard", approver="park")
        await bench.add(at="+1m")
        await bench.tick(60)
        schedule = await bench.only()
        assert (schedule.state, schedule.last.outcome) == ("queued", "refused")
        await bench.agent.decide_all("allow")
        await bench.service.until_idle()
        await bench.tick(1)
        assert await bench.fired() == []
        await bench.tick(30)
        assert await bench.fired() == ["20270101T120100Z"]


async def test_a_damaged_record_stops_no_other_schedule_and_gives_way(bench):
    async with bench.open(DONE, schedules={"fixed": bench.table(every="2h")}):
        await bench.add("sound", every="1h")
        for key in ("config/fixed", "added"):
            assert await bench.service.ports.journal.shelf.swap("schedule", key, None, b"{")
        await bench.tick(3600)
        assert await bench.fired() == ["20270101T130000Z"]
        await bench.add("added", every="1h")
        assert [one.name for one in await bench.listed()] == ["added", "fixed", "sound"]


async def test_reloads_are_followed(bench):
    async with bench.open(DONE, schedules={"job": bench.table(every="1h")}):
        await bench.tick()
        await bench.tick(1800)
        await bench.reload(schedules={"job": bench.table(every="1h", prompt="New.")})
        await bench.tick(1800)
        assert [one.title for one in await bench.service.sessions(None, 9)] == ["New."]
        await bench.reload(schedules={"job": bench.table(every="10m")})
        await bench.tick(60)
        await bench.tick(600)
        with pytest.raises(UsageError, match=r"schedules\.job"):
            await bench.reload(schedules={"job": bench.table(every="often")})
        with pytest.raises(Conflict, match="in the config"):
            await bench.call("remove", name="job")
        await bench.reload()
        await bench.tick(3600)
        assert await bench.fired() == ["20270101T130000Z", "20270101T131100Z"]
        assert await bench.service.ports.journal.shelf.items("schedule") == {}


async def test_pause_resume_and_run(bench):
    async with bench.open(DONE, schedules={"job": bench.table(every="1h")}):
        await bench.call("pause", name="job")
        await bench.tick(5400)
        assert (await bench.call("run", name="job")).state == "paused"
        await bench.service.until_idle()
        await bench.call("resume", name="job")
        await bench.tick()
        await bench.tick(1800)
        assert await bench.fired() == ["20270101T133000Z", "20270101T140000Z"]
        with pytest.raises(NotFound, match="did you mean 'job'"):
            await bench.call("run", name="jobs")


async def test_run_keeps_to_the_overlap_rule(bench):
    async with bench.open(ASKS):
        await bench.add(every="1h", approver="park")
        await bench.call("run", name="job")
        with pytest.raises(Conflict, match="still busy"):
            await bench.call("run", name="job")


async def test_the_timer_runs_by_itself_and_a_heartbeat_keeps_one_session(bench, monkeypatch):
    monkeypatch.setattr(timer, "TICK", 0.005)
    async with bench.open(DONE, heartbeat={"cwd": bench.cwd}):
        await eventually(lambda: bench.service.ports.journal.shelf.items("schedule"))
        for beats in (1, 2):
            bench.clock.time += 3600
            await bench.rig.requests(beats)
            await bench.service.until_idle()
        assert [(one.session_id, one.turns) for one in await bench.service.sessions(None, 9)] == [
            ("heartbeat", 2)
        ]


async def test_what_clients_may_ask_binds_adding_and_firing(bench):
    async with bench.open(limits={"max_steps": 5}):
        for keys, complaint in [
            ({"every": "1h", "limits": {"max_steps": 6}}, "can only lower"),
            ({"every": "1h", "model": "nobody/x"}, "nobody"),
            ({"every": "1h", "name": "a/b"}, "cannot be a schedule's name"),
            ({"at": "2026-01-01"}, "has passed"),
        ]:
            with pytest.raises(UsageError, match=complaint):
                await bench.add(**keys)
        await bench.add(every="1h", mode="auto")
        with pytest.raises(Conflict, match="already"):
            await bench.add(every="2h")
        await bench.reload(clients={"modes": ["standard"]})
        await bench.tick(3600)
        assert "clients.modes" in (await bench.only()).last.reason
        with pytest.raises(UsageError, match=r"clients\.modes"):
            await bench.call("run", name="job")
        assert await bench.fired() == []


async def test_users_change_only_their_own(bench):
    ana, ben = (
        SimpleNamespace(name=f"user:{name}", is_operator=False, may_approve=True) for name in ("ana", "ben")
    )
    async with bench.open(schedules={"fixed": bench.table(every="1h")}):
        await bench.call("add", ana, name="hers", **bench.table(every="1h"))
        for verb in ("pause", "resume", "run", "remove"):
            for name in ("hers", "fixed"):
                with pytest.raises(Forbidden):
                    await bench.call(verb, ben, name=name)
        await bench.call("remove", ana, name="hers")
        assert (await bench.only()).name == "fixed"
