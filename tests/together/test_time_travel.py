"""Compaction, and then forks, rewinds, exports and replays."""

import io

import pytest

from agentd.container import archive
from agentd.service.forks import fork
from tests.children.support import fan_out
from tests.journal.support import chosen_address
from tests.snapshots.support import on, rewind
from tests.support.scripts import MODELS, bash, call, calls, write

FIRST, SECOND = "- The port is 8125.", "- Then b was written."


async def compact(agent, session_id="s"):
    assert (await agent.run("", task="compact", session_id=session_id)).status == "completed"


async def test_a_forks_own_compaction_keeps_the_summary_that_it_inherited(rig):
    async with rig.open("One.", FIRST, "Two.", SECOND, "Three.") as agent:
        await agent.run("Use port 8125.")
        await compact(agent)
        await fork(agent.service, "s", new_session="f")
        await agent.run("More.", session_id="f")
        await compact(agent, "f")
        await agent.run("Which port?", session_id="f")
    *_, summarised, last = rig.server.requests
    assert FIRST in summarised.user_texts[0]
    assert "only what is new" in summarised.user_texts[-1]
    assert f"{FIRST}\n\n{SECOND}" in last.user_texts[0]


async def test_a_compacted_session_and_its_fork_replay(rig, tape):
    async with rig.open(calls(write("a", "1")), "One.", FIRST, bash("cat a | tee b"), "Two.") as agent:
        await agent.run()
        await compact(agent)
        await fork(agent.service, "s", new_session="f")
        await agent.run(session_id="f")
    alone = await tape.replay(export=tape.export("f"))
    assert alone.divergence.kind == "result"
    assert [note for note in alone.notes if "session f is a fork" in note]
    both = await tape.replay(export=tape.export("s", "f"))
    assert (both.divergence, both.steps, (tape.cwd / "b").read_text()) == (None, 4, "1")


@pytest.mark.parametrize("reading", [call("read_file", path="long"), call("bash", command="cat long")])
async def test_results_are_cut_in_a_replay_to_the_window_that_an_overflow_revealed(rig, tape, reading):
    (rig.cwd / "long").write_text("".join(f"line {number}\n" for number in range(1500)))
    tape.keep_files()
    replies = [calls(reading), {"fault": "overflow"}, FIRST, calls(reading), "Done."]
    assert (await rig.run(*replies)).status == "completed"
    whole, cut = (event.result.text for event in rig.stored("tool.finished"))
    assert len(cut) < len(whole)
    assert (await tape.replay()).divergence is None


async def test_a_fallback_during_a_compaction_replays(rig, tape):
    config = {"fallback_models": [MODELS["anthropic"]]}
    replies = [bash("seq 2000"), {"fault": "overflow"}, {"fault": "quota"}, calls(write("a")), "Done."]
    assert (await rig.run(*replies, config=config)).status == "completed"
    assert ((await tape.replay()).divergence, (tape.cwd / "a").exists()) == (None, True)


async def test_a_rewind_goes_back_to_either_side_of_a_compaction(rig):
    replies = ["Zero.", calls(write("a")), "One.", FIRST, calls(write("b")), "Two.", "Late.", "Early."]
    async with rig.open(*replies, config=on()) as agent:
        await agent.run("Alpha.")
        early = await agent.run("Beta.")
        await compact(agent)
        await agent.run("Gamma.")
        for name, left, has_summary in (("s", ["a"], True), (early.turn_id, [], False)):
            _, done = await rewind(agent, name, conversation=True)
            await agent.run("Next.", session_id=done.fork.session_id)
            sent = rig.server.requests[-1].raw.decode()
            assert [path.name for path in rig.cwd.iterdir()] == left
            assert (FIRST in sent, "Alpha." in sent, "Gamma." in sent) == (
                has_summary,
                not has_summary,
                False,
            )


async def test_a_forked_family_goes_on_after_an_export_and_an_import(rig, tape):
    delegates = fan_out({"prompt": "Look."})
    async with rig.open(delegates, "Seen.", "One.", FIRST, delegates, "Seen again.", "Two.") as agent:
        await agent.run()
        await compact(agent)
        await fork(agent.service, "s", new_session="f", model=MODELS["gemini"])
        await agent.run(session_id="f")
        history = await agent.service.history("f")
    export = tape.export("f", "s", subagents=True)
    assert (await tape.replay(export=export)).divergence is None
    async with rig.open() as agent:
        for session_id in "sf":
            await agent.service.housekeeping.delete(session_id)
    assert len(list(archive.import_sessions(rig.home, io.BytesIO(export), "file", chosen_address()))) == 4
    async with rig.open("Three.") as agent:
        assert await agent.service.history("f") == history
        assert {one.session_id for one in await agent.service.sessions(None, 10)} == {"s", "f"}
        await agent.service.housekeeping.delete("s")
        assert (await agent.run(session_id="f")).text == "Three."
    assert rig.server.requests[-1].api == "gemini"
