"""The tasks that sessions have handed over, as files. Everything here blocks, and may raise OSError.

`sessions/KEY/ID.json` describes a task. `pending/KEY.ID` exists until its session has been told how it
came out, and the one process that follows the task holds a lock on it.
"""

import fcntl
import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import BinaryIO

import msgspec
import structlog

from ports.files import sync_folder, write_durably
from ports.values import Value

log = structlog.get_logger()

_ID = re.compile(r"task_[0-9a-f]{12}")


class Handover(Value, frozen=True):
    id: str  # agentd's own, so that the model never has to repeat what a remote agent chose
    session_id: str
    turn_id: str
    agent: str
    url: str
    remote_id: str
    context_id: str
    expires_at: float
    room: int  # bytes of the result that a notice may hold
    answered: str = ""  # the stamp of the status that this answers, which is not news
    notice: str | None = None  # stored before it is posted
    notice_after: int = 0  # if it was posted, its seq is higher


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder, self._pending = folder, folder / "pending"

    def create(self, task: Handover, *, pending: bool) -> BinaryIO | None:
        """Returns the lock of a pending one."""
        path = self._path(_key(task.session_id), task.id)
        for folder in (self._folder, self._pending, path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        self.update(task)
        if not pending:
            return None
        self._marker(task).touch(mode=0o600)
        sync_folder(self._pending)
        return self.claim(task)

    def update(self, task: Handover) -> None:
        path = self._path(_key(task.session_id), task.id)
        write_durably(path, msgspec.json.encode(task))

    def find(self, session_id: str, task_id: str) -> Handover | None:
        return self._load(_key(session_id), task_id)

    def pending(self, session_id: str | None = None) -> list[Handover]:
        try:
            names = [name.partition(".") for name in os.listdir(self._pending)]
        except FileNotFoundError:
            return []
        wanted = None if session_id is None else _key(session_id)
        found = (self._load(key, task_id) for key, _, task_id in names if wanted in (None, key))
        return [task for task in found if task]

    def is_pending(self, task: Handover) -> bool:
        return self._marker(task).exists()

    def claim(self, task: Handover) -> BinaryIO | None:
        """The lock, unless another process holds it or the task is settled. Closing it lets go."""
        try:
            lock = self._marker(task).open("r+b")
        except FileNotFoundError:
            return None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock.fileno()).st_nlink:
                return lock
        except BlockingIOError:
            pass
        lock.close()
        return None

    def settle(self, task: Handover) -> None:
        self._marker(task).unlink(missing_ok=True)

    def erase(self, session_id: str) -> None:
        key = _key(session_id)
        for marker in self._pending.glob(f"{key}.*"):
            marker.unlink(missing_ok=True)
        shutil.rmtree(self._folder / "sessions" / key, ignore_errors=True)

    def _load(self, key: str, task_id: str) -> Handover | None:
        if not _ID.fullmatch(task_id):
            return None
        path = self._path(key, task_id)
        try:
            return msgspec.json.decode(path.read_bytes(), type=Handover)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, UnicodeError) as error:  # one broken file must not stop the others
            log.warning("a remote task's record is damaged; delete it", path=str(path), error=str(error))
            return None

    def _path(self, key: str, task_id: str) -> Path:
        return self._folder / "sessions" / key / f"{task_id}.json"

    def _marker(self, task: Handover) -> Path:
        return self._pending / f"{_key(task.session_id)}.{task.id}"


def _key(session_id: str) -> str:
    return hashlib.sha256(session_id.encode()).hexdigest()[:32]
