"""Finding a command's processes after its keeper has died.

Each command gets a random soft RLIMIT_LOCKS. Linux ignores that limit, and every descendant inherits it,
whatever becomes of its parent, its session, its environment and its descriptors.
"""

import errno
import os
import re
import resource
import secrets
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from adapters.common.process_status import start_of

MARKS = range(1 << 62, 1 << 63)  # far from any limit that a person would set
_RLIMIT_LOCKS = 10
_SOFT_LIMIT = re.compile(rb"^Max file locks +(\d+)", re.MULTILINE)
_DYING_SECONDS = 2.0


def new_mark() -> int:
    return MARKS.start + secrets.randbits(62)


def set_mark(pid: int, mark: int) -> None:
    with suppress(ProcessLookupError, PermissionError, ValueError):  # gone, or the hard limit is lower
        resource.prlimit(pid, _RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def mark_of(pid: int) -> int | None:
    try:
        with open(f"/proc/{pid}/limits", "rb") as limits:
            found = _SOFT_LIMIT.search(limits.read())
    except OSError:
        return None
    return int(found[1]) if found else None


def kill_all(is_wanted: Callable[[int], bool]) -> tuple[int, bool]:
    """How many it killed, and whether none is left. Blocks until they have ended, or for two seconds."""
    if os.readlink("/proc/self") != str(os.getpid()):  # its numbers are another pid namespace's
        return 0, False
    killed: set[int] = set()
    deadline = time.monotonic() + _DYING_SECONDS
    while time.monotonic() < deadline:
        pids = map(int, filter(str.isdigit, os.listdir("/proc")))
        if not (found := {pid for pid in pids if is_wanted(pid) and start_of(pid) and _kill(pid, is_wanted)}):
            return len(killed), True
        killed |= found
        time.sleep(0.005)
    return len(killed), False


def _kill(pid: int, is_wanted: Callable[[int], bool]) -> bool:
    """False if it may not be signalled. One that has just ended counts, as it may have left a child."""
    try:
        handle = _pin(pid)
        try:
            if is_wanted(pid):  # again, now that a stranger who took the number would not get the signal
                if handle is None:
                    os.kill(pid, signal.SIGKILL)
                else:
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
        finally:
            if handle is not None:
                os.close(handle)
    except ProcessLookupError:
        pass
    except OSError:
        return False
    return True


def _pin(pid: int) -> int | None:
    """None where there are no pidfds."""
    try:
        return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else None
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EPERM):
            return None
        raise
