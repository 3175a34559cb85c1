"""Adopting the processes whose parents have died, so that none can shed its ancestry."""

import gc
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from anyio import to_thread

from adapters.lineage.ancestry import children
from ports.errors import UsageError

_SET_CHILD_SUBREAPER, _GET_CHILD_SUBREAPER = 36, 37
_PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT
_OWNERS_TURN_SECONDS = 0.25
_DYING_SECONDS = 2.0


@contextmanager
def subreaper() -> Iterator[None]:
    import ctypes

    libc, before = ctypes.CDLL(None, use_errno=True), ctypes.c_int()

    def prctl(option: int, argument: object) -> None:
        if libc.prctl(option, argument, *[ctypes.c_ulong(0)] * 3) != 0:
            raise UsageError(
                f"cannot keep track of commands' processes ({os.strerror(ctypes.get_errno())}); "
                "allow prctl(PR_SET_CHILD_SUBREAPER) in the seccomp profile"
            )

    prctl(_GET_CHILD_SUBREAPER, ctypes.byref(before))
    prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(before.value))


async def reap_orphans(strangers: set[int]) -> None:
    """The kernel does not say which children were adopted, and the status of the others is not ours."""
    while True:
        await anyio.sleep(_OWNERS_TURN_SECONDS)
        if (first := _zombie(os.P_ALL, 0)) is None:
            return
        dead = {first, *(pid for pid in await to_thread.run_sync(children) if _zombie(os.P_PID, pid))}
        orphans = set(filter(_surely_adopted, dead))
        if unsure := dead - orphans:
            await anyio.sleep(_OWNERS_TURN_SECONDS)  # a Popen in another thread may not know its pid yet
            if unsure := {pid for pid in unsure if _zombie(os.P_PID, pid)}:
                orphans |= unsure - _awaited()
        if not orphans and _zombie(os.P_ALL, 0) in (first, None):
            return
        for pid in orphans:
            strangers.discard(pid)  # before its number is free for a command to get
            _reap(pid)


async def kill_orphans(strangers: set[int]) -> None:
    """Each one's death hands us its children, so this takes a round for each generation."""
    with anyio.move_on_after(_DYING_SECONDS, shield=True):
        while (found := await to_thread.run_sync(children) - strangers) and (found := found - _awaited()):
            for pid in found:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            await anyio.sleep(0.005)
            for pid in found:
                _reap(pid)


def _surely_adopted(pid: int) -> bool:
    """A child that we started is in our session, or leads its own."""
    try:
        return os.getsid(pid) not in (pid, os.getsid(0))
    except ProcessLookupError:
        return False


def _awaited() -> set[int]:
    """asyncio and anyio start children through Popen too, and it keeps no list. This scans the heap."""
    kinds = (subprocess.Popen, *subprocess.Popen.__subclasses__())
    started = (vars(found) for found in gc.get_referrers(*kinds) if type(found) in kinds)
    return {child["pid"] for child in started if child.get("pid") and child.get("returncode") is None}


def _zombie(kind: int, pid: int) -> int | None:
    with suppress(ChildProcessError):
        if found := os.waitid(kind, pid, _PEEK):
            return found.si_pid
    return None


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
