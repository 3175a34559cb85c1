"""A schedule's firing that is refused has no turn, and is told all the same."""

from adapters.notifications import firings
from ports.schedules import REFUSALS
from tests.children.support import workspace
from tests.notifications.test_delivery import backlog, resting
from tests.schedules.bench import DONE
from tests.support.scripts import calls, write
from tests.support.waiting import eventually

HOUR = 3600


async def taken_in(bench, name="ops"):
    """Waits until the target has seen every refusal, and gives what it is then owed."""
    journal = bench.service.ports.journal

    async def has_seen():
        state, refused = await backlog(bench.agent, name), await firings.on_shelf(journal.shelf)
        return set(state.firings) >= set(refused) and state.after == await journal.last_outcome() and state

    return (await eventually(has_seen)).owed


async def sent(bench, receiver, name="ops"):
    async def owes_nothing():
        return not await taken_in(bench, name)

    await eventually(owes_nothing)
    return [post.json["type"] for post in receiver.posts if post.path.endswith(name)]


async def test_a_refusal_is_told_once_a_day_and_anew_after_a_turn(bench, rig, receiver):
    async with bench.open(DONE, **receiver.config()):
        await bench.add(every="1h")
        rig.cwd.rmdir()
        for _ in range(3):
            await bench.tick(HOUR)
            assert await sent(bench, receiver) == ["schedule.refused"]
        await bench.tick(at="2027-01-02T00:00Z")
        assert await sent(bench, receiver) == ["schedule.refused"] * 2
        rig.cwd.mkdir()
        await bench.tick(HOUR)
        rig.cwd.rmdir()
        await bench.tick(HOUR)
        assert (await sent(bench, receiver))[2:] == ["turn.ended", "schedule.refused"]
        reason = (await bench.only()).last.reason
        await bench.call("remove", name="job")
        assert await bench.service.ports.journal.shelf.items(REFUSALS) == {}
    refused, _, ended, _ = (post.json for post in receiver.posts)
    assert len({post.json["id"] for post in receiver.posts}) == 4
    assert (refused.keys(), refused["data"].keys()) == (ended.keys(), ended["data"].keys())
    assert [refused["data"][key] for key in ("status", "schedule", "turn_id")] == ["failed", "job", None]
    assert refused["data"]["error"] == {"kind": "refused", "message": reason}
    assert refused["text"].startswith("agentd: schedule `job` could not start a turn\n`")


async def test_a_broken_agent_folder_is_told_to_the_targets_that_want_it(bench, rig, receiver):
    workspace(rig.cwd, ana=None)
    filters = {
        "hers": {"agents": ["ana"], "on": ["failed"]},
        "his": {"agents": ["ben"]},
        "parks": {"on": ["parked"]},
    }
    async with bench.open(notifications=[receiver.target(name, **keys) for name, keys in filters.items()]):
        await bench.add(every="1h", agent="ana")
        (rig.cwd / "ana/runtime.json").write_text("{not json")
        await bench.tick(HOUR)
        assert [await sent(bench, receiver, name) for name in filters] == [["schedule.refused"], [], []]
    assert all(part in receiver.posts[0].json["text"] for part in ("`ana`", "runtime.json"))


async def test_it_is_retried_across_a_restart_and_is_old_news_after_a_day(bench, rig, receiver):
    receiver.answer = lambda post: 503
    async with bench.open(**receiver.config(retry_delay=200)):
        await bench.add(at="+1h")
        rig.cwd.rmdir()
        await bench.tick(HOUR)
        await resting(bench.agent, 1)
    receiver.answer = lambda post: 204
    bench.clock.time += 25 * HOUR
    async with bench.open(notifications=[receiver.target(), receiver.target("new")]):
        assert [await sent(bench, receiver, name) for name in ("ops", "new")] == [
            ["schedule.refused"] * 2,
            [],
        ]
    assert receiver.posts[0].body == receiver.posts[1].body


async def test_a_full_daemon_is_told_only_if_the_firing_has_not_started_within_a_minute(bench, receiver):
    config = {"limits": {"max_open_turns": 1}, **receiver.config(on=["failed"])}
    async with bench.open(calls(write("a")), "Done.", "Done.", calls(write("b")), **config):
        await bench.add(every="1h")
        await bench.agent.run(mode="standard", approver="park")
        await bench.tick(HOUR)
        assert [owed.attempts for owed in await taken_in(bench)] == [0]
        await bench.agent.decide_all("allow")
        await bench.service.until_idle()
        await bench.tick(30)
        await bench.tick(30)
        assert (await sent(bench, receiver), len(await bench.fired())) == ([], 1)

        await bench.agent.run(mode="standard", approver="park")
        for seconds in (HOUR, 30, 30):
            await bench.tick(seconds)
        assert await sent(bench, receiver) == ["schedule.refused"]
