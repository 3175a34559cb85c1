"""Running a child in a session of its own, which ends with the call and with the daemon."""

import errno
import fcntl
import os
import resource
import shutil
import signal
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import Process

from adapters.common.streams import FedInput, Output, fixed_input
from ports.sandbox import Exit, OnOutput

_GRACE_SECONDS = 1.0  # between TERM and KILL
_DYING_SECONDS = 2.0  # a process stuck in the kernel must not hold the call for ever
# The program starts only once it is certain to die with the daemon. If the daemon dies first, it never does.
# Its input arrives in the place of stderr, since sh cannot name a higher descriptor.
_WAIT_FOR_RELEASE = 'read agentd_release && {}exec "$@" <&2 2>&1'
# The init of a pid namespace ignores the signal that `_killed_with_daemon` arranges, but not one from a
# process. So this one waits for the end of the release pipe, which it holds as its stdout.
_WATCHER = '(exec >&0 2>&-; trap "" TERM; { read agentd_end <&1; kill -KILL 0; } &) && '
_SWEEP = signal.SIGUSR1

# Runs beside a process, given its pid, and is cancelled at its end. If it returns, the process is killed.
Companion = Callable[[int], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str = "/"
    pass_fds: Sequence[int] = ()
    stdin: bytes = b""
    feed: AsyncIterable[bytes] | None = None  # follows `stdin`
    terminal: bool = False  # for its stdout and stderr
    more_outputs: Sequence[Output] = ()  # forwarded too. Their other ends are among `pass_fds`
    # The first process only supervises the rest, in a pid namespace. It is spared TERM, as its death
    # would cut their grace. The session gains a watcher.
    supervised: bool = False
    # The first process tracks all its descendants. It passes TERM on to them, and kills them on USR1.
    keeper: bool = False
    max_heap_bytes: int | None = None  # a guard against accidents only
    max_user_tasks: int | None = None  # RLIMIT_NPROC
    companions: Sequence[Companion] = ()
    before_release: Callable[[int], Awaitable[None]] | None = None  # given the pid, before the program runs


async def run_process(launch: Launch, timeout: float, on_output: OnOutput) -> Exit:
    """Run with stdout and stderr merged. Raises OSError if it cannot start."""
    await anyio.lowlevel.checkpoint()
    with ExitStack() as stack:
        with ExitStack() as lent:
            output = Output(on_output, stack, lent, launch.terminal)
            held, release = os.pipe()
            stack.callback(os.close, held)
            stack.callback(os.close, release)
            fed = None if launch.feed is None else FedInput(launch.stdin, launch.feed, stack, lent)
            given = fed.theirs if fed else fixed_input(launch.stdin, lent)
            # A cancel in the middle would kill the child, but not what it has started.
            with anyio.CancelScope(shield=True):
                process = await _start(launch, held, given, output.theirs)
        outputs = (output, *launch.more_outputs)
        try:
            async with anyio.create_task_group() as forwarding:
                for each in outputs:
                    forwarding.start_soon(each.forward)
                grace, deadline = _GRACE_SECONDS, 0.0
                try:
                    await _prepare(process, launch, stack)
                    os.write(release, b"\n")
                    with anyio.move_on_after(timeout) as running:
                        await _until_exit(process, launch.companions, fed)
                        grace, deadline = 0, running.deadline
                finally:
                    try:
                        with anyio.CancelScope(shield=True):
                            code = await _end_session(process, outputs, launch, grace)
                    finally:
                        await _deliver_rest(outputs, deadline)
        except ExceptionGroup as group:
            raise _first(group) from None
        timed_out = running.cancelled_caught or any(each.abandoned for each in outputs)
        return Exit(code if code >= 0 else 128 - code, timed_out)


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


async def _prepare(process: Process, launch: Launch, stack: ExitStack) -> None:
    if not launch.supervised:
        stack.enter_context(_killed_with_daemon(process.pid, _SWEEP if launch.keeper else signal.SIGKILL))
    _limit(process.pid, resource.RLIMIT_DATA, launch.max_heap_bytes)
    _limit(process.pid, resource.RLIMIT_NPROC, launch.max_user_tasks)
    if launch.before_release:
        await launch.before_release(process.pid)


def _limit(pid: int, which: int, most: int | None) -> None:
    if most:
        with suppress(ProcessLookupError, PermissionError):  # already gone, or already lower
            resource.prlimit(pid, which, (most, most))


async def _start(launch: Launch, held: int, given: int, output: int) -> Process:
    program = launch.argv[0]
    if not shutil.which(program, path=launch.env.get("PATH", os.defpath)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    script = _WAIT_FOR_RELEASE.format(_WATCHER if launch.supervised else "")
    return await anyio.open_process(
        ("/bin/sh", "-c", script, "agentd", *launch.argv),
        stdin=held,
        stdout=output,
        stderr=given,
        cwd=launch.cwd,
        env=launch.env,
        pass_fds=launch.pass_fds,
        start_new_session=True,
    )


async def _until_exit(process: Process, companions: Sequence[Companion], fed: FedInput | None) -> None:
    """The end of the output is no guide: a leftover may hold the pipe, or the child may close it."""

    async def accompany(companion: Companion) -> None:
        await companion(process.pid)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        if fed:
            tasks.start_soon(fed.supply)
        for companion in companions:
            tasks.start_soon(accompany, companion)
        await process.wait()
        tasks.cancel_scope.cancel()


async def _deliver_rest(outputs: Sequence[Output], deadline: float) -> None:
    """A slow receiver has what is left of the call's time."""
    for output in outputs:
        output.finish()
    try:
        with anyio.CancelScope(deadline=deadline):
            for output in outputs:
                await output.ended.wait()
    finally:
        for output in outputs:
            output.hurry()


async def _end_session(process: Process, outputs: Sequence[Output], launch: Launch, grace: float) -> int:
    try:
        for output in outputs if grace else ():
            output.hurry()
        if process.returncode is None and grace:
            if launch.keeper:
                _signal_leader(process, signal.SIGTERM)
            else:
                _signal_session(process.pid, signal.SIGTERM, spare=process.pid if launch.supervised else None)
            with anyio.move_on_after(grace):
                await outputs[0].ended.wait()  # not the others, which a watcher holds open
                await process.wait()
    finally:
        if launch.keeper and process.returncode is None:
            _signal_leader(process, _SWEEP)
            with anyio.move_on_after(_DYING_SECONDS):
                await process.wait()
        with anyio.move_on_after(_DYING_SECONDS):
            pause = 0.001
            while _signal_session(process.pid, signal.SIGKILL):
                await anyio.sleep(pause)
                pause = min(pause * 1.5, 0.05)
            await process.wait()
    return -signal.SIGKILL if process.returncode is None else process.returncode


def _signal_leader(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(process.pid, number)  # not send_signal, which may reap it behind the event loop's back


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
def _killed_with_daemon(group: int, number: int) -> Iterator[None]:
    """Have the kernel signal the process group if the daemon dies, even by SIGKILL.

    When one end of a pipe closes, the owner of the other is sent a signal of our choice. Only the
    daemon holds this pipe, and both ends are armed because either may be closed first.
    """
    ends = os.pipe()
    try:
        for end in ends:
            with suppress(ProcessLookupError):
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETSIG, number)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield
    finally:
        for end in ends:
            os.close(end)
