"""session.lock, which every writer of the history holds."""

import fcntl
import os
import stat
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import anyio
import anyio.to_thread

from adapters.common.paths import shown
from ports.errors import UsageError

_POLL_SECONDS = 0.05


class LockHeld(UsageError):
    pass


@asynccontextmanager
async def locked(folder: str, patience: float) -> AsyncIterator[None]:
    """It polls, since a thread that blocks on a lock cannot be cancelled. Raises UsageError or OSError."""
    path = os.path.join(folder, "session.lock")
    deadline = anyio.current_time() + patience
    with ExitStack() as held:
        while (holder := await anyio.to_thread.run_sync(_take, path, held)) is not None:
            if anyio.current_time() >= deadline:
                raise LockHeld(f"{holder} has held {shown(path)} for over {patience:g} s")
            await anyio.sleep(_POLL_SECONDS)
        yield


def _take(path: str, held: ExitStack) -> str | None:
    """Who holds it, unless we now do."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    if os.path.lexists(path) and not _is_plain(os.lstat(path)):
        raise UsageError(f"{shown(path)} is a link, or not a regular file; remove it")
    with ExitStack() as attempt:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        attempt.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = os.read(descriptor, 16).strip()
            return f"process {pid.decode()}" if pid.isdigit() else "another process"
        # A child between its fork and its exec shares the descriptor, so closing may not be enough.
        attempt.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        os.ftruncate(descriptor, os.write(descriptor, b"%d\n" % os.getpid()))
        held.push(attempt.pop_all())
    return None


def _is_plain(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1
