"""An export is untrusted, and a replay leaves no trace beyond its directory."""

import subprocess

import pytest

from ports.errors import UsageError
from tests.support.scripts import bash, call, calls, write


async def test_the_recorded_bounds_modes_and_limits_do_not_replace_todays(rig, tape):
    old = {"policy": {"allow": ["write_file"]}}
    await rig.run(calls(write("a")), calls(write("b")), "Done.", config=old, request={"mode": "standard"})

    assert (await tape.replay()).divergence.replayed.startswith("ask by mode:standard")
    with pytest.raises(UsageError, match="mode standard is not permitted"):
        await tape.replay({"policy": {"mode": "readonly"}, "clients": {"modes": ["readonly"]}})
    assert list(tape.cwd.iterdir()) == []
    limited = await tape.replay({**old, "limits": {"max_steps": 1}})
    assert limited.divergence.replayed.startswith("limit after step 1")


async def test_an_approval_beyond_the_workspace_needs_trust(rig, tape):
    (outside := rig.cwd.with_name("outside.txt")).write_text("private")
    async with rig.open(calls(call("read_file", path=str(outside))), "Done.") as agent:
        turn = await agent.start(mode="standard", approver="park")
        await agent.service.wait(turn)
        await agent.decide_all("allow")
        await agent.until_stored("turn.ended")

    with pytest.raises(UsageError, match=r"reaches beyond the workspace.*--trust"):
        await tape.replay()
    assert (await tape.replay(trusted=True)).divergence is None


async def test_an_approval_does_not_get_past_a_deny_rule_of_today(rig, tape):
    async with rig.open(bash('c=touch; "$c" made'), "Done.") as agent:
        await agent.run(mode="standard", approver="park")
        await agent.decide_all("allow")
        await agent.until_stored("turn.ended")

    with pytest.raises(UsageError, match="--trust"):
        await tape.replay({"policy": {"deny": ["bash(touch *)"]}})
    assert list(tape.cwd.iterdir()) == []


async def test_a_directory_that_was_not_named_is_only_read(rig, tape):
    await rig.run(calls(call("list_files")), calls(write("a")), "Done.")

    with pytest.raises(UsageError, match=r"before the write_file call in step 2.*--cwd"):
        await tape.replay(may_change=False)
    assert list(tape.cwd.iterdir()) == []


async def test_the_real_home_stays_hidden(rig, tape):
    await rig.run(calls(call("read_file", path=str(rig.home / "journal.db"))), "Done.")
    assert rig.stored("tool.decided")[0].verdict.outcome == "denied"

    assert (await tape.replay()).divergence is None


async def test_an_agents_folder_and_the_journal_are_left_alone(rig, tape):
    async with rig.open(
        bash("seq 30000"), calls(call("memory", action="write", name="likes", content="Tea")), "Done."
    ) as agent:
        await agent.service.agents.create("ana", str(rig.cwd))
        tape.keep_files()
        session = (await agent.run(agent="ana", session_id=None)).session_id
    assert "Tea" in next(rig.cwd.rglob("MEMORY.md")).read_text()
    subprocess.run(["git", "init", "-q", next(tape.cwd.rglob("AGENTS.md")).parent], check=True)
    notifying = {
        "notifications": [{"name": "n", "command": ["touch", f"{tape.cwd}/notified"]}],
        "snapshots": {"enabled": True},
    }
    export, before = tape.export(session), _files(tape.cwd, rig.cwd, rig.home)

    found = await tape.replay(notifying, export)

    assert (found.divergence, _files(tape.cwd, rig.cwd, rig.home)) == (None, before)
    assert "memory call in step 2" in found.notes[-1]


def _files(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


async def test_a_damaged_export_names_its_line_and_a_vendors_own_tools_are_refused(rig, tape):
    await rig.run(calls(write("a")), "Done.")
    export = tape.export()

    with pytest.raises(UsageError, match=r"tape, line \d+: the file is cut short"):
        await tape.replay(export=export[:-40])
    with pytest.raises(UsageError, match="CLI ran tools of its own"):
        await tape.replay(export=export.replace(b'"name":"write_file"', b'"name":"native_write_file"'))
    assert list(tape.cwd.iterdir()) == []


async def test_a_directorys_name_cannot_change_what_a_command_does(rig, tape):
    await rig.run(bash(f"touch {rig.cwd}/made"), "Done.")
    tape.cwd = tape.cwd.rename(tape.cwd.with_name("my copy"))

    with pytest.raises(UsageError, match="a shell would take"):
        await tape.replay()
    assert not tape.cwd.with_name("my").exists()


async def test_an_export_that_was_cut_short_does_not_pass(rig, tape):
    await rig.run(calls(write("a")), calls(write("b")), "Done.")

    with pytest.raises(UsageError):
        await tape.replay(export=b"".join(tape.export().splitlines(keepends=True)[:-6]))
