"""A pending task outlives the process that handed it over."""

import signal

import pytest
from msgspec.structs import replace

from adapters.a2a.records import Records
from adapters.journal.sqlite.opening import open_journal
from ports.events import NoticePosted
from tests.a2a.conftest import TOKEN, notices, peer, pending, results, send
from tests.a2a.remote_agent import RemoteAgent
from tests.support.site import finished
from tests.support.waiting import eventually, until


def test_a_killed_daemons_successor_delivers_the_result_and_sends_nothing_again(site, remote):
    site.configure(**peer(remote))
    site.server.add(send("slow found"), "Waiting.", {"text": "Got it.", "expect": "| found"})
    daemon = site.serve(PEER_TOKEN=TOKEN)
    site.connect().call(
        "turn/start", prompt="Go.", cwd=str(site.cwd), session_id="s", turn_id="t", mode="auto"
    )
    wire = site.connect()

    def stored(kind):
        events = wire.call("session/events", session_id="s", after=0)["result"]["events"]
        return [event for event in events if event["type"] == kind]

    until(lambda: len(stored("model.replied")) == 2)
    daemon.kill()
    daemon.wait()
    remote.may_finish.set()
    site.serve(PEER_TOKEN=TOKEN)
    wire = site.connect()
    assert wire.call("turn/wait", turn_id="t")["result"]["text"] == "Got it."
    assert (len(stored("notice.posted")), remote.heard) == (1, ["slow found"])
    files = [path for path in (site.log, *site.home.rglob("*")) if path.is_file()]
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_an_interrupted_standalone_run_cancels_its_task_before_it_exits(site, remote):
    site.configure(**peer(remote))
    site.server.add(send("slow x"), "Waiting.")
    run = site.spawn("run", "--mode", "auto", "Go.", env={"PEER_TOKEN": TOKEN})
    until(lambda: len(site.server.requests) == 2)
    run.send_signal(signal.SIGINT)
    assert (finished(run).returncode, len(remote.cancelled)) == (130, 1)


async def test_a_send_that_was_interrupted_is_not_repeated(rig, remote, monkeypatch):
    monkeypatch.setattr("adapters.a2a.dispatcher._CLOSING_SECONDS", 0)
    async with rig.open(send("hesitate x"), "Unsure.", config=peer(remote)) as agent:
        turn = await agent.start()
        await eventually(lambda: remote.heard)
    async with rig.open(config=peer(remote)) as agent:
        assert (await agent.service.wait(turn)).text == "Unsure."
        assert "outcome unknown" in results(await agent.events())[0].text
    assert remote.heard == ["hesitate x"]


@pytest.mark.parametrize("got_to", ["the record", "the inbox", "the journal"])
async def test_a_notice_is_delivered_once_wherever_its_process_died(rig, remote, got_to):
    config = peer(remote, {"wait_at_end": 0})
    await rig.run(send("slow x"), "Sent.", config=config)
    records = Records(rig.home / "a2a")
    [task] = records.pending()
    records.update(replace(task, notice="The result."))
    if got_to != "the record":
        async with open_journal(rig.home, as_daemon=False, capacity=10) as journal:
            await journal.post("s", NoticePosted("", f"a2a:{task.id}", "The result."))
    if got_to == "the journal":
        await rig.run("With no peers.")
    async with rig.open({"text": "Done.", "repeat": 3}, config=config) as agent:
        await agent.run()
        await eventually(lambda: not pending(rig.home))
        await agent.run()
        assert notices(await agent.events()) == ["The result."]


async def test_two_processes_deliver_one_notice_and_a_damaged_record_stops_nothing(rig, remote):
    config = peer(remote, {"wait_at_end": 0})
    await rig.run(send("slow one"), send("slow two"), "Sent.", config=config)
    next((rig.home / "a2a" / "sessions").rglob("*.json")).write_bytes(b'{"id": "ta')
    async with rig.open(config=config), rig.open(config=config, as_daemon=False) as second:
        rig.server.add({"text": "Done.", "repeat": 2})
        await second.run()
        remote.may_finish.set()
        await eventually(lambda: len(pending(rig.home)) == 1)
        await second.run()
        assert len(notices(await second.events())) == 1


async def test_a_name_that_now_means_another_agent_is_not_asked_about_the_task(rig, remote):
    await rig.run(send("slow x"), "Sent.", config=peer(remote, {"wait_at_end": 0}))
    with RemoteAgent() as other:
        await rig.run("Done.", config=peer(other))
        assert (other.requests, len(pending(rig.home))) == ([], 1)


async def test_with_no_daemon_the_next_turn_starts_with_the_result(rig, remote):
    config = peer(remote, {"wait_at_end": 0})
    async with rig.open(send("slow late"), "Sent.", config=config, as_daemon=False) as agent:
        await agent.run()
    remote.may_finish.set()
    await eventually(lambda: remote.completed)
    async with rig.open({"text": "Here.", "expect": "| late"}, config=config, as_daemon=False) as agent:
        assert (await agent.run()).text == "Here."
