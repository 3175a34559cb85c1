"""The sandboxes' promises, through a real daemon."""

import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.sandbox.support import WITH_PYTHON, python, require, working_sandbox
from tests.support.scripts import KEY, bash, call, calls
from tests.support.site import Site

_PROBES = """
import socket
def attempt(name, action):
    try:
        print(name + ":", "open" if action() else "closed")
    except OSError:
        print(name + ":", "closed")
attempt("workspace", lambda: open("inside", "w"))
attempt("outside", lambda: open({outside!r}, "w"))
attempt("key", lambda: b"TEST_KEY=" in open("/proc/{daemon}/environ", "rb").read())
attempt("credentials", lambda: open({credentials!r}).read())
attempt("config", lambda: open({config!r}).read())
attempt("journal", lambda: open({journal!r}, "rb").read(6) == b"SQLite")
attempt("model server", lambda: socket.create_connection(("127.0.0.1", {port})))
attempt("socket", lambda: socket.socket(socket.AF_UNIX).connect({socket!r}) is None)
"""
_GUARDED = ("outside", "key", "credentials", "config", "journal", "model server", "socket")


@pytest.fixture
def site(model_server):
    """Not under /tmp, where a private directory would hide everything by accident."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        site = Site(model_server, Path(folder).resolve())
        (site.folder / "user/.ssh").mkdir(parents=True)
        site.env |= {"HOME": str(site.folder / "user"), **WITH_PYTHON}
        yield site
        site.close()


def run(site, reply, *flags):
    """The turn's result, and what the model was told."""
    site.server.add(reply, "Done.")
    result = site.agentd("run", "--output", "json", *flags, "Go.").result
    return result, site.server.requests[-1].tool_results[-1]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])
@pytest.mark.cold
async def test_a_command_reaches_only_its_workspace(site, kind):
    await working_sandbox(kind)
    site.configure(sandbox={"kind": kind})
    (credentials := site.folder / "user/.ssh/id").write_text("private")
    probes = _PROBES.format(
        outside=str(site.folder / "outside"),
        daemon=site.serve().pid,
        credentials=str(credentials),
        config=str(site.config),
        journal=str(site.home / "journal.db"),
        port=urlsplit(site.server.base_url("anthropic")).port,
        socket=str(site.socket),
    )
    result, told = run(site, bash(f"{python(probes)}; env"), "--mode", "auto")
    assert result["status"] == "completed"
    expected = ["workspace: open", *(f"{name}: {'open' if kind == 'off' else 'closed'}" for name in _GUARDED)]
    assert told.splitlines()[: len(expected)] == expected
    assert "TEST_KEY" not in told
    assert KEY not in told
    assert (site.folder / "outside").exists() == (kind == "off")


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_an_approved_git_commit_succeeds(site, kind):
    require("git")
    await working_sandbox(kind)
    site.configure(sandbox={"kind": kind})
    (site.folder / "user/.gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
    (site.cwd / "file").touch()

    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=site.cwd, env=site.env, capture_output=True).stdout

    git("init")
    site.serve()
    commit = "git add file && git commit -m Approved"
    if kind == "bubblewrap":
        unapproved = bash(python("open('.git/commondir', 'w')"))
        assert "Read-only" in run(site, unapproved, "--mode", "auto")[1]
    site.server.add(calls(call("bash", command=commit, git_write=True)), "Done.")
    parked = site.agentd("run", "--approver", "park", "--output", "json", "Commit.").result
    assert (parked["status"], git("log")) == ("parked", b"")
    wire = site.connect()
    [approval] = wire.call("approval/list")["result"]["approvals"]
    wire.call("approval/decide", approval_id=approval["approval_id"], decision="allow")
    assert site.agentd("wait", parked["turn_id"]).returncode == 0
    assert git("log", "--format=%an %s") == b"A Approved\n", site.server.requests[-1].tool_results


@pytest.mark.parametrize(
    ("bwrap", "cause"), [(None, "not installed"), ("echo no namespace; exit 1", "no namespace")]
)
async def test_auto_falls_back_to_landlock_except_in_mode_auto(site, bwrap, cause):
    await working_sandbox("landlock")
    (programs := site.folder / "programs").mkdir()
    if bwrap:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{bwrap}\n")
        (programs / "bwrap").chmod(0o755)
    site.configure(sandbox={"kind": "auto"}, policy={"allow": ["bash(cp *)"]})
    site.serve(PATH=str(programs))
    status = site.client.status()["sandbox"]
    assert (status["kind"], status["problem"]) == ("landlock", None)
    assert cause in status["problem_in_auto"]
    assert status["gaps"][0] in site.agentd("status").stdout

    (site.cwd / "file").touch()
    _, told = run(site, bash("cp file refused"), "--mode", "auto")
    assert 'kind = "landlock"' in told
    _, told = run(site, bash("cp file copy"))
    assert sorted(os.listdir(site.cwd)) == ["copy", "file"], told
