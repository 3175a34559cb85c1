import json
import os
from contextlib import ExitStack
from pathlib import Path

import anyio
import pytest
from structlog.testing import capture_logs

from adapters.sandbox.placeholders import hold_directory
from adapters.versions import committing, recorder
from adapters.versions.store import GitVersions
from tests.folders.support import put
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import KEY, call, calls, write
from tests.versions.support import (
    chain_of,
    commit_by_hand,
    converse,
    events_of,
    everything_in,
    files_of,
    git,
    make_agent,
    workspace,
)

LOOK = calls(call("list_files"))


def history_lengths(folder, count):
    versions = (git(folder, "show", f"HEAD~{back}:session.jsonl") for back in reversed(range(count)))
    return [len(text.splitlines()) for text in versions]


def hold_commits(monkeypatch):
    gate, record = Gate(), GitVersions._record

    async def held(*arguments):
        await gate.pass_through()
        return await record(*arguments)

    monkeypatch.setattr(GitVersions, "_record", held)
    return gate


async def test_each_event_is_a_commit_that_holds_the_history_so_far(rig, monkeypatch):
    """Even if git only gets to them after two whole turns, and by then the process is exiting."""
    gate = hold_commits(monkeypatch)
    async with rig.open(LOOK, "One.", "Two.", as_daemon=False) as agent:
        await agent.service.agents.create("ana", str(rig.cwd))
        await workspace(agent).initialise("ana", False)
        await agent.run(agent="ana", session_id=None)
        last = await agent.run(agent="ana", session_id=None)
        assert events_of(ana := rig.cwd / "ana") == ["init"]
        gate.open()
    assert events_of(ana) == ["init", "user", "tool call (list_files)", "assistant", "user", "assistant"]
    assert history_lengths(ana, 5) == [1, 2, 4, 5, 6]
    assert git(ana, "log", "-1", "--format=%an <%ae>") == "ana <ana@wackypub.local>"
    assert chain_of(ana)["metadata"] == {"turn_id": last.turn_id}
    assert git(ana, "status", "--porcelain") == git(ana, "fsck", "--strict") == ""


async def test_chores_and_other_sessions(rig):
    ana = make_agent(rig.cwd)
    async with rig.open("One.", "Aside.", "- a summary") as agent:
        await workspace(agent).initialise("ana", False)
        await converse(agent, task="add")
        await converse(agent)
        await converse(agent, session_id="aside")
        await converse(agent, "", task="compact")
    assert events_of(ana) == ["init", "user", "user", "assistant", "compact"]
    assert "a summary" in git(ana, "show", "HEAD:MEMORY.md")


async def test_no_key_is_committed_whatever_is_tracked_or_whitelisted(rig):
    ana = make_agent(rig.cwd, files={".gitignore": "/*\n!/.env\n!/*.md\n!/*.json*\n!/scratchpad\n"})
    commit_by_hand(ana, {".env": "OLD=1\n"})
    secrets = ['own-"quoted"-9Zx', "shared-7Hq-value", "peers-literal-3Kd", "spare-literal-8Tn", KEY]
    put(rig.cwd, {".env": f"ANY={secrets[1]}\nSTAGE=production\n"})
    make_agent(rig.cwd, "bo", {"runtime.json": {"apiKey": secrets[2]}})
    known = " ".join(secrets[:3] + secrets[4:])
    files = {".env": f"DB='{secrets[0]}'\n", "spare.json": {"apiKey": secrets[3]}, "scratchpad/.env": "A=1"}
    put(ana, files | {"MEMORY.md": f"production {known}", "scratchpad/abcd-1-cli.txt": known})
    async with rig.open(calls(call("grep", pattern=known)), known) as agent:
        await converse(agent, known)
    assert [secret for secret in (*secrets, "9Zx") if secret in everything_in(ana)] == []
    assert [name for name in files_of(ana) if ".env" in name] == []
    assert git(ana, "show", "HEAD:MEMORY.md").startswith("production [key withheld] ")
    assert all(json.loads(line) for line in git(ana, "show", "HEAD:session.jsonl").splitlines())
    assert secrets[1] in (ana / "session.jsonl").read_text()


async def test_a_repository_runs_nothing_and_links_are_not_followed(rig, tmp_path):
    ana, ran = make_agent(rig.cwd), tmp_path / "ran"
    commit_by_hand(ana, {"notes/a.txt": "mine", "was-a-file": "x"})
    program = f"#!/bin/sh\ntouch {ran}\n"
    put(tmp_path, {"program": program, "private/a.txt": "not for git"})
    for name in ("core.fsmonitor", "filter.x.clean", "gpg.program", "diff.x.textconv", "core.sshCommand"):
        git(ana, "config", name, str(tmp_path / "program"))
    git(ana, "config", "commit.gpgSign", "true")
    git(ana, "config", "tag.gpgSign", "true")
    hooks = ("pre-commit", "post-commit", "reference-transaction", "post-index-change")
    put(ana, {f".git/hooks/{name}": program for name in hooks} | {".gitattributes": "* filter=x diff=x\n"})
    (ana / "notes/a.txt").unlink()
    (ana / "notes").rmdir()
    (ana / "was-a-file").unlink()
    put(ana, {"notes": tmp_path / "private", 'was-a-file/é "\n.txt': "odd"})
    async with rig.open("Done.") as agent:
        await converse(agent)
        await workspace(agent).initialise(None, False)
        await workspace(agent).tag("v1")
    assert not ran.exists()
    assert {"notes", 'was-a-file/é "\n.txt'} < set(files_of(ana))
    assert "not for git" not in everything_in(ana)


async def test_staged_work_survives_and_stale_locks_are_outlived(rig, monkeypatch):
    monkeypatch.setattr(committing, "_PACK_AFTER", ("",))
    ana = make_agent(rig.cwd, files={".gitignore": "session.lock\n"})
    commit_by_hand(ana, {"draft.md": "committed"})
    git(ana, "switch", "-qc", "topic/one")
    put(ana, {"draft.md": "staged"})
    git(ana, "add", "draft.md")
    git(ana, "pack-refs", "--all")
    put(ana, {"draft.md": "edited", ".git/index.lock": "", ".git/refs/heads/topic/one.lock": ""})
    os.utime(ana / ".git/refs/heads/topic/one.lock", (0, 0))
    async with rig.open("One.", "Two.") as agent:
        await converse(agent)
        (ana / ".git/index.lock").unlink()
        await converse(agent)
    assert events_of(ana) == ["By hand", "user", "assistant", "user", "assistant"]
    assert git(ana, "show", ":draft.md") == "staged"
    assert git(ana, "status", "--porcelain", "-b") == "## topic/one\nMM draft.md"
    assert git(ana, "log", "--format=%s", "main") == "By hand"
    assert list((ana / ".git/objects/pack").glob("*.pack"))
    git(ana, "fsck", "--strict")


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        ({".git/MERGE_HEAD": ""}, "middle of a merge"),
        ({".git/HEAD": "ref: refs/heads/../../../elsewhere\n"}, "on no branch"),
        ({".git/refs/heads/main": "1" * 40}, "git failed"),
        ({".git/objects/zz": Path("/usr")}, "is a symlink"),
    ],
)
async def test_trouble_is_one_warning_and_never_fails_a_turn(rig, damage, told):
    commit_by_hand(ana := make_agent(rig.cwd), {})
    put(ana, damage)
    async with rig.open("Done.") as agent:
        with capture_logs() as logs:
            assert (await converse(agent)).status == "completed"
        [state] = await workspace(agent).inspect("ana")
    [warning] = [entry["reason"] for entry in logs if entry["log_level"] == "warning"]
    assert told in warning
    assert told in state.problem


async def test_what_is_ignored_or_too_large_stays_out(rig):
    commit_by_hand(ana := make_agent(rig.cwd), {".gitignore": "session.jsonl\n"})
    put(ana, {"big.md": "x" * 200, "small.md": "x"})
    async with rig.open(LOOK, "Done.", config={"agent_git": {"max_file_mb": 0.0001}}) as agent:
        await converse(agent)
    assert events_of(ana) == ["By hand", "user"]
    assert files_of(ana) == [".gitignore", "AGENTS.md", "small.md"]


async def test_it_can_be_turned_off(rig):
    commit_by_hand(ana := make_agent(rig.cwd), {})
    async with rig.open("Done.", config={"agent_git": {"commit": False}}) as agent:
        await converse(agent)
    assert events_of(ana) == ["By hand"]


async def test_a_full_queue_drops_events_but_not_the_end(rig, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_QUEUED", 3)
    gate = hold_commits(monkeypatch)
    commit_by_hand(ana := make_agent(rig.cwd), {".gitignore": "session.lock\n"})
    async with rig.open(LOOK, LOOK, LOOK, "Done.") as agent:
        await agent.run(agent="ana", session_id=None)
        gate.open()
    assert events_of(ana)[-1] == "assistant"
    assert len(events_of(ana)) < 6
    assert git(ana, "status", "--porcelain") == ""


async def test_two_services_commit_to_one_repository(rig):
    commit_by_hand(ana := make_agent(rig.cwd), {".gitignore": "session.lock\n"})

    async def note(id):
        put(ana, {f"{id}.md": id})

    replies = [calls(call("note", id=name)) for name in "ab"]
    tools, both = [FunctionTool("note", note, read_only=True)], Gate()

    async def run(agent, session):
        await both.pass_through()
        await agent.run(agent="ana", session_id=session, mode="readonly", limits={"max_steps": 1})

    async with (
        rig.open(*replies, tools=tools, as_daemon=False) as one,
        rig.open(tools=tools, as_daemon=False) as other,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(run, one, "one")
        tasks.start_soon(run, other, "other")
        both.open()
    assert {"a.md", "b.md"} < set(files_of(ana))
    assert git(ana, "status", "--porcelain") == ""


def histories_only_grew(folder):
    """Each commit's history is a start of today's: none has a hole."""
    whole = (folder / "session.jsonl").read_text()
    commits = git(folder, "rev-list", "HEAD", "--", "session.jsonl").split()
    return all(whole.startswith(git(folder, "show", f"{commit}:session.jsonl")) for commit in commits)


@pytest.mark.parametrize("late", [False, True])
async def test_commits_after_a_restart_have_what_the_last_process_missed(rig, monkeypatch, late):
    async def lost(*arguments):
        return []

    commit_by_hand(ana := make_agent(rig.cwd), {".gitignore": "session.lock\n"})
    async with rig.open("One.", "Two.", calls(write("note")), LOOK, "Three.") as agent:
        await converse(agent)
        with monkeypatch.context() as patch:
            patch.setattr(GitVersions, "_record", lost)
            await converse(agent)
            parked = await converse(agent, mode="standard", approver="park")
    gate = hold_commits(monkeypatch)
    async with rig.open() as agent:
        if not late:
            gate.open()
        await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).text == "Three."
        gate.open()
    assert events_of(ana)[-2:] == ["tool call (list_files)", "assistant"]
    assert history_lengths(ana, 2) == [8, 10]
    assert histories_only_grew(ana)


async def test_the_index_catches_up_if_a_commit_was_cut_off_before_it(rig, monkeypatch):
    commit_by_hand(ana := make_agent(rig.cwd), {".gitignore": "session.lock\n"})
    async with rig.open("One.", "Two.") as agent:
        with monkeypatch.context() as patch:
            patch.setattr(committing.Committer, "_tidy", lambda *arguments: None)
            await converse(agent)
        await converse(agent)
    assert git(ana, "status", "--porcelain") == ""


async def test_a_repository_made_in_mid_turn_gets_the_rest_and_keeps_the_sandboxs_mount_point(rig):
    ana = make_agent(rig.cwd)
    async with rig.open(calls(write("note")), "Done.") as agent:
        parked = await converse(agent, mode="standard", approver="park")
        with ExitStack() as command:
            hold_directory(f"{ana}/.git", command)
            mounted_on = (ana / ".git").stat()
            await workspace(agent).initialise("ana", False)
        await agent.decide_all("allow")
        await agent.service.wait(parked.turn_id)
    assert os.path.samestat(mounted_on, (ana / ".git").stat())
    assert (ana / ".git").stat().st_mode == ana.stat().st_mode
    assert events_of(ana) == ["init", "assistant"]
