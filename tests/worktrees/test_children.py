"""Children in worktrees, from the parent's call to its report."""

import pytest

from tests.support.scripts import bash, call, calls, write


def delegate(*prompts):
    return calls(call("agent", tasks=[{"prompt": prompt, "worktree": True} for prompt in prompts or ["Do."]]))


def told(rig):
    return rig.stored("tool.finished")[0].result.text


async def childs_results(agent, session_id="s"):
    child = (await agent.until_stored("child.started", session_id)).child_session
    return [event.result for event in await agent.events(child) if event.type == "tool.finished"]


async def test_the_work_ends_up_on_a_branch_and_the_parents_files_stay(rig, repo):
    repo.put({"a.txt": "uncommitted\n"})
    work = bash("cat a.txt > seen.txt; rm src/b.txt; echo kept > run.log")
    await rig.run(delegate(), work, {"text": "Did it."}, {"text": "Done."})

    [branch] = repo.branches
    assert f"git merge {branch}" in told(rig)
    assert "uncommitted" in told(rig)
    assert "run.log" in told(rig)
    assert repo.git("diff", "--name-status", "main", branch) == "A\tseen.txt\nD\tsrc/b.txt"
    assert repo.git("show", f"{branch}:seen.txt") == "one"
    assert (repo.git("status", "--short"), repo.worktrees) == ("M a.txt", 0)
    kept = rig.home / "worktrees" / branch.removeprefix("agentd/")
    assert [path.name for path in kept.rglob("*.*")] == ["run.log"]


async def test_a_cancelled_childs_work_is_kept(rig, repo):
    replies = delegate(), calls(write("half.txt")), bash("sleep 600")
    async with rig.open(*replies) as agent:
        turn = await agent.start()
        await rig.requests(3)
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
    assert repo.git("diff", "--name-only", "main", *repo.branches) == "half.txt"


@pytest.mark.parametrize(("prepared", "reason"), [(False, "not in a git checkout"), (True, "no commit yet")])
async def test_there_must_be_a_commit(rig, repo, prepared, reason):
    (rig.cwd / ".git").rename(rig.cwd / "moved")
    if prepared:
        repo.git("init", "-q")
    await rig.run(delegate(), {"text": "Done."})
    assert reason in told(rig)
    assert not rig.stored("child.started")
    assert not list(rig.home.glob("worktrees/*.own"))


async def test_the_originals_rules_bind_a_grandchild_and_after_a_restart(rig, repo):
    repo.commit({"src/absolute.txt": "1", "src/layered.txt": "2", "src/rooted.txt": "3"})
    repo.put({".agentd/config.toml": '[policy]\ndeny = ["read_file(src/layered.txt)"]'})
    denied = [f"read_file({rig.cwd}/src/absolute.txt)", "read_file(/rooted.txt)"]
    config = {
        "policy": {"deny": denied, "ask": ["write_file(new.txt)"], "approver": "park"},
        "clients": {"workspace_roots": [str(rig.cwd)]},
        "subagents": {"max_depth": 2},
    }
    names = ("absolute.txt", "layered.txt", "rooted.txt", f"{rig.cwd}/src/rooted.txt", "b.txt")
    async with rig.open(delegate(), delegate(), calls(write("new.txt")), config=config) as agent:
        turn = await agent.start(cwd=str(rig.cwd / "src"))
        assert (await agent.service.wait(turn)).status == "parked"
    reads = calls(*(call("read_file", path=name) for name in names))
    async with rig.open(reads, *[{"text": "Done."}] * 3, config=config) as agent:
        await agent.decide_all("allow")
        await agent.until_stored("turn.ended")
        child = (await agent.until_stored("child.started")).child_session
        results = await childs_results(agent, child)
    assert [result.text.startswith("Denied: the rule") for result in results] == [False, *[True] * 4, False]
    assert "two" in results[-1].text
    assert repo.git("diff", "--name-only", "main", *repo.branches) == "src/new.txt"


async def test_a_trusted_repositorys_hooks_and_permissions_come_along(rig, repo):
    repo.commit({".agentd/guard.sh": "exit 0"})
    settings = """
        policy.allow = ["write_file(src/**)"]
        [[hooks]]
        name = "guard"
        point = "pre_tool"
        tools = ["list_files"]
        command = "sh .agentd/guard.sh"
    """
    repo.put({".agentd/config.toml": settings, ".agentd/guard.sh": "echo no, in $HOOK_PROJECT_DIR; exit 2"})
    work = calls(write("src/c.txt"), write("d.txt"), call("list_files"))
    async with rig.open(delegate(), work, {"text": "Did it."}, {"text": "Done."}) as agent:
        await agent.service.trust(str(rig.cwd))
        await agent.run(mode="standard", approver="block")
        results = await childs_results(agent)
    assert [result.is_error for result in results] == [False, True, True]
    assert f"no, in {rig.home}/worktrees/" in results[2].text
    assert repo.git("diff", "--name-only", "main", *repo.branches) == "src/c.txt"


async def test_under_bubblewrap_a_child_sees_what_its_parent_does_and_no_sibling(rig, repo):
    repo.commit({"src/secret.txt": "classified"})
    script = f"""
        cat secret.txt {rig.cwd}/src/secret.txt
        echo "worktrees: $(ls {rig.home}/worktrees | wc -l)"
        touch {rig.cwd}/src/planted ../planted {rig.cwd}/.git/planted
        git log --format=%s -1
        echo made > made.txt
    """
    repo.commit({"src/look.sh": script})
    config = {"sandbox": {"kind": "bubblewrap"}, "policy": {"deny": ["read_file(/secret.txt)"]}}
    config["limits"] = {"max_concurrent_turns": 1}
    replies = delegate("One.", "Two."), *[bash("sh look.sh"), {"text": "Did it."}] * 2, {"text": "Done."}
    async with rig.open(*replies, config=config) as agent:
        if problem := (await agent.service.status())[1].problem:
            pytest.skip(problem)
        await agent.run(cwd=str(rig.cwd / "src"))
        [result] = await childs_results(agent)
    assert "classified" not in result.text
    assert "worktrees: 1\n" in result.text
    assert "By Ana" in result.text
    assert result.text.count("Read-only file system") == 3
    assert [repo.git("diff", "--name-only", "main", one) for one in repo.branches] == ["src/made.txt"] * 2
