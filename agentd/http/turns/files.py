"""What executions keep outside the journal. All of this blocks, and raises StorageError."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import structlog

from ports.errors import Overloaded, StorageError, UsageError
from ports.messages import Message
from ports.values import Value

log = structlog.get_logger()

MOST_RESTORED = 128
_RESTORED_KEPT = 86400  # seconds, at least


class Entry(Value, frozen=True):
    """Ties an execution's id to a turn. Unless refused, it counts only while the journal has that turn."""

    execution_id: str
    fingerprint: str
    name: str  # of the session and of its turn. Random, so that no caller's id can lead to another session
    created_at: float
    deadline: float
    own_directory: str | None = None
    refused: str | None = None  # why no turn was started


class Files:
    def __init__(self, folder: Path) -> None:
        self._folder, self._restored = folder, folder / "restored"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises UsageError."""
        with _explained():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._restored.mkdir(mode=0o700, exist_ok=True)
            _sync(self._folder.parent)
            lock = (self._folder / "lock").open("w")
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"another daemon serves HTTP from {self._folder.parent}; choose another AGENTD_HOME"
                ) from None
            yield

    def entries(self) -> list[Entry]:
        """Oldest first."""
        found = []
        with _explained():
            for path in self._folder.glob("*.json"):
                try:
                    found.append(msgspec.json.decode(path.read_bytes(), type=Entry))
                except msgspec.DecodeError as error:
                    log.error("an execution's file is damaged, and ignored", path=str(path), error=str(error))
        return sorted(found, key=lambda entry: entry.created_at)

    def add(self, entry: Entry) -> None:
        """The entry comes first, so that no crash leaves a directory that nothing names."""
        with _explained():
            _write(self._folder / f"{entry.name}.json", msgspec.json.encode(entry))
            if entry.own_directory:
                os.makedirs(entry.own_directory)

    def remove(self, entry: Entry) -> None:
        with _explained():
            if entry.own_directory:
                _remove_tree(entry.own_directory)
            for suffix in ("inherited", "json"):
                (self._folder / f"{entry.name}.{suffix}").unlink(missing_ok=True)

    def restore(self, execution_id: str, history: bytes) -> None:
        """Raises Overloaded, since a start would go on from nothing if a recent one were dropped."""
        path = self._restored_path(execution_id)
        with _explained():
            others = sorted((p.stat().st_mtime, p) for p in self._restored.glob("*.json") if p != path)
            if len(others) >= MOST_RESTORED:
                written_at, oldest = others[0]
                if written_at > time.time() - _RESTORED_KEPT:
                    raise Overloaded(f"{MOST_RESTORED} restored checkpoints wait for their starts; start one")
                oldest.unlink()
            _write(path, history)

    def restored(self, execution_id: str) -> tuple[Message, ...]:
        return _history(self._restored_path(execution_id))

    def inherit(self, entry: Entry) -> None:
        """What was restored under its id is now this execution's."""
        with _explained(), suppress(FileNotFoundError):
            self._restored_path(entry.execution_id).rename(self._folder / f"{entry.name}.inherited")

    def inherited(self, entry: Entry) -> tuple[Message, ...]:
        return _history(self._folder / f"{entry.name}.inherited")

    def _restored_path(self, execution_id: str) -> Path:
        return self._restored / f"{hashlib.sha256(execution_id.encode()).hexdigest()}.json"


def write_input(path: Path, content: bytes) -> None:
    with _explained():
        _write(path, content)
        _sync(path.parent.parent)


def _history(path: Path) -> tuple[Message, ...]:
    try:
        with _explained(), suppress(FileNotFoundError):
            return msgspec.json.decode(path.read_bytes(), type=tuple[Message, ...])
    except msgspec.DecodeError as error:
        raise StorageError(f"{path} is damaged: {error}; restore the checkpoint again") from None
    return ()


def _write(path: Path, content: bytes) -> None:
    draft = path.with_name("draft")  # one name will do, with one writer at a time in each folder
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_tree(top: str) -> None:
    """Also folders that were left read-only, as Go's module cache is."""
    if os.path.islink(top):
        os.unlink(top)
    elif os.path.exists(top):
        os.chmod(top, 0o700)
        for folder, inner, _ in os.walk(top):
            for name in inner:
                if not os.path.islink(path := os.path.join(folder, name)):
                    os.chmod(path, 0o700)
        shutil.rmtree(top)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, RecursionError) as error:
        raise StorageError(f"cannot keep the files of executions: {error}") from None
