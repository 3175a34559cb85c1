"""Git, in a checkout with masks and placeholders."""

import os

import pytest

from adapters.common.repository import find_checkout
from adapters.policy.ignored import Ignored
from ports.sandbox import Command, Profile
from ports.tools import Action, Manifest, ToolError
from tests.policy.deciding import Project
from tests.sandbox.support import require, working_sandbox

RULES = ["read_file(secrets/)", "read_file(prod.yaml)", "read_file(.env)"]
GRANTED = Profile(git_writes=True)


@pytest.fixture
def project(tmp_path):
    require("git")
    project = Project(tmp_path)
    project.write("secrets/k", "prod.yaml")
    (project.root / ".gitignore").write_text("/state\n")
    project.commit(".")
    (project.root / "f").write_text("new\n")
    return project


@pytest.fixture
async def run(project):
    """Runs a line unless it is denied. Gives its exit code and output, or None and the reason."""
    sandbox = await working_sandbox("bubblewrap")

    async def run(line, profile=None, **lists):
        rules = await project.rules("auto", sandbox=sandbox, profile=profile, **lists or {"deny": RULES})
        action, output = Action("bash", command=line), bytearray()
        verdict = await rules.decide(action, Manifest())
        if verdict.outcome == "denied":
            return None, verdict.reason
        command = Command(("/bin/bash", "-c", line), await rules.confine(action, verdict.opens), {}, 30)
        return (await sandbox.run(command, output.extend)).code, output.decode()

    return run


def committed(project):
    return project.git("show", "--format=", "--name-only").decode().split()


@pytest.mark.parametrize("effect", ["deny", "ask"])
@pytest.mark.parametrize(
    "line",
    [
        "git commit -am work",
        "git add -A && git commit -m \"$(cat <<'E'\nwork\nE\n)\" | tail -3",
        "git stash && git stash pop && git commit -am work",
        "git checkout -b x && git commit -am work && git rebase -f HEAD~ && git reset --hard",
    ],
)
async def test_git_works_as_usual_around_unchanged_hidden_files(project, run, effect, line):
    code, output = await run(line, **{effect: RULES})
    assert code == 0, output
    assert committed(project) == ["f"]
    assert project.git("status", "--short") == b""


async def test_status_shows_no_mask_and_no_other_program_sees_the_files(run):
    assert await run("git status --short; cat f") == (0, " M f\nnew\n")
    for reader in ("grep -r content .", "cat prod.y*", "cp prod.yaml /dev/stdout", "cat < prod.y*"):
        assert "content of prod" not in (await run(f"git status; {reader}"))[1]


@pytest.mark.parametrize(
    ("changed", "line"),
    [
        ("prod.yaml", "git commit -am work"),
        ("secrets/k", "git commit -m work secrets"),
        ("secrets/k", "git stash"),
        ("secrets/k", "cd src && git add ../sec*"),
        ("secrets/new", "git add -A"),
        ("src/.env", "git add src"),
        ("src/.env", "git add '*v'"),
        ("src/.env", "cd out && git add :/"),
        ("src/.env", "make && git add f"),
    ],
)
async def test_git_writes_that_could_record_a_mask_are_refused_and_named_files_commit(
    project, run, changed, line
):
    (project.root / changed).write_text("the user's\n")
    code, reason = await run(line)
    assert code is None
    assert "is hidden from commands" in reason
    assert "git add FILE" in reason
    assert (await run("git add f && git commit -m work"))[0] == 0
    assert committed(project) == ["f"]


@pytest.mark.parametrize(
    "line", ["git commit -aF prod.yaml", "git commit -a --file=prod.y*", "make; git commit -am x"]
)
async def test_a_file_stays_masked_where_it_could_be_shown(run, line):
    assert (await run(line))[0] is None


async def test_an_ignored_mask_is_in_the_way_only_of_what_would_add_it(project, run):
    project.write("src/.env", ".git/hooks/pre-push")
    (project.root / ".git/info/exclude").write_text(".env\n")
    deny = ["read_file(.env)"]
    for line in ("git add -f .", "git stash --all", "echo '!.env' > .gitignore; git add -A"):
        assert (await run(line, deny=deny))[0] is None
    assert (await run("touch g && git add -A && git commit -m work", deny=deny))[0] == 0
    assert committed(project) == ["f", "g"]


async def test_a_git_hook_gets_no_chance_to_add_a_mask(project, run):
    project.write(".env", ".git/hooks/pre-commit")
    assert "a git hook could record it" in (await run("git commit -m work f"))[1]


async def test_a_script_has_no_git_writes_while_it_could_record_a_mask(project, run):
    (project.root / "release").write_text("git commit -am work")
    assert "Read-only" in (await run("sh release", GRANTED))[1]
    assert (await run("sh release", GRANTED, deny=[]))[0] == 0


async def test_a_mask_that_appears_after_the_approval_stops_the_command(project):
    rules, action = await project.rules(deny=RULES), Action("bash", command="git add -A")
    verdict = await rules.decide(action, Manifest())
    project.write(".env")
    with pytest.raises(ToolError, match=r"\.env is hidden"):
        await rules.confine(action, verdict.opens)


@pytest.mark.parametrize("line", ["git stash -u", "git clean -fd", "git add -A && git stash"])
async def test_the_placeholder_is_not_in_gits_way(project, run, line):
    project.write("new/file")
    code, output = await run(line, deny=[])
    assert code == 0, output
    assert not {"new", ".agentd"} & {*os.listdir(project.root)}
    assert b".agentd" not in project.git("log", "--all", "--name-only")


async def test_cleaning_ignored_files_removes_all_but_the_placeholder(project, run):
    project.private = []
    project.write("z/file")
    await run("git clean -fdx", deny=[])
    assert not {"z", ".agentd"} & {*os.listdir(project.root)}
    assert (await run("git clean -fdx -e .agentd && git clean -fdX -e '!.agentd/*'", deny=[]))[0] == 0


@pytest.mark.parametrize(
    ("line", "untracked"),
    [("git stash -a", "g"), ("git stash -u", ".agentd/config.toml"), ("git stash -u", "a.lock")],
)
async def test_a_stash_that_would_stop_halfway_is_refused(project, run, line, untracked):
    project.write(untracked)
    assert "would stop halfway" in (await run(line, deny=["edit_file(*.lock)"]))[1]


def test_ignore_files_are_read_as_git_reads_them(project):
    names = ("a.key", "keep.key", "src/a.key", "src/b.key", "build/keep.key", "src/build", "top", "src/top")
    project.write(*names)
    (project.root / ".gitignore").write_text("# top\n*.key \n!keep.key\nbuild/\n/top\r\n")
    (project.root / "src/.gitignore").write_text("!a.key\n")
    ignored = Ignored(find_checkout(str(project.root)))
    expected = project.git("check-ignore", *names).decode().split()
    assert [name for name in names if ignored(str(project.root / name))] == expected
