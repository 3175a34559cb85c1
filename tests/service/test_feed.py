import anyio

from agentd.service import feed
from ports.feed import Delta
from tests.support.embedded import Gate
from tests.support.scripts import call, calls
from tests.support.waiting import eventually

STEPS = [calls(call("list_files"), text="Looking around now.", repeat=10), "All done here."]


def seqs(items):
    return [item.seq for item in items if not isinstance(item, Delta)]


async def follow(agent, turn, deliver):
    with agent.service.subscribe("s") as subscription:
        return await agent.service.follow(await turn(), subscription, deliver)


async def test_deltas_come_in_their_places_and_add_up_to_the_reply(rig):
    heard = []

    async def deliver(items):
        heard.extend(items)

    async with rig.open(*STEPS) as agent:
        await follow(agent, agent.start, deliver)
        assert seqs(heard) == list(range(1, len(await agent.events()) + 1))
    text, replies = "", []
    for item in heard:
        if isinstance(item, Delta):
            text += item.text
        elif item.type == "model.replied":
            replies.append((text, item.event.message.text))
            text = ""
    assert replies == [("Looking around now.",) * 2] * 10 + [("All done here.",) * 2]


async def test_a_stuck_subscriber_holds_up_nothing_and_later_misses_no_event(rig, monkeypatch):
    monkeypatch.setattr(feed, "_BUFFER_BYTES", 2000)
    gate, heard = Gate(), []

    async def deliver(items):
        await gate.pass_through()
        heard.extend(items)

    async with rig.open(*STEPS) as agent, anyio.create_task_group() as tasks:
        tasks.start_soon(follow, agent, lambda: agent.start(turn_id="t"), deliver)
        await gate.reached.wait()
        assert (await agent.service.wait("t")).status == "completed"
        stored = len(await agent.events())
        gate.open()
    assert seqs(heard) == list(range(1, stored + 1))
    assert len(heard) - stored < 10


async def test_a_subscriber_hears_a_turn_that_another_process_runs(rig):
    heard = []

    async def deliver(items):
        heard.extend(items)

    async with rig.open("One.", *STEPS) as daemon, rig.open(as_daemon=False) as other:
        await daemon.run()
        with daemon.service.subscribe("s") as subscription:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(subscription.pump, 2, deliver)
                await other.run()
                stored = len(await other.events())
                await eventually(lambda: heard and heard[-1].seq == stored)
                subscription.finish()
    assert seqs(heard) == list(range(3, stored + 1))
