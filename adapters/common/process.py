"""Running a child in a session of its own, which ends with the call and with the daemon."""

import errno
import fcntl
import os
import resource
import shutil
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import Process

from ports.sandbox import Exit

_GRACE_SECONDS = 1.0  # between TERM and KILL
_DYING_SECONDS = 2.0  # a process stuck in the kernel must not hold the call for ever
# The program starts only once it is certain to die with the daemon. If the daemon dies first, it never does.
# Its input arrives in the place of stderr, since sh cannot name a higher descriptor.
_WAIT_FOR_RELEASE = ("/bin/sh", "-c", 'read agentd_release && exec "$@" <&2 2>&1', "agentd")


@dataclass(frozen=True, slots=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str = "/"
    pass_fds: Sequence[int] = ()
    stdin: bytes = b""
    # The first process only supervises the rest. It is spared TERM, as its death would cut their grace.
    supervised: bool = False
    max_heap_bytes: int | None = None  # a guard against accidents only


async def run_process(launch: Launch, timeout: float, on_output: Callable[[bytes], None]) -> Exit:
    """Run with stdout and stderr merged. Raises OSError if it cannot start."""
    await anyio.lowlevel.checkpoint()
    with ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        try:
            held, release = os.pipe()
            stack.callback(os.close, held)
            stack.callback(os.close, release)
            # A cancel in the middle would kill the child, but not what it has started.
            with anyio.CancelScope(shield=True):
                process = await _start(launch, held, stack.enter_context(_input(launch.stdin)), writer)
        finally:
            os.close(writer)
        output = _Output(reader, on_output)
        try:
            stack.enter_context(_killed_with_daemon(process.pid))
            if heap := launch.max_heap_bytes:
                with suppress(ProcessLookupError, PermissionError):  # already gone, or already lower
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (heap, heap))
            os.write(release, b"\n")
            with anyio.move_on_after(timeout) as deadline:
                await output.forward_until_exit(process)
        finally:
            with anyio.CancelScope(shield=True):
                code = await _end_session(process, output, launch.supervised)
        return Exit(code if code >= 0 else 128 - code, timed_out=deadline.cancelled_caught)


@contextmanager
def _input(data: bytes) -> Iterator[int]:
    """A file and not a pipe, so that a program that reads none of it holds nothing up."""
    with open(os.memfd_create("stdin") if data else os.devnull, "r+b") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


async def _start(launch: Launch, held: int, given: int, output: int) -> Process:
    program = launch.argv[0]
    if not shutil.which(program, path=launch.env.get("PATH", os.defpath)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    return await anyio.open_process(
        (*_WAIT_FOR_RELEASE, *launch.argv),
        stdin=held,
        stdout=output,
        stderr=given,
        cwd=launch.cwd,
        env=launch.env,
        pass_fds=launch.pass_fds,
        start_new_session=True,
    )


class _Output:
    def __init__(self, pipe: int, deliver: Callable[[bytes], None]) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._deliver = deliver

    def forward_waiting(self) -> bool:
        """Deliver all that the pipe holds now. False once every writer has closed it."""
        try:
            chunk = os.read(self._pipe, fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ))
        except BlockingIOError:
            return True
        if chunk:
            self._deliver(chunk)
        return bool(chunk)

    async def forward_until_closed(self) -> None:
        while self.forward_waiting():
            await anyio.wait_readable(self._pipe)

    async def forward_until_exit(self, process: Process) -> None:
        """The end of the output is no guide: a leftover may hold the pipe, or the child may close it."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.forward_until_closed)
                await process.wait()
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


async def _end_session(process: Process, output: _Output, supervised: bool) -> int:
    try:
        if process.returncode is None:
            _signal_session(process.pid, signal.SIGTERM, spare=process.pid if supervised else None)
            with anyio.move_on_after(_GRACE_SECONDS):
                await output.forward_until_closed()
                await process.wait()
    finally:
        with anyio.move_on_after(_DYING_SECONDS):
            pause = 0.001
            while _signal_session(process.pid, signal.SIGKILL):
                await anyio.sleep(pause)
                pause = min(pause * 1.5, 0.05)
            await process.wait()
    output.forward_waiting()
    return -signal.SIGKILL if process.returncode is None else process.returncode


def _signal_session(session: int, number: int, spare: int | None = None) -> bool:
    """Signal every member, and say whether any was still running.

    The process group is not enough: `timeout` and shells with job control start groups of their own.
    """
    running = False
    if number == signal.SIGKILL:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(session, number)  # atomic, so it also catches a child that is being forked
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if pid != spare and os.getsid(pid) == session:
                os.kill(pid, number)
                running = running or not _is_zombie(pid)
        except (ProcessLookupError, PermissionError, FileNotFoundError):
            continue
    return running


def _is_zombie(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2].startswith(b"Z")


@contextmanager
def _killed_with_daemon(group: int) -> Iterator[None]:
    """Have the kernel kill the process group if the daemon dies, even by SIGKILL.

    When one end of a pipe closes, the owner of the other is sent a signal of our choice. Only the
    daemon holds this pipe, and both ends are armed because either may be closed first.
    """
    ends = os.pipe()
    try:
        for end in ends:
            with suppress(ProcessLookupError):
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield
    finally:
        for end in ends:
            os.close(end)
