"""When a snapshot is taken, and which one a rewind uses."""

import os
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from adapters.snapshots.writers import is_unseen_writer_next
from agentd.service import rewinds
from ports.errors import Conflict, NotFound, StorageError, UsageError
from ports.model import ModelInfo
from ports.model_choice import ModelChoice
from tests.snapshots.support import DONE, listed, on, picture, put, rewind
from tests.support.embedded import FunctionTool
from tests.support.scripts import bash, call, calls, write


async def test_a_turn_that_only_reads_takes_none_and_is_rewound_by_the_next(rig):
    put(rig.cwd, {"a": "1"})
    reads = calls(call("read_file", path="a"), call("bash", command="cat a | wc -l"))
    async with rig.open(DONE, reads, DONE, calls(write("b")), DONE, DONE, config=on()) as agent:
        await agent.run("Alpha.")
        reader = await agent.run("Beta.")
        assert not (rig.home / "snapshots").exists()
        assert (await rewinds.preview(agent.service, "s")).snapshot is None
        writer = await agent.run("Gamma.")
        shown, done = await rewind(agent, reader.turn_id, conversation=True)
        await agent.run("Delta.", session_id=done.fork.session_id)
    assert (shown.snapshot, listed(shown)) == (writer.turn_id, {"b": "delete"})
    sent = rig.server.requests[-1].raw
    assert [word in sent for word in (b"Alpha.", b"Beta.", b"Gamma.", b"Delta.")] == [
        True,
        False,
        False,
        True,
    ]


async def test_a_parked_turn_keeps_its_first_snapshot_and_holds_a_rewind_off(rig):
    config = {**on(), "policy": {"ask": ["write_file(second)"], "approver": "park"}}
    replies = calls(write("first")), calls(write("second")), calls(write("third")), DONE, DONE
    async with rig.open(*replies, config=config) as agent:
        turn = (await agent.run()).turn_id
    async with rig.open(config=config) as agent:
        with pytest.raises(Conflict, match=f"is parked in .*agentd cancel {turn}"):
            await rewinds.preview(agent.service, turn)
        await agent.decide_all("allow")
        await agent.service.wait(turn)
        shown, _ = await rewind(agent, conversation=True)
    assert (sorted(listed(shown)), picture(rig.cwd)) == (["first", "second", "third"], {})


async def test_another_sessions_turn_below_the_directory_holds_a_rewind_off(rig):
    async with rig.open(calls(write("inner/a")), DONE, bash("sleep 600"), config=on()) as agent:
        await agent.run()
        other = await agent.start(session_id="other", cwd=str(rig.cwd / "inner"))
        await rig.requests(3)
        with pytest.raises(Conflict, match=other):
            await rewinds.preview(agent.service, "s")


@pytest.mark.parametrize("writer", ["child", "tool", "hook"])
async def test_other_writers_are_covered(rig, writer):
    async def scribble():
        put(rig.cwd, {"made": "x"})

    delegate = calls(call("agent", tasks=[{"prompt": "Do.", "write": True}]))
    replies = {"child": [delegate, calls(write("made")), DONE], "tool": [calls(call("scribble"))], "hook": []}
    hooks = [{"name": "tidy", "point": "post_session", "command": "touch made"}] if writer == "hook" else []
    tools = [FunctionTool("scribble", scribble)]
    async with rig.open(*replies[writer], DONE, config={**on(), "hooks": hooks}, tools=tools) as agent:
        await agent.run()
        assert listed((await rewind(agent))[0]) == {"made": "delete"}
        if writer == "child":
            with pytest.raises(UsageError, match="started by another agent"):
                await rewinds.preview(agent.service, (await agent.until_stored("child.started")).child_turn)


def test_a_cli_with_its_own_tools_counts_as_a_writer():
    moment = SimpleNamespace(point="pre_stream", model=ModelInfo(ModelChoice("agy/default"), priced=False))
    assert [is_unseen_writer_next(moment, native) for native in ({"agy"}, {"codex"})] == [True, False]


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({}, "snapshots are off"),
        (on(max_files=1), "max_files"),
        (on(max_workspace_mb=1e-6), "max_workspace_mb"),
    ],
)
async def test_without_a_snapshot_the_turn_goes_on_and_a_rewind_says_why(rig, config, reason):
    put(rig.cwd, {"a": "11", "b": "22"})
    async with rig.open(calls(write("c"), write("d")), DONE, config=config) as agent:
        assert (await agent.run()).status == "completed"
        with pytest.raises(Conflict, match=reason):
            await rewinds.preview(agent.service, "s")
        warnings = [event.report.problem for event in await agent.events() if event.type == "hook.ran"]
    assert [reason in warning for warning in warnings] == [True] * bool(config)


async def test_a_store_that_cannot_be_used_only_warns(rig):
    put(rig.home, {"snapshots/snapshots.db": "no database" * 100})
    assert (await rig.run(calls(write("a")), DONE, config=on())).status == "completed"
    assert "cannot use the snapshots" in rig.stored("hook.ran")[0].report.problem


async def test_one_taken_in_the_middle_of_a_turn_is_not_passed_off_as_its_start(rig):
    policy = {"policy": {"ask": ["write_file(second)"], "approver": "park"}}
    async with rig.open(
        *(calls(write(n)) for n in ("first", "second", "third")), DONE, config=policy
    ) as agent:
        turn = (await agent.run()).turn_id
    async with rig.open(config={**on(), **policy}) as agent:
        await agent.decide_all("allow")
        await agent.service.wait(turn)
        with pytest.raises(Conflict, match="only after the turn had begun to write"):
            await rewinds.preview(agent.service, turn)


@pytest.mark.parametrize("bound", [{"max_count": 2}, {"max_total_mb": 0.6, "max_workspace_mb": 0.5}])
async def test_the_oldest_are_dropped_and_all_go_with_their_session(rig, bound):
    stored = rig.home / "snapshots" / "snapshots.db"
    async with rig.open(*[calls(write("a")), DONE] * 4, config=on(**bound)) as agent:
        turns = []
        for _ in range(4):
            (rig.cwd / "noise").write_bytes(os.urandom(200_000))
            turns.append((await agent.run()).turn_id)
            (rig.cwd / "a").unlink()
        assert 400_000 < stored.stat().st_size < 600_000
        with pytest.raises(Conflict, match=f"dropped to keep within snapshots.{next(iter(bound))}"):
            await rewinds.preview(agent.service, turns[1])
        assert listed(await rewinds.preview(agent.service, turns[2])) == {"noise": "restore"}
        await agent.service.until_idle()
        await agent.service.housekeeping.delete("s")
        with pytest.raises(NotFound):
            await rewinds.preview(agent.service, "s")
    assert stored.stat().st_size < 50_000


async def test_snapshots_of_a_newer_format_are_refused_untouched(rig):
    async with rig.open(calls(write("a")), DONE, calls(write("b")), DONE, config=on()) as agent:
        await agent.run()
        with closing(sqlite3.connect(path := rig.home / "snapshots/snapshots.db")) as db:
            db.execute("PRAGMA user_version = 99")
        before = path.read_bytes()
        assert (await agent.run()).status == "completed"
        with pytest.raises(StorageError, match=r"version 99.*upgrade agentd"):
            await rewind(agent)
    assert path.read_bytes() == before
