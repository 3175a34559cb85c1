"""What the kernel says about a process's parents. Nothing here waits for a disk."""

import fcntl
import os
import struct
from collections.abc import Collection
from contextlib import suppress

_ATTEMPTS = 16
_LONGEST_CHAIN = 1024  # no honest client is nested so deep, and the walk must stay short
_PIDFD_GET_INFO = 0xC040FF0B  # Linux 6.13
_PIDFD_INFO = struct.Struct("=24xI36x")  # all but the parent is skipped


def descends_from_us(pid: int, strangers: Collection[int] = ()) -> bool | None:
    """None if it cannot be told. `strangers` are children of ours that do not count."""
    for _ in range(_ATTEMPTS):
        # An ancestor that exits during the walk hands its children on, so the next walk finds them.
        with suppress(ProcessLookupError):
            return _walk(pid, strangers)
        if not _exists(pid):
            break
    return None


def _walk(pid: int, strangers: Collection[int]) -> bool | None:
    for _ in range(_LONGEST_CHAIN):
        if pid in (0, 1, os.getpid()) or pid in strangers:  # 0 is outside our pid namespace
            return False
        if is_child(pid):
            return True
        if (elder := _parent_in_proc(pid)) is None:
            elder = _parent_by_pidfd(pid)
        if elder is None:
            # Mounted with hidepid, /proc leaves out other users, and also a process that asks for it.
            try:
                os.kill(pid, 0)
            except PermissionError:
                return False
            # Each command has a session of its own, so the members of a session are all ours, or none is.
            if (elder := os.getsid(pid)) == pid:
                return None
        elif elder == os.getpid():  # adopted a moment ago
            return True
        pid = elder
    return None


def is_child(pid: int) -> bool:
    return _can_wait_for(os.P_PID, pid)


def has_children() -> bool:
    return _can_wait_for(os.P_ALL, 0)


def _can_wait_for(kind: int, pid: int) -> bool:
    try:
        os.waitid(kind, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def children() -> set[int]:
    """Living or not. It asks about every process, so it belongs in a worker thread."""
    return {pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if is_child(pid)}


def _exists(pid: int) -> bool:
    try:
        os.getsid(pid)
    except ProcessLookupError:
        return False
    return True


def _parent_in_proc(pid: int) -> int | None:
    with suppress(OSError, ValueError):
        if int(os.readlink("/proc/self")) != os.getpid():  # it belongs to another pid namespace
            return None
        with open(f"/proc/{pid}/status", "rb") as status:
            parent = int(status.read().partition(b"\nPPid:")[2].partition(b"\n")[0])
        return _confirmed(pid, parent)
    return None


def _parent_by_pidfd(pid: int) -> int | None:
    with suppress(OSError, AttributeError):  # an older kernel, or a Python built for one
        handle = os.pidfd_open(pid)
        try:
            (parent,) = _PIDFD_INFO.unpack(fcntl.ioctl(handle, _PIDFD_GET_INFO, bytes(_PIDFD_INFO.size)))
        finally:
            os.close(handle)
        return _confirmed(pid, parent)
    return None


def _confirmed(pid: int, parent: int) -> int | None:
    """A process that is reaped while it is being read shows 0, which would pass for an outsider's parent."""
    return parent if parent or _exists(pid) else None
