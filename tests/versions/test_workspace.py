import re

import pytest

from agentd.rpc.peers import Peer
from agentd.rpc.workspaces import PushParams, WorkspaceMethods
from ports.errors import Conflict, Forbidden, StorageError, UsageError
from tests.folders.support import put
from tests.support.scripts import KEY
from tests.versions.support import commit_by_hand, everything_in, files_of, git, make_agent, workspace

RUNTIME = {"endpoint": "http://127.0.0.1:9/v1", "model": "m", "apiKey": "literal-4Rt-key"}


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    return tmp_path / "remote.git"


def refs_of(folder):
    return git(folder, "for-each-ref", "--format=%(refname:short)").split()


async def test_init_snapshot_tag_and_push(rig, remote):
    ana = make_agent(rig.cwd, files={"runtime.json": RUNTIME, ".env": "A=value-5Gh-of-a"})
    make_agent(rig.cwd, "bo")
    async with rig.open() as agent:
        ws = workspace(agent)
        with pytest.raises(UsageError, match="init-git"):
            await ws.tag("v1")
        assert [one.created for name in (None, "ana", "ana") for one in await ws.initialise(name, False)] == [
            True,
            True,
            False,
        ]
        manifest, first = await ws.snapshot(), git(ana, "rev-parse", "HEAD")
        await ws.tag("v1")
        git(ana, "commit", "-qm", "Later", "--allow-empty")
        second = await ws.tag("v2")
        for name in ("../x", "a b", "-f", "x.lock"):
            with pytest.raises(UsageError, match="cannot name a tag"):
                await ws.tag(name)
        git(rig.cwd, "remote", "add", "origin", str(remote))
        with pytest.raises(UsageError, match="--i-understand"):
            await ws.push("origin", False)
        pushed = await ws.push("origin", True)
        git(ana, "commit", "-qm", "Rewritten", "--allow-empty", "--amend")
        with pytest.raises(StorageError, match=r"ana: .*rejected"):
            await ws.push(str(remote), True)
    assert manifest.agents == {"ana": first, "bo": None}
    text = git(remote, "show", "main:MANIFEST.md")
    assert re.search(
        rf"Generated: \S+Z\n\n\| Agent ID \| Commit SHA \|\n.*\n\| ana \| {first} \|\n\| bo \| - \|", text
    )
    assert [(one.tag, one.created) for one in second] == [("v2", True), ("v2-ana", True), ("tag-ana", False)]
    assert (second[2].commit, git(remote, "cat-file", "-t", "v1")) == (first, "tag")
    assert refs_of(remote) == ["ana", "main", "tag-ana", "v1", "v1-ana", "v2", "v2-ana"]
    assert [(one.agent, bool(one.skipped)) for one in pushed] == [(None, False), ("ana", False), ("bo", True)]
    assert files_of(remote, "ana") == [".gitignore", "AGENTS.md", "runtime.json"]
    assert not re.search("4Rt|5Gh", everything_in(remote))
    git(remote, "fsck", "--strict")


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({".env": "A=1"}, r"a file of keys: \.env, since commit"),
        ({"runtime.json": {"apiKey": "since-replaced"}}, "a literal key: runtime.json"),
        ({"MEMORY.md": f"It is {KEY}."}, "the value of .*: MEMORY.md"),
    ],
)
async def test_a_history_that_holds_a_key_is_not_pushed(rig, remote, files, told):
    commit_by_hand(ana := make_agent(rig.cwd), files)
    git(ana, "rm", "-q", *files)
    commit_by_hand(ana, {"session.jsonl": ""})
    async with rig.open() as agent:
        await workspace(agent).initialise(None, False)
        with pytest.raises(Conflict, match=f"{told}.*git filter-repo") as refused:
            await workspace(agent).push(str(remote), True)
    assert KEY not in str(refused.value)
    assert refs_of(remote) == []


@pytest.mark.parametrize("linked", [False, True])
async def test_a_projects_own_checkout_gains_only_the_manifest(rig, remote, tmp_path, linked):
    files = {"code.py": "1", ".gitignore": "*.pyc\n", ".env.example": "KEY=\n"}
    commit_by_hand(tmp_path / "clone" if linked else rig.cwd, files)
    if linked:
        git(tmp_path / "clone", "worktree", "add", "-q", str(rig.cwd))
    make_agent(rig.cwd)
    put(rig.cwd, {"code.py": "2", "new.py": ""})
    git(rig.cwd, "add", "code.py")
    before = git(rig.cwd, "status", "--porcelain")
    async with rig.open() as agent:
        assert not (await workspace(agent).initialise(None, False))[0].created
        await workspace(agent).snapshot()
        await workspace(agent).push(f"file://{remote}", True)
    assert git(rig.cwd, "show", "--name-only", "--format=%s") == "snapshot\n\nMANIFEST.md"
    assert git(rig.cwd, "status", "--porcelain") == before
    assert git(rig.cwd, "rev-parse", "HEAD") in git(remote, "for-each-ref")


async def test_who_may_push_and_where(rig):
    make_agent(rig.cwd)
    async with rig.open() as agent:
        await workspace(agent).initialise(None, False)
        git(rig.cwd, "init", "-q", "--bare", "inner.git")
        for name, url in {"inner": "inner.git", "helper": "ext::true", "flag": "-oX:y"}.items():
            git(rig.cwd, "config", "--", f"remote.{name}.url", url)
        for name, told in {
            "inner": "inside",
            "helper": "no https",
            "flag": "no https",
            "": "no remote",
        }.items():
            with pytest.raises(UsageError, match=told):
                await workspace(agent).push(name, True)
        methods = WorkspaceMethods()
        methods._service, methods._peer = agent.service, Peer("user:pat", False, True, False, None)
        with pytest.raises(Forbidden):
            await methods.workspace_push(PushParams(str(rig.cwd), "inner", True))


async def test_a_root_inside_a_project_hides_nothing_from_it(rig):
    git(rig.cwd.parent, "init", "-q")
    make_agent(rig.cwd)
    async with rig.open() as agent:
        await workspace(agent).initialise(None, False)
    assert files_of(rig.cwd) == ["WACKYPUB_ROOT"]
    assert not (rig.cwd / ".gitignore").exists()
