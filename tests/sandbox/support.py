"""Running real commands, and watching the processes that they leave."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import anyio
import pytest

from adapters.sandbox.choose import choose_sandbox
from ports.sandbox import Command, Workspace


def unavailable(reason):
    (pytest.fail if "CI" in os.environ else pytest.skip)(reason)


def require(*programs):
    """For programs beyond bash and coreutils."""
    if missing := [name for name in programs if not shutil.which(name)]:
        unavailable(f"{', '.join(missing)} is not installed")


async def working_sandbox(kind, network=False):
    sandbox = choose_sandbox(kind, network)
    if problem := (await sandbox.status()).problem:
        unavailable(problem)
    return sandbox


class Shell:
    def __init__(self, sandbox, root):
        self.sandbox = sandbox
        self.root = root
        self.seen = bytearray()

    async def __call__(self, script, *, env=None, timeout=30, **workspace):
        """The exit, and the output."""
        output = bytearray()

        def on_output(chunk):
            output.extend(chunk)
            self.seen.extend(chunk)

        paths = {name: tuple(map(str, workspace.pop(name, ()))) for name in ("read_only", "hidden")}
        command = Command(
            ("/bin/bash", "-c", script),
            Workspace(str(self.root), **paths, **workspace),
            {"PATH": os.environ["PATH"], **(env or {})},
            timeout,
        )
        return await self.sandbox.run(command, on_output), output.decode()

    async def succeeds(self, script, **options):
        ended, output = await self(script, **options)
        assert ended.code == 0, output
        return output

    async def fails(self, script, **options):
        ended, output = await self(script, **options)
        assert ended.code != 0, output
        return output


def unique_sleep():
    """A long `sleep` whose argument identifies it from outside a pid namespace."""
    return f"sleep 300.{secrets.randbelow(10**12):012}"


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text in (line := os.fsdecode((path / "cmdline").read_bytes()).replace("\0", " ").strip()):
                found.append(line)
    return found


async def until(condition):
    with anyio.fail_after(20):
        while not condition():  # noqa: ASYNC110 (other processes set no event)
            await anyio.sleep(0.005)
