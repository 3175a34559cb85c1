"""What the doctor says of MCP servers, none of which it starts."""

import json
import sys

import pytest

from adapters.mcp.repository import RepositoryFiles
from agentd.doctor.mcp import check_mcp
from agentd.doctor.socket import Daemon
from agentd.settings import Settings

SECRET = "hunter2-hunter2"


@pytest.fixture
def examine(tmp_path, monkeypatch):
    monkeypatch.setenv("A_TOKEN", SECRET)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/planted").write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    (tmp_path / "bin/planted").chmod(0o755)

    def examine(daemon=None, **servers):
        before = sorted(tmp_path.rglob("*"))
        findings = check_mcp(Settings(mcp={"servers": servers}), daemon, tmp_path / "home", str(tmp_path))
        assert (sorted(tmp_path.rglob("*")), SECRET in repr(findings)) == (before, False)
        return findings

    return examine


@pytest.mark.parametrize(
    ("server", "detail", "fix"),
    [
        ({"command": "no-such-server"}, "no executable no-such-server", "Install it"),
        ({"command": "${A_TOKEN}"}, "no executable ${A_TOKEN}", "Install it"),
        ({"command": f"sh --key {SECRET}"}, "has a space", "in args"),
        ({"command": "planted"}, "an agent may have written", "absolute path"),
        ({"command": "sh", "env": {"PATH": "/nonexistent"}}, "no executable sh", "Install it"),
        ({"command": "sh", "cwd": "/nonexistent"}, "not a directory", "Create it"),
        ({"command": "sh", "env": {"KEY": "${UNSET_KEY}"}}, "UNSET_KEY is not set", "Set it"),
        ({"url": "http://127.0.0.1/", "headers": {"Key": "${UNSET_KEY}"}}, "UNSET_KEY is not set", "Set it"),
        ({"url": "${A_TOKEN}"}, "url should look like", "Correct"),
    ],
)
def test_a_server_that_cannot_start_fails_unless_a_daemon_answers(examine, server, detail, fix):
    [found] = examine(one=server)
    assert (found.status, found.detail.startswith("one: ")) == ("fail", True)
    assert (detail in found.detail, fix in found.fix) == (True, True)
    assert [found.status for found in examine(Daemon("0", 1), one=server)] == ["warn"]


def test_sound_servers_are_named_and_none_is_no_finding(examine, tmp_path):
    [found] = examine(
        a={"command": sys.executable},
        b={"command": "planted", "sandboxed": True},
        c={"command": "./planted", "cwd": f"{tmp_path}/bin"},
        d={"url": "http://127.0.0.1/mcp", "headers": {"Key": "${A_TOKEN}${UNSET_KEY:-}"}},
    )
    assert (found.status, found.detail.endswith(": a, b, c, d"), examine()) == ("ok", True, [])


def test_a_repositorys_servers_count_only_once_it_is_trusted(examine, tmp_path):
    servers = {"own": {"command": "bin/planted"}, "lost": {"command": "no-such-server"}}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    [found] = examine()
    assert (found.status, "agentd trust" in found.detail) == ("warn", True)
    RepositoryFiles(tmp_path / "home/trusted").trust(str(tmp_path))
    sound, lost = examine()
    assert (sound.detail.endswith(": own"), lost.status, lost.detail[:5]) == (True, "warn", "lost:")
