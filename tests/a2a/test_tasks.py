"""Handing tasks to the official SDK's server, through the real container."""

import logging

import pytest
from starlette.responses import Response

from tests.a2a.conftest import TOKEN, notices, peer, pending, query, results, rpc_error, send, task_id
from tests.support.waiting import eventually

NO_WAIT = {"wait_at_end": 0}


@pytest.mark.parametrize(
    ("path", "binding", "version"),
    [("/rpc", "JSONRPC", "1.0"), ("/rest", "HTTP+JSON", "1.0"), ("/rpc", "JSONRPC", "0.3")],
)
async def test_an_answer_waits_for_the_result_which_comes_as_a_notice(rig, remote, path, binding, version):
    remote.offer(remote.url + path, binding, version)
    replies = (send("slow 42 papers"), "Waiting.", {"text": "There are 42.", "expect": "| 42 papers"})
    async with rig.open(*replies, config=peer(remote)) as agent:
        turn = await agent.start(traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
        await rig.requests(2)
        remote.may_finish.set()
        assert (await agent.service.wait(turn)).text == "There are 42."
        [notice] = notices(await agent.events())
    assert "is complete" in notice
    assert "untrusted" in notice
    assert {request["authorization"] for request in remote.requests} == {f"Bearer {TOKEN}"}
    assert "a" * 32 in remote.requests[1]["traceparent"]


async def test_the_card_is_a_read_and_is_quoted(rig, remote):
    config = peer(remote, url=f"{remote.url}/.well-known/agent-card.json", token_header="X-Key")
    await rig.run(query(), "Done.", config=config, request={"mode": "readonly"})
    assert "| Researcher 1.2\n| Looks things up.\n| Skill Find: Finds papers." in results(rig.events)[0].text
    assert remote.requests[0]["x-key"] == TOKEN
    assert "authorization" not in remote.requests[0]


async def test_the_libraries_log_neither_the_request_nor_the_card(rig, remote, caplog):
    caplog.set_level(logging.INFO)
    await rig.run(query(), "Done.", config=peer(remote))
    assert "Researcher" in results(rig.events)[0].text
    assert not [each for each in caplog.records if each.name.startswith(("a2a.client", "httpx2"))]


async def test_a_plain_reply_is_the_result_and_can_be_followed_up(rig, remote):
    async with rig.open(send("reply hello"), "Done.", config=peer(remote)) as agent:
        await agent.run()
        events = await agent.events()
        assert results(events)[0].text.endswith("| hello")
        rig.server.add(send("reply again", task_id=task_id(events)), "Done.")
        await agent.run()
        assert notices(await agent.events()) == []
    assert remote.contexts == [remote.contexts[0]] * 2


async def test_a_task_that_needs_input_is_answered(rig, remote):
    async with rig.open(send("ask Which year?"), {"text": "Hm.", "repeat": 2}, config=peer(remote)) as agent:
        turn = await agent.start()
        await rig.requests(2)
        remote.may_finish.set()
        first = await agent.service.wait(turn)
        remote.may_finish.clear()
        [question] = notices(events := await agent.events())
        assert "needs input" in question
        assert question.endswith("| Which year?")
        rig.server.add(send("slow 1999", task_id=task_id(events)), "Waiting.", "Got it.")
        turn = await agent.start()
        await rig.requests(5)
        remote.may_finish.set()
        assert (first.status, (await agent.service.wait(turn)).text) == ("completed", "Got it.")
        assert notices(await agent.events())[1].endswith("| 1999")


async def test_a_late_result_waits_for_the_next_turn_and_can_be_queried(rig, remote):
    async with rig.open(send("slow late"), "Sent.", config=peer(remote, NO_WAIT)) as agent:
        assert (await agent.run()).text == "Sent."
        task = task_id(await agent.events())
        rig.server.add(query(task_id=task), send("more", task_id=task), "Not yet.")
        await agent.run()
        looked, refused = results(await agent.events())[1:]
        assert "still being worked on" in looked.text
        assert refused.text.startswith("Not sent")
        remote.may_finish.set()
        await eventually(lambda: not pending(rig.home))
        rig.server.add({"text": "Here.", "expect": "| late"}, query(task_id=task), "Done.")
        assert (await agent.run()).text == "Here."
        await agent.run(session_id="other")
        assert "has handed no task" in results(await agent.events("other"))[0].text


async def test_cancelling_the_turn_cancels_the_task(rig, remote):
    async with rig.open(send("slow x"), "Waiting.", config=peer(remote)) as agent:
        turn = await agent.start()
        await rig.requests(2)
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        await eventually(lambda: not pending(rig.home))
        rig.server.add({"text": "Noted.", "expect": "its turn was cancelled, and was cancelled"})
        assert (await agent.run()).text == "Noted."
    assert len(remote.cancelled) == 1


async def test_a_task_is_cancelled_even_if_the_turn_ended_before_it_had_an_id(rig, remote):
    async with rig.open(send("hesitate x"), config=peer(remote)) as agent:
        turn = await agent.start()
        await eventually(lambda: remote.heard)
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        remote.may_accept.set()
        await eventually(lambda: remote.cancelled)


async def test_a_steer_ends_the_wait(rig, remote):
    async with rig.open(send("slow x"), "Waiting.", "Steered.", "Got it.", config=peer(remote)) as agent:
        turn = await agent.start()
        await rig.requests(2)
        await agent.start("Also this.", delivery="steer")
        await rig.requests(3)
        remote.may_finish.set()
        assert (await agent.service.wait(turn)).text == "Got it."


async def test_a_task_that_takes_too_long_is_given_up(rig, remote):
    await rig.run(send("slow x"), {"text": "Hm.", "repeat": 2}, config=peer(remote, task_timeout=0.05))
    assert "task_timeout ran out" in notices(rig.events)[0]
    assert len(remote.cancelled) == 1


async def test_a_failure_is_reported(rig, remote):
    await rig.run(send("fail no data"), {"text": "Hm.", "repeat": 2}, config=peer(remote))
    [notice] = notices(rig.events)
    assert "at lab failed." in notice
    assert notice.endswith("| no data")


async def test_polling_outlasts_an_outage_and_ends_if_the_task_is_lost(rig, remote):
    async with rig.open(send("slow x"), "Waiting.", "Lost.", config=peer(remote)) as agent:
        turn = await agent.start()
        await rig.requests(2)
        remote.in_place, before = Response(status_code=503), len(remote.requests)
        await eventually(lambda: len(remote.requests) > before + 3)
        remote.in_place = rpc_error(-32001, "Task not found")
        assert (await agent.service.wait(turn)).text == "Lost."
        assert "unknown outcome" in notices(await agent.events())[0]


async def test_deleting_the_session_cancels_and_erases(rig, remote):
    async with rig.open(send("slow x"), "Sent.", config=peer(remote, NO_WAIT)) as agent:
        await agent.run()
        await agent.service.housekeeping.delete("s")
        await eventually(lambda: remote.cancelled)
    assert [path for path in (rig.home / "a2a").rglob("*") if path.is_file()] == []


async def test_pending_tasks_are_bounded(rig, remote):
    config = peer(remote, {**NO_WAIT, "max_pending": 1})
    await rig.run(send("slow 1"), send("slow 2"), "Done.", config=config)
    assert "too many" in results(rig.events)[1].text
    assert remote.heard == ["slow 1"]
