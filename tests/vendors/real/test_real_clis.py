"""Installs the four CLIs, and plays `scenarios.py` with each in a network that has only loopback."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.vendors, pytest.mark.timeout(900)]

PACKAGES = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.3",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
}
# These only put the right binary in place, but they may also run it.
POST_INSTALL = {"@anthropic-ai/claude-code": "install.cjs", "opencode-ai": "postinstall.mjs"}
ROOT = Path(__file__).resolve().parents[3]
MACHINE = dict(os.environ)  # for npm alone, which may need a proxy or a mirror


def program(name):
    path = shutil.which(name)
    assert path, f"{name} must be installed"
    return path


def isolated(argv, home, cwd, **env):
    bwrap = (program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--")
    path = os.pathsep.join(dict.fromkeys((os.path.dirname(program("node")), "/usr/bin", "/bin")))
    ran = subprocess.run(
        [*bwrap, *map(str, argv)],
        env={"PATH": path, "HOME": str(home), **env},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if ran.returncode:
        pytest.fail(ran.stdout + ran.stderr, pytrace=False)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    pinned = [f"{name}@{version}" for name, version in PACKAGES.items()]
    caches = MACHINE.get("XDG_CACHE_HOME") or os.path.join(MACHINE["HOME"], ".cache")
    folder = Path(caches, "agentd-tests", "clis-" + hashlib.sha256(str(pinned).encode()).hexdigest()[:12])
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        options = ("--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts")
        subprocess.run([program("npm"), "install", *options, *pinned], env=MACHINE, check=True)
        for package, script in POST_INSTALL.items():
            isolated(
                [program("node"), script], tmp_path_factory.mktemp("home"), folder / "node_modules" / package
            )
        (folder / "complete").touch()
    return folder / "node_modules/.bin"


@pytest.mark.parametrize("cli", ["claude-code", "codex", "gemini-cli", "opencode"])
def test_the_real_cli(installed, cli, tmp_path):
    scenarios = Path(__file__).with_name("scenarios.py")
    argv = [sys.executable, "-m", "pytest", scenarios, "-q", "--tb=short", "-p", "no:cacheprovider"]
    isolated([*argv, "--basetemp", tmp_path / "t"], tmp_path, ROOT, TESTED_CLI=cli, TESTED_BIN=str(installed))
