"""One writer at a time, across sessions and processes."""

import errno
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import anyio


@asynccontextmanager
async def locked(folder: Path, patience: float) -> AsyncIterator[int]:
    """Make and lock the directory itself, which leaves no file behind. Gives its descriptor.

    Raises OSError. Waiting holds no thread, so that waiters cannot starve the one that has the lock.
    """
    with ExitStack() as stack:
        descriptor = await anyio.to_thread.run_sync(_open, folder, stack)
        deadline, pause = anyio.current_time() + patience, 0.001
        while not _take(descriptor):
            if anyio.current_time() > deadline:
                raise OSError(errno.EBUSY, f"another writer has held its lock for {patience:g} s")
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.03)
        yield descriptor


def _open(folder: Path, stack: ExitStack) -> int:
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, descriptor)
    return descriptor


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
