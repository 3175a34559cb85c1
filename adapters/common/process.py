"""Running a child in a session of its own, which ends with the call and with the daemon."""

import errno
import fcntl
import os
import resource
import shutil
import signal
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

import anyio
from msgspec import Struct

from adapters.common.child import Child, until_ended
from adapters.common.process_status import is_running
from adapters.common.streams import FedInput, Output, fixed_input
from ports.sandbox import Exit, OnOutput

_GRACE_SECONDS = 1.0  # between TERM and KILL
_DYING_SECONDS = 2.0  # a process stuck in the kernel must not hold the call for ever
# The program starts only once it is certain to die with the daemon. If the daemon dies first, it never does.
# The release pipe arrives in the place of stdout, since sh cannot name a higher descriptor.
_WAIT_FOR_RELEASE = 'read agentd_release <&1 || exit; {}exec "$@" >&2'
# The init of a pid namespace ignores the signal that `_killed_with_daemon` arranges, but not one from a
# process. So this one waits for the end of the release pipe.
_WATCHER = 'trap "" TERM; { exec 2>&-; read agentd_end <&1; kill -KILL 0; } & trap - TERM; '
_SWEEP = signal.SIGUSR1

# Runs beside a process, given its pid, and is cancelled at its end. If it returns, the process is killed.
Companion = Callable[[int], Awaitable[None]]


class Launch(Struct, frozen=True):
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
    before_release: Callable[[int], None] | None = None  # given the pid, before the program runs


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
            process = _start(launch, held, given, output.theirs)
        outputs = (output, *launch.more_outputs)
        try:
            async with anyio.create_task_group() as forwarding:
                for each in outputs:
                    forwarding.start_soon(each.forward)
                grace, deadline = _GRACE_SECONDS, 0.0
                try:
                    _prepare(process, launch, stack)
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


def _prepare(process: Child, launch: Launch, stack: ExitStack) -> None:
    if not launch.supervised:
        stack.enter_context(_killed_with_daemon(process.pid, _SWEEP if launch.keeper else signal.SIGKILL))
    _limit(process.pid, resource.RLIMIT_DATA, launch.max_heap_bytes)
    _limit(process.pid, resource.RLIMIT_NPROC, launch.max_user_tasks)
    if launch.before_release:
        launch.before_release(process.pid)


def _limit(pid: int, which: int, most: int | None) -> None:
    if most:
        with suppress(ProcessLookupError, PermissionError):  # already gone, or already lower
            resource.prlimit(pid, which, (most, most))


def _start(launch: Launch, held: int, given: int, output: int) -> Child:
    program = launch.argv[0]
    if not shutil.which(program, path=launch.env.get("PATH", os.defpath)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    script = _WAIT_FOR_RELEASE.format(_WATCHER if launch.supervised else "")
    return Child(
        ("/bin/sh", "-c", script, "agentd", *launch.argv),
        stdin=given,
        stdout=held,
        stderr=output,
        cwd=launch.cwd,
        env=launch.env,
        pass_fds=launch.pass_fds,
        start_new_session=True,
    )


async def _until_exit(process: Child, companions: Sequence[Companion], fed: FedInput | None) -> None:
    """The end of the output is no guide: a leftover may hold the pipe, or the child may close it."""

    async def accompany(companion: Companion) -> None:
        await companion(process.pid)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        if fed:
            tasks.start_soon(fed.supply)
        for companion in companions:
            tasks.start_soon(accompany, companion)
        await process.ended()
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


async def _end_session(process: Child, outputs: Sequence[Output], launch: Launch, grace: float) -> int:
    try:
        for output in outputs if grace else ():
            output.hurry()
        if grace and process.poll() is None:
            if launch.keeper:
                process.terminate()
            else:
                _signal_session(process.pid, signal.SIGTERM, spare=process.pid if launch.supervised else None)
            with anyio.move_on_after(grace):
                await outputs[0].ended.wait()  # not the others, which a watcher holds open
                await process.ended()
    finally:
        if launch.keeper and process.poll() is None:
            process.send_signal(_SWEEP)
            with anyio.move_on_after(_DYING_SECONDS):
                await process.ended()
        with anyio.move_on_after(_DYING_SECONDS):
            while dying := _signal_session(process.pid, signal.SIGKILL):
                for pid in dying:
                    await until_ended(pid)
                if launch.supervised:  # its group died at once, and an init ends last in its namespace
                    break
            await process.ended()
    return -signal.SIGKILL if process.returncode is None else process.returncode


def _signal_session(session: int, number: int, spare: int | None = None) -> list[int]:
    """Signal every member, and say which were still running.

    The process group is not enough: `timeout` and shells with job control start groups of their own.
    """
    running: list[int] = []
    if number == signal.SIGKILL:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(session, number)  # atomic, so it also catches a child that is being forked
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if pid != spare and os.getsid(pid) == session:
                os.kill(pid, number)
                if is_running(pid):
                    running.append(pid)
        except (ProcessLookupError, PermissionError):
            continue
    return running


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
