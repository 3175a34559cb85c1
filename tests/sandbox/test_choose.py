import os

import pytest

from adapters.sandbox.automatic import Automatic
from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.choose import choose_sandbox
from adapters.sandbox.landlock import Landlock
from tests.sandbox.support import BUBBLEWRAPS, LANDLOCKS, Shell, abi_of, working_sandbox


async def test_off_and_auto_say_what_is_in_force():
    off = await choose_sandbox("off").status()
    assert (off.kind, off.problem, off.masks) == ("off", None, False)
    assert any("journal" in gap for gap in off.gaps)
    await working_sandbox("bubblewrap")
    auto = await choose_sandbox("auto").status()
    assert (auto.kind, auto.problem_in_auto, auto.masks) == ("bubblewrap", None, True)


@pytest.mark.parametrize("kind", [*BUBBLEWRAPS, *LANDLOCKS])
async def test_the_gaps_follow_the_kind_and_the_version(kind):
    gaps = " ".join((await (await working_sandbox(kind)).status()).gaps)
    is_landlock = kind in LANDLOCKS
    assert (".git" in gaps) == ("agentd's own journal" in gaps) == is_landlock
    assert ("signal the daemon" in gaps) == (is_landlock and abi_of(kind) < 6)
    assert ("unix socket" in gaps) == (not is_landlock and abi_of(kind) < 9)


async def test_auto_falls_back_to_landlock_except_in_mode_auto(root, monkeypatch):
    await working_sandbox("landlock")
    monkeypatch.setenv("PATH", str(root))
    sandbox = choose_sandbox("auto")
    status = await sandbox.status()
    assert (status.kind, status.problem, status.masks) == ("landlock", None, False)
    assert "install bubblewrap" in status.problem_in_auto
    assert 'kind = "landlock"' in status.problem_in_auto
    await Shell(sandbox, root).succeeds("echo > inside && ! echo > ../outside")
    assert (await choose_sandbox("landlock").status()).problem_in_auto is None


@pytest.mark.parametrize("kind", ["auto", "bubblewrap"])
async def test_without_either_commands_are_refused_with_the_fix(kind, root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    sandbox = Automatic(Bubblewrap(), Landlock(max_abi=0)) if kind == "auto" else choose_sandbox(kind)
    status = await sandbox.status()
    assert status.kind == "none"
    assert "install bubblewrap" in status.problem
    assert ("Landlock is not available" in status.problem) == (kind == "auto")
    assert "AGENTD_SANDBOX__KIND=off" in status.problem
    with pytest.raises(OSError, match="not installed"):
        await Shell(sandbox, root)("echo > ran")
    assert os.listdir(root) == []


async def test_a_bubblewrap_that_cannot_work_is_probed_once_and_quoted(root, monkeypatch):
    broken = root / "bwrap"
    broken.write_text(f"#!/bin/sh\necho >> {root}/probes\necho 'bwrap: no new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    sandbox = choose_sandbox("bubblewrap")
    assert not (root / "probes").exists()
    status = await sandbox.status()
    probes = (root / "probes").read_text()
    assert status == await sandbox.status()
    assert status.kind == "none"
    assert "bwrap: no new namespace" in status.problem
    assert "user namespaces" in status.problem
    assert (root / "probes").read_text() == probes


@pytest.mark.parametrize(("version", "fix"), [("0.4.1", "upgrade it to 0.5"), ("0.11.0", "user namespaces")])
async def test_a_bubblewrap_that_fails_is_blamed_for_its_age_only_if_old(root, monkeypatch, version, fix):
    (root / "bwrap").write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap {version}\n')
    (root / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    assert fix in (await choose_sandbox("bubblewrap").status()).problem
