"""The workspace of one command."""

import os
import subprocess
import threading

import anyio
import pytest

from adapters.policy import confinement, workspace_survey
from adapters.policy.workspace import why_unwritable
from adapters.policy.workspace_access import access
from ports.sandbox import Command
from ports.tools import ToolError
from tests.policy.test_workspace import Machine
from tests.sandbox.support import require, working_sandbox


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(machine.home))
    return machine


def confined(workspace, **options):
    defaults = {"git_writes": False, "network": False, "hides": None, "freezes": None}
    return confinement.confined(workspace, **defaults | options)


def rights(machine, workspace, *names):
    return [("", "r", "rw")[access(workspace, str(machine.home / name))] for name in names]


def named(*names):
    return lambda path, _: os.path.basename(path) in names


def git(folder, *arguments):
    require("git")
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def repository(machine, name):
    machine.make(f"{name}/sub/a", f"{name}/b")
    (machine.home / ".config/git").mkdir(parents=True, exist_ok=True)
    (machine.home / ".config/git/config").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(machine.home / name, *arguments)
    return machine.home / name


async def run(workspace, script):
    output, sandbox = bytearray(), await working_sandbox("bubblewrap")
    command = Command(("/bin/bash", "-c", script), workspace, {"PATH": os.environ["PATH"]}, 30)
    return (await sandbox.run(command, output.extend)).code, output.decode()


def test_grants(machine):
    workspace = machine.workspace(writable=["out"], network=("example.com",))
    assert confined(workspace) == workspace
    assert confined(workspace, network=True).profile.network is True
    reading = confined(workspace, writable=False, git_writes=True)
    assert rights(machine, reading, "project/a", "out/a", "project/.git/a") == ["r", "r", "r"]


def test_matches_are_hidden_or_frozen(machine):
    machine.make("project/a/.env", "project/keys/.git/HEAD", "project/keys/lock", "project/b/lock/.env")
    asked = []

    def hides(path, is_directory):
        asked.append(path)
        return (os.path.basename(path), is_directory) in ((".env", False), ("keys", True))

    workspace = confined(machine.workspace(), hides=hides, freezes=named("lock"))
    names = ("a/.env", "a/x", "keys/lock", "keys/.git/HEAD", "b/lock/x", "b/lock/.env")
    assert rights(machine, workspace, *(f"project/{name}" for name in names)) == ["", "rw", "", "", "r", ""]
    assert not [path for path in asked if "/keys/" in path]


def test_nested_checkouts_stay_frozen_when_git_may_write(machine):
    machine.make("project/.git/HEAD", "project/vendor/x/.git/HEAD", "project/m/.git", "project/m/.agentd/a")
    workspace = confined(machine.workspace(), git_writes=True)
    names = (".git/HEAD", ".agentd/a", "vendor/x/.git/HEAD", "m/.git", "m/.agentd/a", "m/a")
    assert rights(machine, workspace, *(f"project/{name}" for name in names)) == ["rw", *"rrrr", "rw"]
    assert why_unwritable(workspace, str(machine.root / ".git/HEAD"))


@pytest.mark.parametrize(("name", "expected"), [("hooks", ["rw", "r"]), (".git", ["r", "r"])])
def test_a_rule_beats_git_writes(machine, name, expected):
    machine.make("project/.git/HEAD", "project/.git/hooks/a")
    workspace = confined(machine.workspace(git_writes=True), freezes=named(name))
    assert rights(machine, workspace, "project/.git/HEAD", "project/.git/hooks/a") == expected


def test_a_rule_beats_the_profile(machine):
    workspace = machine.workspace(readable=["keys"], writable=["lock"])
    workspace = confined(workspace, hides=named("keys"), freezes=named("lock"))
    assert rights(machine, workspace, "keys/a", "lock/a") == ["", "r"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("project/dev.conf", ""), ("shared", ""), ("/usr/bin", "r"), (".", "r"), ("project/.agentd/a", "r")],
)
def test_a_matching_symlinks_target_is_hidden_where_that_is_safe(machine, target, expected):
    machine.make("project/dev.conf", "shared/a", "project/.agentd/a")
    machine.link("project/.env", target)
    workspace = confined(machine.workspace(), hides=named(".env"))
    assert rights(machine, workspace, target, "project/a") == [expected, "rw"]


def test_freezing_a_symlink_opens_nothing(machine):
    machine.make(".ssh/key", "project/keys/key")
    machine.link("project/a/.git", ".ssh/key")
    machine.link("project/b/.git", "project/keys/key")
    workspace = confined(machine.workspace(), hides=named("keys"))
    assert rights(machine, workspace, ".ssh/key", "project/keys/key") == ["", ""]


def test_a_symlink_planted_during_the_turn_stops_commands(machine):
    workspace = machine.workspace(mode="readonly", writable=["project/build"])
    machine.link("project/build", ".ssh")
    with pytest.raises(ToolError, match="build now leads through a symlink"):
        confined(workspace)


def test_a_directory_that_cannot_be_listed_is_closed_whole(machine):
    machine.make("project/shut/.env")
    (machine.root / "shut").chmod(0o100)
    try:
        workspace = confined(machine.workspace(), hides=named(".env"))
    finally:
        (machine.root / "shut").chmod(0o700)
    assert rights(machine, workspace, "project/shut/.env") == [""]


def test_too_many_matches_fail_closed(machine):
    machine.make(*(f"project/{number}/.env" for number in range(confinement.MOST_MOUNTS // 2 + 1)))
    with pytest.raises(ToolError, match="too many files"):
        confined(machine.workspace(), hides=named(".env"))


def test_only_changed_directories_are_read_again(machine, monkeypatch):
    monkeypatch.setattr(workspace_survey, "SETTLED_NS", 0)
    machine.make("project/same/a", "project/changed/a")
    asked, workspace, changed = [], machine.workspace(), machine.root / "changed"

    def hides(path, _):
        asked.append(path)
        return path.endswith(".env")

    confined(workspace, hides=hides)
    asked.clear()
    before = changed.stat()
    machine.make("project/changed/.env")
    while True:  # the modification time is set back, until the clock has ticked
        os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
        if changed.stat().st_ctime_ns != before.st_ctime_ns:
            break
    assert rights(machine, confined(workspace, hides=hides), "project/changed/.env") == [""]
    assert sorted(asked) == [str(changed / ".env"), str(changed / "a")]


def test_a_change_within_one_tick_of_the_clock_is_seen(machine, monkeypatch):
    monkeypatch.setattr(workspace_survey, "SETTLED_NS", 600 * 10**9)
    workspace, hides, stat, stuck = machine.workspace(), named(".env"), os.stat, machine.root.stat()
    monkeypatch.setattr(
        os, "stat", lambda at, **more: stuck if at == f"{machine.root}/." else stat(at, **more)
    )
    confined(workspace, hides=hides)
    machine.make("project/.env")
    assert rights(machine, confined(workspace, hides=hides), "project/.env") == [""]


async def test_the_walk_can_be_cancelled(machine):
    machine.make(*(f"project/{number}" for number in range(2000)))
    asked, cancelled = [], threading.Event()

    def hides(path, _):
        asked.append(path)
        if not cancelled.is_set():
            anyio.from_thread.run_sync(scope.cancel)
            cancelled.set()
        return False

    with anyio.CancelScope() as scope:
        await anyio.to_thread.run_sync(lambda: confined(machine.workspace(), hides=hides))
    assert scope.cancelled_caught
    assert len(asked) < 1000


def checkout(machine, layout):
    """The directory to work in."""
    main = repository(machine, ".cache/ci/main" if layout.startswith("dotted") else "main")
    if layout.endswith("worktree"):
        git(main, "worktree", "add", str(machine.home / "linked"))
        return machine.home / "linked"
    if layout == "submodule":
        git(
            main, "-c", "protocol.file.allow=always", "submodule", "add", str(repository(machine, "lib")), "m"
        )
        return main / "m"
    if layout == "renamed":
        (main / ".git").rename(main / ".bare")
        (main / ".git").write_text("gitdir: ./.bare\n")
        (main / ".bare/info/exclude").write_text(".bare\n")
    return main / "sub" if layout.endswith("subdirectory") else main


@pytest.mark.parametrize(
    "layout",
    ["plain", "subdirectory", "worktree", "submodule", "renamed", "dotted subdirectory", "dotted worktree"],
)
async def test_git_commits_only_with_git_writes(machine, layout):
    cwd = checkout(machine, layout)
    workspace = machine.workspace(cwd)
    assert await run(confined(workspace), "git status --short") == (0, "")
    script = "echo new > new && git add new && git commit -am second"
    assert (await run(confined(workspace), script))[0] != 0
    code, output = await run(confined(workspace, git_writes=True), script)
    assert code == 0, output
    assert git(cwd, "show", "--format=%an %s", "--name-only", "--relative").split() == [
        "Ada",
        "second",
        "new",
    ]
    assert git(cwd, "status", "--short") == ""


@pytest.mark.parametrize(
    "forgery", ["direct", "someone's worktree", "commondir", "own back link", "directory"]
)
def test_a_checkout_cannot_claim_another_git_directory(machine, forgery):
    victim, entry = repository(machine, "victim") / ".git", machine.root / ".git"
    git(victim.parent, "worktree", "add", str(machine.home / "honest"))
    if forgery in ("direct", "someone's worktree"):
        entry.write_text(f"gitdir: {victim if forgery == 'direct' else victim / 'worktrees/honest'}\n")
    else:
        fake = {"commondir": machine.home / "fake", "own back link": machine.root / "x"}.get(forgery, entry)
        fake.mkdir()
        for name, text in {"HEAD": "ref: refs/heads/main", "commondir": victim, "gitdir": entry}.items():
            (fake / name).write_text(f"{text}\n")
        if fake != entry:
            entry.write_text(f"gitdir: {fake}\n")
    assert confined(machine.workspace(), git_writes=True).profile.writable == ()


def test_the_history_of_the_home_stays_hidden(machine):
    machine.make(".git/HEAD")
    assert rights(machine, confined(machine.workspace(), git_writes=True), ".git/HEAD") == [""]


async def test_a_real_command_sees_what_the_lists_say(machine):
    secrets = [".bashrc", ".config/tool/token", ".cargo/credentials.toml", ".local/src/y/a"]
    shown = [".config/git/ignore", ".cargo/bin/cargo", ".local/lib/a", ".local/src/x/a"]
    machine.make(*secrets, *shown, ".local/src/x/deep/.env", ".local/src/x/vendor/.git/HEAD")
    workspace = confined(machine.workspace(".local/src/x", readable=["."]), hides=named(".env"))
    script = f"mv deep moved; rm -r vendor; (cd ~; cat {' '.join(secrets + shown)}); cat */.env; echo x > b"
    _, output = await run(workspace, script)
    assert [line[3:] for line in output.splitlines() if line.startswith("in ")] == shown
    assert sorted(os.listdir(machine.home / ".local/src/x")) == ["a", "b", "deep", "vendor"]
    assert (machine.home / ".local/src/x/vendor/.git/HEAD").exists()
