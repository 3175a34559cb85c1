"""Schedules and notifications with several front doors, on a clock that moves only when it is told to."""

import json

import anyio
import pytest

from agentd.api import Extensions
from agentd.schedules import firing, timer
from agentd.schedules.timer import Timer
from agentd.service.cluster import scheduler
from ports.errors import Conflict
from ports.notifications import SHELF_KIND
from tests.cluster.members import members_of
from tests.schedules.bench import DONE, Bench, FakeClock
from tests.support.scripts import call, calls
from tests.support.waiting import eventually
from tests.together.test_refused_firings import taken_in

pytestmark = pytest.mark.cluster


class Killed(BaseException):
    pass


class Door(Bench):
    def __init__(self, agent, clock):
        self.agent, self.service, self.clock, self.cwd = agent, agent.service, clock, str(agent.cwd)
        self.timer = Timer(self.service)

    async def named(self, name):
        return next(one for one in await self.listed() if one.name == name)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(timer, "TICK", 3600)  # the tests tick by hand
    return FakeClock()


async def door(members, host, clock, **config):
    return Door(await members.door(host, Extensions(clock=clock), **config), clock)


async def tick(*doors, seconds=0):
    """All at once, and again for whoever lost a race."""
    doors[0].clock.time += seconds
    for _ in range(3):
        async with anyio.create_task_group() as tasks:
            for one in doors:
                tasks.start_soon(one.timer.tick)


def fired(cluster, name):
    rows = cluster.sql("SELECT id FROM turns WHERE id LIKE %s ORDER BY id", f"schedule_{name}_%")
    return [turn_id.split("_")[2][9:13] for (turn_id,) in rows]


async def test_each_firing_starts_one_turn_even_if_its_door_dies(cluster, clock, monkeypatch):
    table = {"prompt": "Go.", "cwd": str(cluster.cwd), "every": "1h", "overlap": "allow"}
    config, start_turn = {"schedules": {"fixed": table}, "heartbeat": table}, firing.start_turn
    async with members_of(cluster) as members:
        a, b = [await door(members, host, clock, **config) for host in "ab"]
        await a.call("add", name="added", **table)
        await tick(a, b)
        await tick(a, b, seconds=3600)

        for has_submitted in (False, True):

            async def dying(*arguments, has_submitted=has_submitted):
                if has_submitted:
                    await start_turn(*arguments)
                raise Killed

            clock.time += 3600
            with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
                patch.setattr(firing, "start_turn", dying)
                await Timer(a.service).tick()
            await tick(b)
        await tick(a, b)
    assert [fired(cluster, name) for name in ("fixed", "heartbeat", "added")] == [
        ["1300", "1400", "1500"]
    ] * 3


async def test_a_rolling_change_of_the_config(cluster, clock):
    old = {"prompt": "Old.", "cwd": str(cluster.cwd), "every": "1h", "overlap": "allow"}
    new = old | {"prompt": "New.", "every": "30m"}
    async with members_of(cluster) as members:
        a, b = await door(members, "a", clock, schedules={"job": old}), await door(members, "b", clock)
        shelf = a.service.ports.journal.shelf
        await tick(a)
        await tick(b, seconds=3600)  # which lacks it
        assert ((await b.only()).hosts, fired(cluster, "job")) == (("a",), [])
        await tick(a)

        await members.reload(b.agent, schedules={"job": new})
        await tick(b, a)
        settled = await shelf.items("schedule")
        a.timer = Timer(a.service)  # as after a restart with the old table
        await tick(a, b, seconds=900)
        assert await shelf.items("schedule") == settled
        await tick(a, seconds=900)
        assert (await a.only()).request.prompt == "New."

        await members.reload(b.agent)
        await tick(b, a)
        assert (await b.only()).request.prompt == "Old."
        await tick(a, b, seconds=3600)
        with pytest.raises(Conflict, match="in the config"):
            await a.call("remove", name="job")
        await members.reload(a.agent)
        await tick(a, b, seconds=3600)
        assert await shelf.items("schedule") == {}
    assert fired(cluster, "job") == ["1300", "1330", "1430"]


async def test_a_door_that_cannot_start_a_firing_leaves_it_to_another(cluster, clock):
    local = cluster.folder / "local"
    local.mkdir()
    async with members_of(cluster) as members:
        a = await door(members, "a", clock)
        b = await door(members, "b", clock, clients={"workspace_roots": [str(local)]})
        shelf = a.service.ports.journal.shelf
        await a.add("shared", every="1h", overlap="allow")
        assert (await a.add("local", every="1h", overlap="allow", cwd=str(local))).hosts == ("a",)
        await tick(a, b)

        await tick(b, seconds=3600)
        assert "host b" in (await a.named("shared")).last.reason
        assert (await a.named("local")).last is None
        await tick(a, seconds=600)
        assert (await b.named("shared")).last.outcome == "started"
        assert (fired(cluster, "shared"), fired(cluster, "local")) == (["1300"], ["1300"])

        assert (await b.call("run", name="local")).state == "queued"
        await tick(a)
        turn_id = (await a.named("local")).last_turn.turn_id
        assert fired(cluster, "local") == ["1300", "1310"]
        assert (await a.service.ports.journal.settings_of(turn_id)).pinned_to == "a"

        cluster.cwd.rmdir()  # so that neither can
        await tick(a, b, seconds=3000)
        await tick(a, b, seconds=30)
        settled = await shelf.items("schedule")
        await tick(a, b, seconds=120)
        assert await shelf.items("schedule") == settled
        assert ((last := await a.named("shared")).state, last.last.outcome) == ("active", "refused")


async def test_an_agents_schedule_and_its_notifications(cluster, clock, monkeypatch):
    monkeypatch.setattr(scheduler.ClusterScheduler, "keep_resuming", lambda self: anyio.sleep_forever())
    sent, local = cluster.folder / "sent", cluster.folder / "local"
    local.mkdir()
    target = {
        "name": "log",
        "command": ["sh", "-c", f"cat >/dev/null; echo one >> {sent}"],
        "on": ["completed"],
    }
    cluster.configure(policy={"allow": ["schedule"]})
    cluster.server.add(calls(call("schedule", operation="create", prompt="Again.", every="1h")), DONE)
    async with members_of(cluster) as members:
        a, b = [await door(members, host, clock, notifications=[target]) for host in "ab"]
        await members.worker("a", Extensions(clock=clock))
        shelf = a.service.ports.journal.shelf
        await a.agent.run(cwd=str(local))

        local.rename(local.with_name("unseen"))  # as door b finds it
        submit = b.service.submit

        async def as_the_worker_finds_it(submission):
            local.with_name("unseen").rename(local)
            return await submit(submission)

        monkeypatch.setattr(b.service, "submit", as_the_worker_finds_it)
        await tick(b, seconds=3600)
        await tick(a, b)
        turn_id = (await a.only()).last_turn.turn_id
        assert (await a.service.wait(turn_id)).status == "completed"
        assert len(cluster.sql("SELECT id FROM turns")) == 2

        async def all_sent():
            return b'"after":2,"owed":[]' in (await shelf.items(SHELF_KIND))["log"]

        await eventually(all_sent)
        assert sent.read_text() == "one\n" * 2

        place = await shelf.items(SHELF_KIND)
        await members.stop(b.agent)
        await members.stop(a.agent)
        c = await members.door("c")  # whose config lacks the target
        assert await c.service.ports.journal.shelf.items(SHELF_KIND) == place
        for host, is_kept in (("a", True), ("b", False)):
            await members.door(host)
            assert bool(await c.service.ports.journal.shelf.items(SHELF_KIND)) == is_kept


async def test_a_firing_is_told_once_and_only_if_no_door_starts_it(cluster, clock):
    sent, local = cluster.folder / "sent", cluster.folder / "local"
    local.mkdir()
    sent.touch()
    targets = [{"name": "ops", "command": ["sh", "-c", f"(cat; echo) >> {sent}"], "on": ["failed"]}]
    async with members_of(cluster) as members:
        a = await door(members, "a", clock, notifications=targets)
        b = await door(members, "b", clock, notifications=targets, clients={"workspace_roots": [str(local)]})

        async def told_after_a_minute():
            async def owes_nothing():
                return not await taken_in(a)

            assert len(await taken_in(a)) == 1
            clock.time += 60
            await eventually(owes_nothing)
            return [json.loads(line)["type"] for line in sent.read_text().splitlines() if line]

        await a.add(every="1h", overlap="allow")
        await tick(b, seconds=3600)
        await tick(a)
        assert (await told_after_a_minute(), fired(cluster, "job")) == ([], ["1300"])
        cluster.cwd.rmdir()
        await tick(a, b, seconds=3540)
        assert await told_after_a_minute() == ["schedule.refused"]
