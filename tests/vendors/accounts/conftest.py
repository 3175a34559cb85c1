"""Fake CLIs. A login is a shell fragment, which says what `/usage` and a run print on that account."""

import json
import os
import shlex
import shutil
import time

import pytest

from adapters.sandbox.choose import choose_sandbox
from adapters.vendors.registry import cli_named
from agentd.container.accounts import accounts_for
from agentd.settings import Settings
from ports.model_choice import ModelChoice

SECRET = "sk-never-shown-0123456789"
CLAUDE = cli_named("claude-code")

_SCRIPT = """#!/bin/sh
PATH=/usr/bin:/bin WHO="${ANTHROPIC_API_KEY:+key}" USAGE='exit 1' RUN=answer
answer() { echo "{\\"type\\":\\"result\\",\\"subtype\\":\\"success\\",\\"result\\":\\"from $WHO\\"}"; }
LOGIN="$HOME/.claude/.credentials.json"
[ -f "$LOGIN" ] && . "$LOGIN"
note() { echo "$1" 2>/dev/null >> LOG; }
case "$*" in
--version) echo "9.8.7 (fake)" ;;
models) printf 'Fetching available models...\\nopencode/big-pickle\\nmock/m1\\tA mock\\n' ;;
debug*) echo '{"models": [{"slug": "gpt-x", "visibility": "list"}, {"slug": "h", "visibility": "hide"}]}' ;;
*/usage*) note "usage $WHO"; eval "$USAGE" ;;
*) note "run $WHO"; read -r prompt
   echo '{"type":"system","subtype":"init","session_id":"s1"}'; eval "$RUN" ;;
esac
"""


def prints(*frames):
    return "printf '%s\\n' " + " ".join(shlex.quote(json.dumps(frame)) for frame in frames)


def used(session, week=0):
    lines = f"Current session: {session}% used · resets in 2h\nCurrent week (all models): {week}% used"
    return prints({"type": "result", "result": lines})


def fails(message, *before, **more):
    return prints(
        *before, {"type": "result", "subtype": "success", "is_error": True, "result": message, **more}
    )


class Host:
    def __init__(self, folder):
        self.folder, self.bin, self.home = folder, folder / "bin", folder / "state"
        self.accounts, self.aw, self._log = folder / "accounts", folder / "aw.yaml", folder / "calls"
        self.bin.mkdir()
        self._log.touch()
        if bwrap := shutil.which("bwrap"):
            (self.bin / "bwrap").symlink_to(bwrap)
        self.env = {
            "PATH": str(self.bin),
            "ASGARD_ACCOUNTS_DIR": str(self.accounts),
            "AW_CONFIG": str(self.aw),
        }
        self.ahead = 0
        self.install("claude")

    def install(self, program, script=_SCRIPT):
        (self.bin / program).write_text(script.replace("LOG;", f"{self._log};"))
        (self.bin / program).chmod(0o755)

    def login(self, alias, usage="exit 1", run="answer", profile=None, folder=None):
        folder = folder or self.accounts / "claude" / alias
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = folder / ".credentials.json"
        file.write_text(
            f'TOKEN={SECRET} WHO="{alias}$WHO" USAGE={shlex.quote(usage)} RUN={shlex.quote(run)}\n'
        )
        file.chmod(0o600)
        if profile:
            (folder / ".asgard-profile").write_text(profile)
        return file

    def pool(self, env=None, kind="off", **accounts):
        settings, environ = (
            Settings(accounts={"claude-code": accounts}),
            {**os.environ, **self.env, **(env or {})},
        )
        pool = accounts_for(settings, environ, choose_sandbox(kind), self.home)
        return type(pool)(pool.rosters, pool.probe, lambda: time.time() + self.ahead)

    @property
    def calls(self):
        return self._log.read_text().splitlines()


def model(name="sonnet"):
    return ModelChoice(f"claude-code/{name}")


async def chosen(pool, name="sonnet"):
    return (await pool.choose(CLAUDE, model(name))).name


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path.resolve())
