"""What a later start needs to clean up after a command: one file, for as long as the command runs.

Its agentd holds a lock on it, so a record that can be locked is a dead process's. It is not synced, as
no process outlives the page cache.
"""

import fcntl
import json
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import anyio
from msgspec.structs import asdict

from adapters.common.process_status import start_of
from adapters.sandbox.marks import kill_all, mark_of, new_mark, set_mark
from ports.sandbox import Workspace
from ports.values import Value

FOLDER = "commands"


class Origin(Value, frozen=True):
    """The first line, written before anything is made for the command."""

    boot: str
    pid_namespace: str
    mark: int
    protected: tuple[str, ...]  # where bubblewrap may have put placeholders


class Leader(Value, frozen=True):
    """The second line, written before the command's first process is let go."""

    pid: int
    start: int


@cache
def here() -> tuple[str, str]:
    """The boot and the pid namespace, outside which a pid means nothing."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip(), os.readlink("/proc/self/ns/pid")
    except OSError:
        return "", ""


def scratch_of(name: str) -> str:
    """The private temporary directory of the command with this record, if it has one."""
    return os.path.join(os.path.realpath("/tmp"), f"agentd-{name}")


class Record:
    def __init__(self) -> None:
        self.name = secrets.token_hex(6)
        self._mark = new_mark()
        self._file: int | None = None

    def claim(self, pid: int) -> None:
        """It adds to a page that has just been written, which is quicker than asking a thread to."""
        set_mark(pid, self._mark)
        if self._file is not None and (start := start_of(pid)):
            _append(self._file, Leader(pid, start))

    async def kill_strays(self) -> None:
        """For when the keeper may have been killed before it could."""
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(kill_all, lambda pid: mark_of(pid) == self._mark)

    def create(self, folder: Path, workspace: Workspace) -> None:
        if not folder.is_dir():
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
        while True:
            self._file = os.open(folder / self.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            if os.fstat(self._file).st_nlink:  # or another start took it for abandoned, before the lock
                break
            self.remove(folder)
            self.name = secrets.token_hex(6)
        _append(self._file, Origin(*here(), self._mark, (*workspace.read_only, *workspace.hidden)))

    def remove(self, folder: Path) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.unlink(folder / self.name)
            os.close(self._file)
            self._file = None


@asynccontextmanager
async def recorded(home: Path | None, workspace: Workspace) -> AsyncIterator[Record]:
    """Without a home, nothing is written. With one, no record means no command."""
    record = Record()
    if home is None:
        yield record
        return
    try:
        try:
            await anyio.to_thread.run_sync(record.create, home / FOLDER, workspace)
        except OSError as error:
            raise OSError(f"cannot record the command in {home / FOLDER} ({error.strerror})") from None
        yield record
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(record.remove, home / FOLDER)


def _append(file: int, line: Origin | Leader) -> None:
    with open(file, "wb", closefd=False) as stream:
        stream.write(json.dumps(asdict(line)).encode() + b"\n")  # msgspec refuses a path that is not UTF-8
