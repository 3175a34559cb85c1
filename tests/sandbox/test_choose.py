import os

import pytest

from adapters.sandbox.choose import choose_sandbox
from ports.sandbox import SandboxStatus
from tests.sandbox.support import Shell, working_sandbox


async def test_off_and_auto_say_what_is_in_force():
    assert await choose_sandbox("off", False).status() == SandboxStatus("off")
    assert await (await working_sandbox("auto")).status() == SandboxStatus("bubblewrap")


@pytest.mark.parametrize("kind", ["auto", "bubblewrap"])
async def test_without_bubblewrap_commands_are_refused_with_the_fix(kind, root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    sandbox = choose_sandbox(kind, False)
    status = await sandbox.status()
    assert status.kind == "none"
    assert "install bubblewrap" in status.problem
    assert "AGENTD_SANDBOX__KIND=off" in status.problem
    with pytest.raises(OSError, match="not installed"):
        await Shell(sandbox, root)("echo > ran")
    assert os.listdir(root) == []


async def test_a_bubblewrap_that_cannot_work_is_probed_once_and_quoted(root, monkeypatch):
    broken = root / "bwrap"
    broken.write_text(f"#!/bin/sh\necho >> {root}/probes\necho 'bwrap: no new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    sandbox = choose_sandbox("auto", False)
    assert not (root / "probes").exists()
    status = await sandbox.status()
    assert status == await sandbox.status()
    assert status.kind == "none"
    assert "bwrap: no new namespace" in status.problem
    assert "user namespaces" in status.problem
    assert (root / "probes").read_text() == "\n"
