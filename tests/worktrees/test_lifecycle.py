"""Making and concluding worktrees, through the port."""

import shutil
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from adapters.worktrees import store
from adapters.worktrees.records import Site
from agentd.api import TurnRequest
from agentd.container.worktrees import worktrees_for
from agentd.service.acceptance import gate_settings
from ports.tools import ToolError
from tests.worktrees.conftest import Repository


class Killed(BaseException):
    pass


@asynccontextmanager
async def port(rig, cwd=None):
    async with rig.open() as agent:
        settings, ports = agent.service.settings, agent.service.ports
        parents = await gate_settings(TurnRequest("", str(cwd or rig.cwd), mode="auto"), settings, ports)
        yield worktrees_for(rig.home, ports.sandbox, ports.policy, ports.journal), parents


async def test_both_steps_can_be_repeated_and_no_change_leaves_nothing(rig, repo):
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        assert Repository(Path(child.cwd)).git("status", "--short") == ""
        report = await worktrees.conclude(child)
        assert "no branch" in report
        assert not Path(child.cwd).exists()
        assert (repo.branches, repo.worktrees) == ([], 0)

        assert await worktrees.create("one", parents) == child
        Path(child.cwd, "new.txt").write_text("x")
        assert await worktrees.create("one", parents) == child
        report = await worktrees.conclude(child)
        assert await worktrees.create("one", parents) == child
        assert await worktrees.conclude(child) == report
    assert repo.git("diff", "--name-only", "main", "agentd/one") == "new.txt"


@pytest.mark.parametrize("fatal", [2, 3, 4])
async def test_a_kill_before_any_step_is_recorded_loses_nothing(rig, repo, monkeypatch, fatal):
    writes, write = iter(range(1, 99)), Site.write

    def dying(site, record):
        if next(writes) == fatal:
            raise Killed
        return write(site, record)

    async def twice(step, *arguments):
        try:
            return await step(*arguments)
        except Killed:
            return await step(*arguments)

    monkeypatch.setattr(Site, "write", dying)
    async with port(rig) as (worktrees, parents):
        child = await twice(worktrees.create, "one", parents)
        Path(child.cwd, "new.txt").write_text("x")
        assert "1 file changed" in await twice(worktrees.conclude, child)
    assert repo.git("diff", "--name-only", "main", "agentd/one") == "new.txt"
    assert repo.worktrees == 0
    assert not Path(child.cwd).exists()


async def test_the_checkouts_programs_never_run(rig, repo, tmp_path):
    repo.commit({".gitattributes": "* filter=mine\n"})
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho $0 >> {tmp_path}/ran\n")
    program.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction", "post-index-change", "pre-commit"):
        (rig.cwd / ".git" / "hooks" / hook).symlink_to(program)
    for key in ("filter.mine.smudge", "filter.mine.clean", "core.fsmonitor", "gpg.program"):
        repo.git("config", key, str(program))
    repo.git("config", "commit.gpgSign", "true")
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        Path(child.cwd, "a.txt").write_text("changed")
        assert "agentd/one" in await worktrees.conclude(child)
    assert not (tmp_path / "ran").exists()


async def test_a_childs_own_commits_and_repositories_are_kept(rig, repo):
    repo.git("branch", "agentd")
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        own = Repository(Path(child.cwd))
        own.commit({"first.txt": "1"})
        own.put({"second.txt": "2", "inner/code.txt": "3"})
        own.git("init", "-q", "inner")
        report = await worktrees.conclude(child)
    assert repo.git("log", "--format=%an", "main..agentd-one").split() == ["agentd", "Ana"]
    assert repo.git("diff", "--name-only", "main", "agentd-one").split() == ["first.txt", "second.txt"]
    assert "inner/code.txt" in report
    assert Path(child.cwd, "inner/code.txt").read_text() == "3"


async def test_work_that_cannot_be_committed_stays_until_it_can(rig, repo):
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        Path(child.cwd, "new.txt").write_text("x")
        (rig.cwd / ".git").rename(rig.cwd / "away")
        assert f"It is still in {child.cwd}" in await worktrees.conclude(child)
        (rig.cwd / "away").rename(rig.cwd / ".git")
        assert "1 file changed" in await worktrees.conclude(child)


async def test_a_directory_that_the_commit_has_as_a_link_is_refused(rig, repo, tmp_path):
    (rig.cwd / "inner").symlink_to(tmp_path)
    repo.commit({})
    (rig.cwd / "inner").unlink()
    (rig.cwd / "inner").mkdir()
    async with port(rig, rig.cwd / "inner") as (worktrees, parents):
        with pytest.raises(ToolError, match="no directory in the last commit"):
            await worktrees.create("one", parents)
    assert repo.worktrees == 0


async def test_abandoned_worktrees_are_concluded_and_later_erased(rig, repo, monkeypatch):
    async with port(rig) as (worktrees, parents):
        Repository(Path((await worktrees.create("one", parents)).cwd)).put({"new.txt": "x", "run.log": "y"})
        shutil.rmtree((await worktrees.create("removed", parents)).cwd)
        now, kept = time.time(), rig.home / "worktrees" / "one" / "run.log"
        for days, name in ((1, "two"), (9, "three")):
            monkeypatch.setattr(store, "time", type("Later", (), {"time": lambda d=days: now + d * 86400}))
            await worktrees.create(name, parents)
            assert (repo.branches, repo.worktrees, kept.exists()) == (["agentd/one"], 1, days == 1)


async def test_the_users_own_git_settings_are_not_read(rig, repo):
    settings = Repository(Path.home())
    settings.put({".config/git/attributes": "* text eol=crlf\n", ".gitconfig": "[core]\nautocrlf = true\n"})
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        assert Path(child.cwd, "a.txt").read_bytes() == b"one\n"


async def test_a_repository_may_use_sha256(rig):
    repo = Repository(rig.cwd)
    repo.git("init", "-qb", "main", "--object-format=sha256")
    repo.commit({"a.txt": "one\n"})
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        Path(child.cwd, "new.txt").write_text("x")
        await worktrees.conclude(child)
    assert repo.git("diff", "--name-only", "main", "agentd/one") == "new.txt"


async def test_a_record_that_cannot_be_read_is_reported_and_stops_no_other(rig, repo):
    async with port(rig) as (worktrees, parents):
        child = await worktrees.create("one", parents)
        Path(child.cwd, "new.txt").write_text("x")
        (record := rig.home / "worktrees/one.own/record.json").write_text("{")
        assert f"cannot read {record}" in await worktrees.conclude(child)
        await worktrees.conclude_ended()
        assert "no branch" in await worktrees.conclude(await worktrees.create("two", parents))
    assert (record.read_text(), Path(child.cwd, "new.txt").read_text()) == ("{", "x")
