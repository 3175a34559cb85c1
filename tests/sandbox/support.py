"""Running real commands, and watching the processes that they leave."""

import os
import secrets
import shlex
import shutil
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import pytest

from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.choose import choose_sandbox
from adapters.sandbox.landlock import Landlock
from adapters.sandbox.launcher.rules import kernel_abi
from ports.sandbox import Command, Profile, Workspace

# A number is the newest version of Landlock that the kind may use.
BUBBLEWRAPS = ("bubblewrap", "bubblewrap-0")
LANDLOCKS = ("landlock", "landlock-3", "landlock-1")
WITH_LOOPBACK = (*BUBBLEWRAPS, "landlock", "landlock-4")
WITH_PYTHON = {"PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}"}


def unavailable(reason):
    (pytest.fail if "CI" in os.environ else pytest.skip)(reason)


def require(*programs):
    """For programs beyond bash and coreutils."""
    if missing := [name for name in programs if not shutil.which(name)]:
        unavailable(f"{', '.join(missing)} is not installed")


def abi_of(kind):
    return min(int(kind.partition("-")[2] or 1000), kernel_abi())


def python(code):
    """A command line. It needs the environment WITH_PYTHON."""
    return f"python -IS -c {shlex.quote(code)}"


async def working_sandbox(kind, **options):
    if confining := {"bubblewrap": Bubblewrap, "landlock": Landlock}.get(kind.partition("-")[0]):
        sandbox = confining(abi_of(kind), **options)
    else:
        sandbox = choose_sandbox(kind, **options)
    if problem := (await sandbox.status()).problem:
        unavailable(problem)
    return sandbox


class Shell:
    def __init__(self, sandbox, root):
        self.sandbox = sandbox
        self.root = root
        self.seen = bytearray()

    async def __call__(self, script, *, env=None, timeout=30, stdin=b"", writable=True, **more):
        """The exit, and the output. `more` are the workspace's lists and its profile.

        `also_writable` is the profile's `writable`, and `inherit` is its `env`.
        """
        output = bytearray()

        def on_output(chunk):
            output.extend(chunk)
            self.seen.extend(chunk)

        read_only, hidden, *opened = (
            tuple(map(str, more.pop(name, ())))
            for name in ("read_only", "hidden", "readable", "also_writable", "inherit")
        )
        extras = {
            name: more.pop(name)
            for name in ("neighbourhood", "background", "on_listening", "cwd")
            if name in more
        }
        command = Command(
            ("/bin/bash", "-c", script),
            Workspace(str(self.root), writable, read_only, hidden, Profile(*opened, **more)),
            {"PATH": os.environ["PATH"], **(env or {})},
            timeout,
            stdin,
            **extras,
        )
        return await self.sandbox.run(command, on_output), output.decode()

    @asynccontextmanager
    async def running(self, script, **options):
        """In the background, until the block ends. Gives its first line of output."""
        own = Shell(self.sandbox, self.root)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: own(script, background=True, timeout=300, **options))
            await until(lambda: b"\n" in own.seen)
            yield own.seen.decode().partition("\n")[0]
            tasks.cancel_scope.cancel()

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
