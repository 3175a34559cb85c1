"""Which agentd processes are alive.

Each holds a lock on one byte of a shared file, at an offset that is also its id. The kernel drops
the lock however the process dies, so there is no heartbeat, no stale file and no reused pid.
"""

import fcntl
import os
import secrets
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ports.errors import StorageError, UsageError

_FLOCK = struct.Struct("hhqqi4x")
_OPENING_BYTE, _DAEMON_BYTE, _WRITING_BYTE, _FIRST_ID = 0, 1, 2, 3
_RETRY_SECONDS = 0.001
_TO_THE_END = 0


class FilePresence:
    def __init__(self, path: Path) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self.id = self.runner = _FIRST_ID + secrets.randbits(62)

    def is_alive(self, process: int) -> bool:
        return process == self.id or self._lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, process) != fcntl.F_UNLCK

    def become_daemon(self) -> bool:
        return self._try_lock(_DAEMON_BYTE)

    @contextmanager
    def writing(self, patience: float) -> Iterator[None]:
        """One process at a time commits or checkpoints. Blocks, and raises StorageError.

        SQLite's own lock does not cover the checkpoint that follows a commit, and before 3.51.3 another
        process's commit in that time can corrupt the file (its "WAL-reset bug").
        """
        deadline = time.monotonic() + patience
        while not self._try_lock(_WRITING_BYTE):
            if time.monotonic() >= deadline:
                raise StorageError(
                    f"another agentd process has held the journal for {patience:g} s; "
                    "if it is stopped, continue it or end it"
                )
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            self._lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, _WRITING_BYTE)

    @contextmanager
    def opening(self) -> Iterator[bool]:
        """One process at a time creates or upgrades the journal. Yields whether it is alone. Blocks.

        A process counts as alive only from the end of this, so those that wait here hold up no upgrade.
        """
        self._lock(fcntl.F_OFD_SETLKW, fcntl.F_WRLCK, _OPENING_BYTE)
        try:
            yield self._lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, _FIRST_ID, _TO_THE_END) == fcntl.F_UNLCK
            self._lock(fcntl.F_OFD_SETLK, fcntl.F_WRLCK, self.id)
        finally:
            self._lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, _OPENING_BYTE)

    def close(self) -> None:
        os.close(self._fd)

    def _try_lock(self, offset: int) -> bool:
        try:
            self._lock(fcntl.F_OFD_SETLK, fcntl.F_WRLCK, offset)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _lock(self, command: int, kind: int, offset: int, length: int = 1) -> int:
        return _lock(self._fd, command, kind, offset, length)


def enter_home(home: Path, *, as_daemon: bool) -> FilePresence:
    """A home has one daemon at a time, wherever its journal is."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    presence = FilePresence(home / "journal.lock")
    if as_daemon and not presence.become_daemon():
        presence.close()
        raise UsageError(f"another daemon is serving {home}; stop it, or set AGENTD_HOME elsewhere")
    return presence


def has_daemon(path: Path) -> bool:
    """Asks without taking a lock, so a daemon that is starting is not turned away."""
    try:
        with path.open("rb") as file:
            return _lock(file.fileno(), fcntl.F_OFD_GETLK, fcntl.F_WRLCK, _DAEMON_BYTE, 1) != fcntl.F_UNLCK
    except OSError:
        return False


def _lock(fd: int, command: int, kind: int, offset: int, length: int) -> int:
    answer = fcntl.fcntl(fd, command, _FLOCK.pack(kind, os.SEEK_SET, offset, length, 0))
    return int(_FLOCK.unpack(answer)[0])
