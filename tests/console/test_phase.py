"""The page tells the machine's state from events alone. This holds that against the real machine."""

import json
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from agentd.console.assets import load_assets
from states import driver
from states.table import State
from tests.support.embedded import FunctionHook
from tests.support.scripts import bash, call, calls
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser

DERIVE = """async ([source, events]) => {
  const { Phase } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
  const phase = new Phase();
  return events.map((event) => (phase.apply(event), [phase.state, phase.from]));
}"""
RESTS = ("turn.parked", "turn.waiting", "turn.ended")
AFTER_A_WAIT = ("model.replied", "model.failed", "history.compacted", "approval.requested", "turn.started")


async def live_through(rig):
    vetoes = [{"veto": "Again."}]

    async def once(moment):
        return vetoes.pop() if vetoes else None

    async with rig.open(
        hooks=[FunctionHook("post_session", once)], config={"policy": {"deny": ["bash(rm *)"]}}
    ) as agent:

        async def run(*replies, then=None, **options):
            rig.server.add(*replies)
            turn = await agent.start(**options)
            while (await agent.service.wait(turn)).status == "parked":
                await agent.decide_all(then)

        reads = calls(call("list_files"), call("bash", command="rm x"), call("bash", command="true"))
        await run({"error": {"status": 429}}, reads, "Refused.", "Done.")
        await run(bash("touch a"), "Done.", mode="standard", approver="park", then="allow")
        await run(bash("touch b"), mode="standard", approver="park", then="deny")
        await run(bash("touch c"), "Done.", mode="standard", approver="block")
        await run("A plan.", "Done.", mode="plan", approver="park", then="allow")
        await run(calls(call("agent", tasks=[{"prompt": "Look."}])), "Seen.", "Done.")
        todo = call("todo", todos=[{"content": "Something", "status": "pending"}])
        await run(calls(todo), "Done.", "Reminded.")
        await run({"fault": "overflow"}, "A summary.", {"error": {"status": 401}})
        await run("A summary.", prompt="", task="compact")
        await run(bash("true"), limits={"max_steps": 1})
        rig.server.add(bash("touch started; sleep 60"))
        turn = await agent.start()
        await eventually((rig.cwd / "started").exists)
        await agent.service.cancel(turn)
        await agent.service.wait(turn)
        await agent.service.until_idle()
        return await agent.service.events("s")


def test_the_derived_state_is_the_machines(rig, browser, monkeypatch):
    visits = []  # each state that was run: the last seq before it, and after it
    execute = driver._execute

    async def noted(session):
        state, before = session.phase, session.state.seq
        try:
            return await execute(session)
        finally:
            if session.id == "s":
                visits.append((state, before, session.state.seq))

    monkeypatch.setattr(driver, "_execute", noted)
    with ThreadPoolExecutor(1) as thread:  # Playwright has this one's event loop
        records = thread.submit(anyio.run, live_through, rig).result()
    events = [{"type": record.type, "data": json.loads(record.data)} for record in records]
    derived = browser.new_page().evaluate(DERIVE, [load_assets()["/model/phase.js"].content.decode(), events])
    assert {state for state, _, _ in visits} == set(State)

    for record, following, (state, left) in zip(records, [*records[1:], None], derived, strict=True):
        # Between this event and the next, the machine was in these.
        real = [visited for visited, before, after in visits if before <= record.seq <= after] or [State.IDLE]
        if record.type in RESTS:
            assert (state, left, real[1]) == ("Idle", real[0], State.IDLE), record
        elif record.type == "tool.started" or (following and following.type in AFTER_A_WAIT):
            assert state == real[-1], record
        elif record.type == "turn.cancel_requested":
            assert state == next(visited for visited, before, _ in visits if before >= record.seq)
        elif record.type in ("model.replied", "plan.proposed"):
            assert state in real or following.type == "note.added", record  # a reminder is stored with it
