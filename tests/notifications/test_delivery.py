"""What is sent, when, and how often."""

import json

import pytest
from structlog.testing import capture_logs

from adapters.notifications import courier, dispatch
from adapters.notifications.backlog import Backlog
from agentd.api import Settings
from tests.support.embedded import Clock
from tests.support.scripts import bash, call, calls, config_for
from tests.support.waiting import eventually

PARKING = {"mode": "standard", "approver": "park"}
STANDALONE = {"as_daemon": False}


async def backlog(agent, name="ops"):
    return await Backlog(agent.service.ports.journal.shelf, name).state()


async def settled(agent, name="ops"):
    async def is_settled():
        last, state = await agent.service.ports.journal.last_outcome(), await backlog(agent, name)
        return state and state.after == last and not state.owed

    await eventually(is_settled)


async def resting(agent, attempts):
    async def entry():
        return [one for one in (await backlog(agent)).owed if one.attempts == attempts and not one.sending]

    return (await eventually(entry))[0]


async def test_a_new_target_hears_nothing_old_and_misses_nothing_since(rig, receiver):
    await rig.run("before")
    await rig.run("first", config=receiver.config(), **STANDALONE)
    await rig.run("by a run with no target", **STANDALONE)
    async with rig.open(config=receiver.config()) as agent:
        await settled(agent)
    assert receiver.texts() == ["first", "by a run with no target"]


async def test_a_reload_adds_a_target_at_once_and_a_removed_one_comes_back_as_new(rig, receiver):
    with_it, without = (Settings(**config_for(rig.server, **c)) for c in (receiver.config(), {}))
    async with rig.open("one", "two") as agent:
        await agent.service.housekeeping.reload(with_it)
        await agent.run()
        await settled(agent)
        await agent.service.housekeeping.reload(without)

        async def is_forgotten():
            return await backlog(agent) is None

        await eventually(is_forgotten)
        await agent.run()
    await rig.run("three", config=receiver.config())
    assert receiver.texts() == ["one", "three"]


async def test_a_standalone_run_that_parks_tells_what_to_decide(rig, receiver):
    async with rig.open(bash("touch a"), config=receiver.config(), **STANDALONE) as agent:
        await agent.run(**PARKING)
        [approval] = await agent.service.approvals()
    [post] = receiver.posts
    [told] = post.json["data"]["approvals"]
    assert (post.json["type"], post.json["data"]["status"]) == ("turn.parked", "parked")
    assert (told["tool"], told["arguments"], told["reason"]) == (
        "bash",
        {"command": "touch a"},
        approval.reason,
    )
    assert told["approve"] == f"agentd approve {approval.approval_id}"
    assert told["approve"] in post.json["text"]


async def test_a_park_that_was_decided_meanwhile_is_not_told(rig, receiver):
    receiver.answer, clock = lambda post: 503, Clock()
    async with rig.open(
        bash("touch a"), "done", config=receiver.config(retry_delay=200), clock=clock
    ) as agent:
        parked = await agent.run(**PARKING)
        await resting(agent, 1)
        receiver.answer = lambda post: 200
        await agent.decide_all("allow")
        await agent.service.wait(parked.turn_id)
        clock.ahead = 201
        await settled(agent)
    assert [post.json["data"]["status"] for post in receiver.posts] == ["parked", "completed"]


async def test_a_childs_park_names_the_root_and_its_end_is_told_only_on_request(rig, receiver):
    config = {"notifications": [receiver.target(), receiver.target("all", children=True)]}
    fan_out = calls(call("agent", tasks=[{"prompt": "Touch it.", "label": "toucher", "write": True}]))
    async with rig.open(fan_out, bash("touch a"), "child", "root", config=config) as agent:
        parked = await agent.run(**PARKING)
        data = (await receiver.got(2))[0].json["data"]
        await agent.decide_all("allow")
        await agent.until_stored("turn.ended")
    assert (data["root_session_id"], data["root_turn_id"], data["label"]) == ("s", parked.turn_id, "toucher")
    assert data["session_id"] != "s"
    told = [(post.path, post.json["data"]["text"]) for post in receiver.posts[2:]]
    assert sorted(told) == [("/hook/all", "child"), ("/hook/all", "root"), ("/hook/ops", "root")]


async def test_filters_by_status_and_agent(rig, receiver):
    config = {**receiver.config(on=["failed"], agents=["nightly"]), "agents": {"nightly": {}}}
    refusal = {"error": {"status": 401}}
    async with rig.open("fine", refusal, refusal, config=config) as agent:
        await agent.run(agent="nightly")
        await agent.run()
        wanted = await agent.run(agent="nightly")
    assert [post.json["data"]["turn_id"] for post in receiver.posts] == [wanted.turn_id]


async def test_a_daemon_and_a_standalone_run_never_both_send(rig, receiver):
    async with rig.open({"text": "ok", "repeat": 8}, config=receiver.config()) as daemon:
        async with rig.open(config=receiver.config(), **STANDALONE) as run:
            turns = [(await run.run()).turn_id for _ in range(8)]
        await settled(daemon)
    assert sorted(post.json["data"]["turn_id"] for post in receiver.posts) == sorted(turns)


async def test_a_hanging_target_holds_up_no_turn_and_no_other(rig, receiver):
    receiver.answer = lambda post: None if post.path.endswith("dead") else 200
    config = {"notifications": [receiver.target("dead", timeout=120), receiver.target()]}
    async with rig.open("one", "two", config=config) as agent:
        await agent.run()
        await agent.run()
        await settled(agent)
        assert len((await backlog(agent, "dead")).owed) in (1, 2)
    receiver.answer = lambda post: 200
    async with rig.open(config=config) as agent:  # the stop gave its claim back
        await settled(agent, "dead")
    assert [post.json["data"]["text"] for post in receiver.posts if "ops" in post.path] == ["one", "two"]


async def test_backoff_doubles_up_to_a_cap_under_one_id_and_ends(rig, receiver):
    receiver.answer, clock, waits = lambda post: 500, Clock(), []
    async with rig.open("ok", config=receiver.config(retry_delay=100, retry_for=800), clock=clock) as agent:
        await agent.run()
        for attempts in (1, 2, 3, 4):
            await resting(agent, attempts)
            clock.ahead += 30
            waits.append(round((await resting(agent, attempts)).due - clock.now() + 30, -2))
            clock.ahead += waits[-1] - 30
        await settled(agent)
    assert waits == [100, 200, 300, 300]
    assert [post.headers["webhook-id"] for post in receiver.posts] == [receiver.posts[0].json["id"]] * 5


async def test_retry_after_is_obeyed_and_a_clock_set_back_delays_nothing(rig, receiver):
    receiver.answer, clock = lambda post: (429, {"retry-after": "9" * 400}), Clock()
    async with rig.open("ok", config=receiver.config(), clock=clock) as agent:
        await agent.run()
        assert 200 < (await resting(agent, 1)).due - clock.now() <= 300
        receiver.answer, clock.ahead = lambda post: 200, -86400
        await settled(agent)


@pytest.mark.parametrize("status", [400, 500])
async def test_a_poisoned_message_blocks_no_later_one(rig, receiver, status):
    receiver.answer = lambda post: status if post.json["data"]["text"] == "poison" else 200
    async with rig.open("poison", "good", config=receiver.config()) as agent:
        await agent.run()
        await agent.run()
        await eventually(lambda: "good" in receiver.texts())
        if status == 400:
            await settled(agent)
            assert receiver.texts().count("poison") == 3


async def test_an_outage_longer_than_the_backlog_loses_nothing(rig, receiver, monkeypatch):
    monkeypatch.setattr(courier, "_MOST_OWED", 2)
    receiver.answer = lambda post: 503
    async with rig.open(*"abcde", config=receiver.config()) as agent:
        for _ in range(5):
            await agent.run()
        await eventually(lambda: "b" in receiver.texts())
        assert len((await backlog(agent)).owed) == 2
        receiver.answer = lambda post: 200
        await settled(agent)
    assert set(receiver.texts()) == set("abcde")


async def test_a_standalone_run_gives_up_says_so_and_the_next_one_delivers(rig, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_URL", f"{receiver.url}/a-secret-path")
    config = {"notifications": [{"name": "ops", "url_env": "HOOK_URL", "retry_delay": 60}]}
    receiver.answer, clock = lambda post: (307, {"location": f"{receiver.url}/elsewhere"}), Clock()
    with capture_logs() as logs:
        assert (await rig.run("one", config=config, **STANDALONE)).status == "completed"
    warnings = [line for line in logs if line["log_level"] == "warning"]
    assert [line["event"] for line in warnings] == [
        "notification failed",
        "notifications are left for the next run",
    ]
    assert "secret" not in json.dumps(warnings)
    receiver.answer, clock.ahead = lambda post: 200, 61
    await rig.run("two", config=config, clock=clock, **STANDALONE)
    assert sorted(receiver.texts()) == ["one", "one", "two"]
    assert {post.path for post in receiver.posts} == {"/hook/a-secret-path"}


async def test_a_command_that_runs_no_turn_does_not_wait_for_a_hanging_target(rig, receiver, monkeypatch):
    monkeypatch.setattr(dispatch, "_BRIEFLY", 0.05)
    receiver.answer, config = lambda post: None, receiver.config(timeout=120)
    await rig.run("owed", config=config)
    with capture_logs() as logs:
        async with rig.open(config=config, **STANDALONE):
            pass
    assert [line["event"] for line in logs] == ["notifications are left for the next run"]
