"""The shipped agents, as an operator installs them, in a real sandbox on a real repository."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.docs.manual import block
from tests.folders.support import put
from tests.support.scripts import KEY, call, calls, edit

EXAMPLES = Path(__file__).parents[2] / "config/agents"
# The allow rules that the manual gives.
ALLOWED = tomllib.loads(block("run_command(pr-summary", "toml"))
SANDBOXED = {"sandbox": {"kind": "auto"}, **ALLOWED}


@pytest.fixture
def installed(rig):
    shutil.copytree(EXAMPLES, folder := Path.home() / ".config/agentd/agents")
    git(rig, "init", "-q", "-b", "main")
    return folder


def git(rig, *arguments, date=None):
    command = ["git", "-c", "user.name=Ana", "-c", "user.email=ana@example.org", *arguments]
    env = {**os.environ, **({"GIT_COMMITTER_DATE": date} if date else {})}
    return subprocess.check_output(command, cwd=rig.cwd, env=env, text=True).strip()


def commit(rig, subject, files, date=None):
    put(rig.cwd, files)
    git(rig, "add", ".")
    git(rig, "commit", "-qm", subject, date=date)
    return git(rig, "rev-parse", "HEAD")


def run(command, *args):
    return calls(call("run_command", command=command, args=list(args)))


async def outputs(rig, agent, *replies, mode="standard"):
    """What the model was sent as the result of each call."""
    async with rig.open(*replies, "Done.", config=SANDBOXED) as service:
        result = await service.run(agent=agent, session_id=None, mode=mode, approver="block")
    assert (result.status, result.error, result.denials) == ("completed", None, ())
    messages = rig.server.requests[-1].body["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"][-len(replies) :]


def first_request(rig):
    return str(rig.server.requests[0].body)


async def test_pr_reviewer(rig, installed):
    commit(rig, "Start", {"price.py": "def total(items):\n    return sum(items)\n"})
    git(rig, "switch", "-qc", "feature")
    commit(rig, "Skip the header", {"price.py": "def total(items):\n    return sum(items[1:])\n"})
    git(rig, "switch", "-q", "main")
    commit(rig, "Move on", {"other.py": ""})
    git(rig, "switch", "-q", "feature")
    summary, diff, bad, skill = await outputs(
        rig,
        "operator/pr-reviewer",
        run("pr-summary"),
        run("pr-diff", "", "price.py"),
        run("pr-diff", "--all"),
        calls({"name": "load_skill", "arguments": {"name": "security-review"}}),
    )
    assert "You review the branch" in first_request(rig)
    assert "Ana: Skip the header" in summary
    assert "price.py | 2 +-" in summary
    assert "other.py" not in summary
    assert "    2 +    return sum(items[1:])" in diff
    assert "No common commit with '--all'" in bad
    assert "Follow each value" in skill


async def test_test_fixer(rig, installed):
    test = (
        "import unittest\nfrom stats import double\n\nclass T(unittest.TestCase):\n"
        "    def test_double(self):\n        self.assertEqual(double(3), 6)\n"
    )
    commit(rig, "Start", {"stats.py": "def double(n):\n    return n + 2\n", "test_stats.py": test})
    failing, _, passing, _, edits = await outputs(
        rig,
        "test-fixer",
        run("run-tests"),
        calls(edit("stats.py", "n + 2", "n * 2")),
        run("repeat-tests", "2"),
        calls(edit("test_stats.py", "self.assertEqual(double(3), 6)", "pass")),
        run("show-edits"),
        mode="auto",
    )
    assert "5 != 6" in failing
    assert "[Exit code 1]" in failing
    assert "0 of 2 runs failed." in passing
    assert "+    return n * 2" in edits
    assert "Warning: test_stats.py loses a check" in edits


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (
            "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.fail('no')\n",
            "Ran 1 test",
        ),
        ("def test_a():\n    assert False\n", "Ran 0 tests"),
    ],
)
def test_no_test_run_is_no_pass(tmp_path, test, said):
    python = f'#!/bin/sh\nexec {sys.executable} -S "$@"\n'  # which has no pytest
    put(tmp_path, {"tests/test_a.py": test, ".venv/bin/python": python})
    env = {"PATH": os.defpath, "AGENTD_WORKSPACE": str(tmp_path)}
    ran = subprocess.run([EXAMPLES / "test-fixer/tools/run-tests"], env=env, capture_output=True, text=True)
    assert said in ran.stdout
    assert ran.returncode != 0


async def test_nightly_reporter(rig, installed):
    long_ago = "2020-01-01T00:00:00Z"
    commit(rig, "Start", {"app.py": "a = 1\n"}, long_ago)
    git(rig, "switch", "-qc", "forgotten")
    commit(rig, "Try", {"try.py": ""}, long_ago)
    git(rig, "switch", "-q", "main")
    head = commit(rig, "Add export", {"app.py": "a = 1\n# TODO: quote\n", "requirements.txt": "x\n"})
    fact = {"action": "write", "name": "reported-project", "content": head}
    remember = calls({"name": "memory", "arguments": fact})
    activity, ends, _ = await outputs(rig, "nightly-reporter", run("activity"), run("loose-ends"), remember)
    assert "Keep the report under 250 words" in first_request(rig)
    assert f"Head: {head}\nNew commits: 1\n" in activity
    assert "Ana: Add export" in activity
    for expected in ("app.py: # TODO: quote", "requirements.txt", "forgotten, last commit 2020-01-01"):
        assert expected in ends
    assert head in (installed / "nightly-reporter/MEMORY.md").read_text()

    quiet, bad = await outputs(rig, "nightly-reporter", run("activity", head), run("activity", "abc123"))
    assert "New commits: 0" in quiet
    assert "neither a commit here nor a time" in bad


async def test_a_wackypub_workspace_runs_unchanged(rig):
    runtime = {"endpoint": rig.server.base_url("openai-chat"), "model": "own-model", "apiKey": "${OWN_KEY}"}
    files = {
        "WACKYPUB_ROOT": "",
        ".env": f"OWN_KEY={KEY}\nTOWN=Ely\n",
        "runtimes/local.json": runtime,
        "ana/runtime.json": Path("../runtimes/local.json"),
        "ana/AGENTS.md": "@IDENTITY.md",
        "ana/IDENTITY.md": "You count pears.",
        "ana/tools/env": Path(shutil.which("env")),
    }
    put(rig.cwd, files)
    [variables] = await outputs(rig, "ana", run("env"), mode="auto")
    assert rig.server.requests[0].body["model"] == "own-model"
    assert "You count pears." in first_request(rig)
    assert "TOWN=Ely" in variables
    assert "OWN_KEY" not in variables
