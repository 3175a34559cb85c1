"""One command on its way through a sandbox: its launcher, its proxy and its caps."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

import anyio

from adapters.common.process import Companion, Launch, run_process
from adapters.sandbox import launcher
from adapters.sandbox.caps import fork_backstop, has_caps, until_breach
from adapters.sandbox.domains import Domains
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.start import receive_descriptor
from adapters.sandbox.proxy import Proxy, Resolver
from ports.sandbox import Command, Exit

_PYTHON = os.path.realpath(sys.executable)
_LAUNCHER = os.path.dirname(os.path.realpath(launcher.__file__))
LAUNCHER_NEEDS = (_PYTHON, os.path.realpath(os.path.join(sys.base_prefix, "lib")), _LAUNCHER)
_BOOT = "import sys; sys.path.append(sys.argv[1]); from {} import main; main(int(sys.argv[2]))"
_COMPLAINT_BYTES = 4000
_MOST_NOTES = 5


class Job(ExitStack):
    """Holds what must stay open while the command runs."""

    def __init__(self, command: Command, on_output: Callable[[bytes], None]) -> None:
        super().__init__()
        self.command = command
        self._on_output = on_output
        self._opening = bytearray()
        self._notes: list[str] = []
        self._descriptors: list[int] = []
        self._companions: list[Companion] = []
        self._plan_file: BinaryIO | None = None

    @property
    def complaint(self) -> str:
        """Why a sandbox failed is the last thing that it said."""
        return self._opening.decode(errors="replace").strip().rpartition("\n")[2]

    def share(self, content: bytes = b"") -> BinaryIO:
        """A memory file that the child inherits."""
        file = self.enter_context(open(os.memfd_create("sandbox"), "w+b"))  # noqa: SIM115
        file.write(content)
        file.seek(0)
        self._descriptors.append(file.fileno())
        return file

    def launcher_argv(self, module: str, plan: Plan) -> tuple[str, ...]:
        self._plan_file = self.share(plan.encode())
        boot = _BOOT.format(f"{launcher.__name__}.{module}")
        packages = os.path.dirname(os.path.dirname(os.path.dirname(_LAUNCHER)))
        return _PYTHON, "-ISXutf8", "-c", boot, packages, str(self._plan_file.fileno())

    def add_proxy(self, domains: Domains, resolver: Resolver) -> int:
        """The descriptor over which the launcher must send its listening socket."""
        ours, theirs = map(self.enter_context, socket.socketpair())

        async def serve(_: int) -> None:
            await anyio.wait_readable(ours)
            if (descriptor := receive_descriptor(ours)) is not None:
                with socket.socket(fileno=descriptor) as listening:
                    await Proxy(domains, resolver, self._note_refusal).serve(listening)

        self._companions.append(serve)
        self._descriptors.append(theirs.fileno())
        return theirs.fileno()

    async def run(self, launch: Launch, own_processes: int) -> Exit:
        """`own_processes` are those that the sandbox adds to the command's."""
        profile, breach = self.command.workspace.profile, None

        async def watch(leader: int) -> None:
            nonlocal breach
            breach = await until_breach(leader, profile, own_processes)

        launch = replace(
            launch,
            pass_fds=self._descriptors,
            stdin=self.command.stdin,
            max_user_tasks=fork_backstop(profile),
            companions=[*self._companions, watch] if has_caps(profile) else self._companions,
        )
        ended = await run_process(launch, self.command.timeout, self._forward)
        if breach:
            self._notes.append(f"killed the command: {breach}")
            ended = Exit(128 + signal.SIGKILL)
        elif ended.code == 0:  # it managed without, and its output may be for a program to read
            return ended
        if self._notes:
            self._on_output("".join(f"\n[agentd {note}]" for note in self._notes).encode() + b"\n")
        return ended

    def launcher_failed(self, ended: Exit) -> bool:
        if self._plan_file is None or ended.timed_out or ended.code > 128:
            return False
        return os.fstat(self._plan_file.fileno()).st_size > 0

    def _forward(self, chunk: bytes) -> None:
        self._opening.extend(chunk[: _COMPLAINT_BYTES - len(self._opening)])
        self._on_output(chunk)

    def _note_refusal(self, reason: str) -> None:
        """Many clients report no more than "403"."""
        if len(self._notes) < _MOST_NOTES and (note := f"refused a connection: {reason}") not in self._notes:
            self._notes.append(note)
