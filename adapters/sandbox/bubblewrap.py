"""The sandbox kind `bubblewrap`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import BinaryIO

import anyio

from adapters.common.process import Launch, run_process
from adapters.common.programs import find_program
from adapters.sandbox.environment import command_environment
from adapters.sandbox.mounts import mount_options
from ports.sandbox import Command, Exit, SandboxStatus, Workspace

# No --new-session: the runner's session already has no terminal, and it signals by session.
_ISOLATION = (
    *("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL"),
    "--die-with-parent",  # the parent is the spawning thread, so only the event loop's may spawn
)
_PROBE = Command(("/bin/sh", "-c", ":"), Workspace("/", writable=False), {}, timeout=20)
_COMPLAINT_BYTES = 1000
_OPT_OUT = 'To run commands unconfined instead, set `[sandbox] kind = "off"` or AGENTD_SANDBOX__KIND=off.'


class Bubblewrap:
    def __init__(self) -> None:
        self._program = ""
        self._status: SandboxStatus | None = None
        self._probing = anyio.Lock()

    async def status(self) -> SandboxStatus:
        if self._status is None:
            async with self._probing:
                self._status = self._status or await self._probe()
        return self._status

    async def run(self, command: Command, on_output: Callable[[bytes], None]) -> Exit:
        if problem := (await self.status()).problem:
            raise OSError(problem)
        return await self._confine(command, on_output)

    async def _probe(self) -> SandboxStatus:
        program = await anyio.to_thread.run_sync(find_program, "bwrap")
        if program is None:
            return _refusal("bubblewrap is not installed", "Install it (apt install bubblewrap)")
        self._program = program
        try:
            ended = await self._confine(_PROBE, lambda _: None)
            if ended.code == 0:
                return SandboxStatus("bubblewrap")
            cause = f"a trial command under bubblewrap ended with code {ended.code}"
        except OSError as error:
            cause = str(error)
        return _refusal(
            cause,
            "Allow unprivileged user namespaces (see the sysctls user.max_user_namespaces and "
            "kernel.apparmor_restrict_unprivileged_userns, or the container's seccomp profile)",
        )

    async def _confine(self, command: Command, on_output: Callable[[bytes], None]) -> Exit:
        opening = bytearray()

        def forward(chunk: bytes) -> None:
            opening.extend(chunk[: _COMPLAINT_BYTES - len(opening)])
            on_output(chunk)

        held = ExitStack()
        try:
            launch, report = await anyio.to_thread.run_sync(self._prepare, command, held)
            ended = await run_process(launch, command.timeout, forward)
            # bwrap exits with 1 when it fails, and reports an exit code only for a command that it started.
            if ended == Exit(1) and b'"exit-code"' not in os.pread(report.fileno(), 4096, 0):
                complaint = opening.decode(errors="replace").strip()
                raise OSError(f"bubblewrap could not set up the sandbox ({complaint})")
            return ended
        finally:
            held.close()

    def _prepare(self, command: Command, held: ExitStack) -> tuple[Launch, BinaryIO]:
        # The home directory is read-only, and many compilers fail without a cache.
        env = command_environment({"XDG_CACHE_HOME": "/tmp/.cache", **command.env})
        network = command.workspace.profile.network is True
        mounts, mount_fds = mount_options(command.workspace, env["PATH"], network, held)
        report = held.enter_context(_memory_file())
        options = [*_ISOLATION, *mounts, "--chdir", command.workspace.root]
        options += ["--json-status-fd", str(report.fileno())]
        if not network:
            options.append("--unshare-net")
        for name, value in env.items():
            options += ["--setenv", name, value]

        # In argv, any user could read the variables. In bwrap's environment, LD_PRELOAD would run unconfined.
        option_file = held.enter_context(_memory_file())
        option_file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
        option_file.seek(0)
        argv = (self._program, "--args", str(option_file.fileno()), "--", *command.argv)
        fds = (option_file.fileno(), report.fileno(), *mount_fds)
        return Launch(argv, env={}, pass_fds=fds, stdin=command.stdin, supervised=True), report


def _memory_file() -> BinaryIO:
    return open(os.memfd_create("bwrap"), "w+b")


def _refusal(cause: str, fix: str) -> SandboxStatus:
    return SandboxStatus("none", f"Commands cannot be sandboxed: {cause}. {fix}. {_OPT_OUT}")
