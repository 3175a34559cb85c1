"""One command on its way through a sandbox: its launcher, its proxy, its caps and its record."""

import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import BinaryIO

import anyio
from msgspec.structs import replace

from adapters.common.memory_file import memory_file
from adapters.common.process import Companion, Launch, run_process
from adapters.common.streams import PATIENCE_SECONDS, Output, deliver
from adapters.sandbox import launcher
from adapters.sandbox.caps import fork_backstop, has_caps, until_breach
from adapters.sandbox.domains import Domains
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import own_sockets_only
from adapters.sandbox.launcher.start import receive_descriptor
from adapters.sandbox.listening import is_listening
from adapters.sandbox.mounting import Mounting
from adapters.sandbox.proxy import Proxy, Resolver
from adapters.sandbox.records import Record, recorded
from adapters.sandbox.trampoline import UNCONFINED, write_trampoline
from adapters.sandbox.watching import watched
from ports.sandbox import Command, Exit, OnOutput

_PYTHON = os.path.realpath(sys.executable)
_LAUNCHER = os.path.dirname(os.path.realpath(launcher.__file__))
LAUNCHER_NEEDS = (_PYTHON, os.path.realpath(os.path.join(sys.base_prefix, "lib")), _LAUNCHER)
_BOOT = "import sys; sys.path.append(sys.argv[1]); from {0} import {1}; {1}(int(sys.argv[2]))"
_COMPLAINT_BYTES = 4000
_MOST_NOTES = 5
_LISTENING_SECONDS = 0.3


def python_argv(module: str, function: str, descriptor: int) -> tuple[str, ...]:
    """Calls a function of the launcher's."""
    boot = _BOOT.format(f"{launcher.__name__}.{module}", function)
    packages = os.path.dirname(os.path.dirname(os.path.dirname(_LAUNCHER)))
    return _PYTHON, "-ISXutf8", "-c", boot, packages, str(descriptor)


class Job(ExitStack):
    """Holds what must stay open while the command runs."""

    def __init__(self, command: Command, on_output: OnOutput, record: Record) -> None:
        super().__init__()
        self.command = command
        self.record = record
        self._on_output = on_output
        self._on_errors = command.on_errors or on_output
        self._stdout: Output | None = None
        self._lent = ExitStack()
        self._opening = bytearray()
        self._notes: list[str] = []
        self._descriptors: list[int] = []
        self._companions: list[Companion] = []
        self._plan_files: list[BinaryIO] = []
        self._failure: int | None = None  # the trampoline's
        self._mounting: Mounting | None = None

    @property
    def complaint(self) -> str:
        """Why a sandbox failed is the last thing that it said."""
        return self._opening.decode(errors="replace").strip().rpartition("\n")[2]

    def share(self, content: bytes = b"") -> BinaryIO:
        """A memory file that the child inherits."""
        file = self.enter_context(open(memory_file("sandbox"), "w+b"))  # noqa: SIM115
        file.write(content)
        file.seek(0)
        self._descriptors.append(file.fileno())
        return file

    def watch_mounting(self) -> Mounting:
        """Until it is over, the command's feed waits, and all output is only kept as the complaint."""
        self._mounting = Mounting(self.share(b".").fileno())
        return self._mounting

    def trampoline_argv(self, abi: int) -> tuple[str, ...]:
        """Blocks. Runs the command with no unix sockets but its own."""
        ruleset = own_sockets_only(abi).file
        self.callback(os.close, ruleset)
        self._descriptors.append(ruleset)
        self._failure = self.share().fileno()
        stdout = self._stdout.theirs if self._stdout else 1
        return write_trampoline(self.share().fileno(), ruleset, self._failure, stdout), *self.command.argv

    def launcher_argv(self, module: str, plan: Plan) -> tuple[str, ...]:
        if plan.neighbourhood is not None:
            self._descriptors.append(plan.neighbourhood)
        self._plan_files.append(self.share(plan.encode()))
        return python_argv(module, "main", self._plan_files[-1].fileno())

    def part_outputs(self) -> None:
        """The launcher or the trampoline gives the command a stdout of its own, as sh cannot.

        So whatever the sandbox itself says goes with the errors.
        """
        lent = self.enter_context(self._lent)
        self._stdout = Output(self._on_output, self, lent, self.command.terminal)
        self._descriptors.append(self._stdout.theirs)

    def plan(self, env: dict[str, str], abi: int) -> Plan:
        """For the launcher that becomes the command."""
        plan = Plan(self.command.argv, env, abi)
        if self._stdout:
            plan.stdout = self._stdout.theirs
        return plan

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

        if has_caps(profile):
            self._companions.append(watch)
        if self.command.on_listening:
            self._companions.append(self._announce_listening)
        feed = self.command.feed
        launch = replace(
            launch,
            pass_fds=self._descriptors,
            stdin=self.command.stdin,
            feed=self._mounting.then(feed) if self._mounting and feed is not None else feed,
            terminal=self.command.terminal and not self._stdout,
            more_outputs=[self._stdout] if self._stdout else (),
            max_user_tasks=fork_backstop(profile),
            companions=self._companions,
            before_release=self._started,
        )
        ended, deadline = None, anyio.current_time() + self.command.timeout
        try:
            ended = await run_process(launch, self.command.timeout, self._forward)
        finally:
            if launch.keeper and (ended is None or ended.code > 128):
                await self.record.kill_strays()
        self._refuse_unexecuted(ended)
        if breach:
            self._notes.append(f"killed the command: {breach}")
            ended = Exit(128 + signal.SIGKILL)
        elif ended.code == 0:  # it managed without, and its output may be for a program to read
            return ended
        if self._notes:
            notes = "".join(f"\n[agentd {note}]" for note in self._notes)
            with anyio.move_on_at(max(deadline, anyio.current_time() + PATIENCE_SECONDS)):
                await deliver(self._on_errors, notes.encode() + b"\n")
        return ended

    def _refuse_unexecuted(self, ended: Exit) -> None:
        """Raises OSError if the sandbox was set up, and the program could not be executed in it."""
        if any(os.fstat(file.fileno()).st_size == 1 for file in self._plan_files):
            raise OSError(f"the program could not be executed ({self.complaint})")
        if self._failure is not None and (code := os.fstat(self._failure).st_size):
            if ended.code == UNCONFINED:
                raise OSError(f"Landlock could not be applied inside bubblewrap ({os.strerror(code)})")
            raise OSError(f"the program could not be executed ({self.command.argv[0]}: {os.strerror(code)})")

    def launcher_failed(self, ended: Exit) -> bool:
        return not ended.timed_out and ended.code <= 128 and self._is_launching()

    def _started(self, leader: int) -> None:
        self._lent.close()
        self.record.claim(leader)

    def _is_launching(self) -> bool:
        return any(os.fstat(file.fileno()).st_size for file in self._plan_files)

    async def _announce_listening(self, leader: int) -> None:
        while True:
            await anyio.sleep(_LISTENING_SECONDS)
            # Until it has become the command, a launcher may hold the proxy's socket.
            if not self._is_launching() and await anyio.to_thread.run_sync(is_listening, leader):
                break
        if self.command.on_listening:
            self.command.on_listening()
        await anyio.sleep_forever()

    def _forward(self, chunk: bytes) -> Awaitable[None] | None:
        self._opening.extend(chunk[: _COMPLAINT_BYTES - len(self._opening)])
        return None if self._mounting and not self._mounting.is_over else self._on_errors(chunk)

    def _note_refusal(self, reason: str) -> None:
        """Many clients report no more than "403"."""
        if len(self._notes) < _MOST_NOTES and (note := f"refused a connection: {reason}") not in self._notes:
            self._notes.append(note)


@asynccontextmanager
async def open_job(command: Command, on_output: OnOutput, home: Path | None) -> AsyncIterator[Job]:
    async with recorded(home, command.workspace) as record, watched(command, on_output, home, record.name):
        with Job(command, on_output, record) as job:
            if command.on_errors:
                job.part_outputs()
            yield job
