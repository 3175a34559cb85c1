import dataclasses
import itertools

import pytest

from agentd.api import StorageError
from agentd.service import scheduler
from agentd.testing import ScriptedServer
from ports.events import TurnResumed, TurnStarted
from ports.records import Record
from states import fold
from states.projection import SessionState
from tests.support.embedded import FunctionTool, Gate, Proxy, Rig, with_leases
from tests.support.scripts import KEY, MODELS, call, calls


class Crash:
    """Fails the nth append, before or after it is stored, and every append from then on."""

    def __init__(self, nth, stored):
        self._left, self._stored = nth, stored

    def rewire(self, ports):
        return with_leases(ports, append=self._append)

    async def _append(self, lease, records, consumed=()):
        self._left -= 1
        if self._left > 0 or (self._left == 0 and self._stored):
            await lease.append(records, consumed)
        if self._left <= 0:
            raise StorageError("crashed")


@pytest.mark.parametrize("stored", [False, True], ids=["before", "after"])
async def test_a_crash_at_any_append_repeats_no_effect_and_leaves_a_valid_history(
    tmp_path, monkeypatch, stored
):
    monkeypatch.setenv("TEST_KEY", KEY)
    script = [
        calls(call("change", id="a"), call("look", id="x"), call("look", id="y"), reasoning="Hm."),
        calls(call("change", id="b"), call("change", id="c")),
        "Done.",
    ]
    effects = []

    async def change(id):
        effects.append(id)

    async def look(id):
        return id

    tools = [FunctionTool("change", change), FunctionTool("look", look, read_only=True)]
    with ScriptedServer(lambda request: script[request.steps], api_key=KEY) as server:
        for nth in itertools.count(1):
            effects.clear()
            (tmp_path / str(nth)).mkdir()
            rig = Rig(server, tmp_path / str(nth), one_of_many=True)
            try:
                async with rig.open(as_daemon=False, tools=tools, rewire=Crash(nth, stored).rewire) as agent:
                    await agent.run(turn_id="t", model=MODELS["anthropic"])
                    await agent.service.until_idle()
                if nth > 10:
                    break
            except StorageError:
                pass
            async with rig.open(as_daemon=False, tools=tools) as agent:
                result = await agent.service.wait("t")
            assert (result.status, result.text, result.steps) == ("completed", "Done.", 3)
            results = server.requests[-1].tool_results
            assert results[1:3] == ["x", "y"]
            assert len(effects) == len(set(effects))
            for effect, told in zip("abc", [results[0], *results[3:]], strict=True):
                assert "outcome unknown" in told or (told == "done" and effect in effects)
    assert server.violations == []


@pytest.mark.parametrize(("read_only", "runs", "told"), [(True, 2, "done"), (False, 1, "outcome unknown")])
async def test_a_daemon_resumes_its_turns_and_reruns_only_reads(rig, read_only, runs, told):
    gate, started = Gate(), []

    async def slow():
        started.append(True)
        await gate.pass_through()

    tools = [FunctionTool("slow", slow, read_only=read_only)]
    async with rig.open(calls(call("slow")), {"expect": told, "text": "One."}, "Two.", tools=tools) as agent:
        turns = [await agent.start(), await agent.start()]
        await gate.reached.wait()
    gate.open()
    async with rig.open(tools=tools) as agent:
        assert await agent.service.resume_unfinished() == 1
        await agent.service.until_idle()
        assert [(await agent.service.turn(turn)).result.text for turn in turns] == ["One.", "Two."]
    assert len(started) == runs


async def test_a_restarted_daemon_reports_the_backlog_as_its_own(rig):
    async with rig.open({"text": "a b", "hold": True, "repeat": 2}) as agent:
        await agent.start()
        await agent.start()
        await rig.requests(1)
    async with rig.open() as agent:
        await agent.service.resume_unfinished()
        await rig.requests(2)
        counts, _ = await agent.service.status()
    assert (counts["running"], counts["queued"], counts["suspended"]) == (1, 1, 0)


async def test_a_resumed_turn_keeps_its_own_settings_and_grants(rig):
    script = [{"text": "a b", "hold": True}, calls(call("bash", command="echo $TOKEN > out"))]
    async with rig.open(*script) as agent:
        turn = await agent.start(env={"TOKEN": "kept"}, limits={"max_steps": 1})
        await rig.requests(1)
    async with rig.open(config={"model": "chat/other", "policy": {"mode": "readonly"}}) as agent:
        assert (await agent.service.wait(turn)).status == "limit"
    assert ((rig.cwd / "out").read_text(), rig.server.requests[1].model) == ("kept\n", "qwen3")


async def test_a_turn_whose_cwd_has_gone_fails_and_says_so(rig):
    async with rig.open({"text": "a b", "hold": True}) as agent:
        turn = await agent.start()
        await rig.requests(1)
    rig.cwd.rmdir()
    async with rig.open() as agent:
        result = await agent.service.wait(turn)
    assert (result.status, result.error.kind) == ("failed", "setup")
    assert str(rig.cwd) in result.error.message


async def test_a_daemon_outlasts_a_failed_write(rig):
    crash = Crash(3, stored=False)

    def once(ports):
        broken = crash.rewire(ports).journal
        journals = iter([broken])
        return dataclasses.replace(
            ports,
            journal=Proxy(ports.journal, claim=lambda session: next(journals, ports.journal).claim(session)),
        )

    assert (await rig.run({"text": "Done.", "repeat": 2}, rewire=once)).status == "completed"


async def test_time_spent_suspended_does_not_count(rig):
    await rig.run("Done.")
    accepted = rig.stored("turn.accepted")[0]
    note, state = rig.stored("note.added")[0], SessionState()
    timeline = [
        (0, accepted),
        (100, TurnStarted(note.turn_id)),
        (103, note),
        (900, TurnResumed(note.turn_id)),
        (904, note),
    ]
    for seq, (at, event) in enumerate(timeline, 1):
        fold.apply(state, Record.of(seq, at, event))
    assert state.turn.elapsed == 7


@pytest.mark.parametrize("refused", ["model.replied", "tool.finished"])
async def test_what_a_full_disk_refused_is_stored_later_and_not_made_again(rig, monkeypatch, refused):
    monkeypatch.setattr(scheduler, "_LONGEST_PAUSE", 0.01)
    refusals, effects = [], []

    async def append(lease, records, consumed=()):
        if len(refusals) < 3 and refused in [record.type for record in records]:
            refusals.append(True)
            raise StorageError("the disk is full")
        await lease.append(records, consumed)

    def rewire(ports):
        return with_leases(ports, append=append)

    async def change():
        effects.append(True)
        return "changed it"

    script = [calls(call("change")), {"expect": "changed it", "text": "Done."}]
    result = await rig.run(*script, tools=[FunctionTool("change", change)], rewire=rewire)
    assert (result.status, len(refusals), len(effects), len(rig.server.requests)) == ("completed", 3, 1, 2)
