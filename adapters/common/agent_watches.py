"""The snapshots of the commands that run, or ran when their agentd was killed. This blocks.

While one is there, no turn uses what differs from it.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from adapters.common.agent_snapshot import Snapshot, take
from adapters.common.paths import shown
from ports.errors import UsageError
from ports.files import replace_file
from ports.policy import Watch


class _Unreadable(UsageError):
    pass


class Watches:
    def __init__(self, home: Path) -> None:
        self._folder, self._doubts = home / "watches", home / "rewritten"

    def begin(self, name: str, watch: Watch) -> None:
        """`name` is that of the command's record. Raises OSError."""
        self._folder.mkdir(0o700, exist_ok=True)
        with self._locked():
            snapshot = take(watch)
            for _, older in self._readable():
                snapshot.inherit(older)
            self._write(name, snapshot)

    def end(self, name: str) -> list[str]:
        """Undoes what has changed, and says what it did. What it cannot undo stays on record."""
        with self._locked():
            try:
                snapshot = self._read(name)
            except _Unreadable as error:
                return [str(error)]
            if snapshot is None:
                return []
            notes = undo_changes(snapshot)
            for path in snapshot.rewritten():
                self._doubts.mkdir(0o700, exist_ok=True)
                self._doubt(path).touch()
                notes.append(f"will not use {shown(path)}, which has changed, until the user trusts it")
            if not snapshot.changes():
                (self._folder / name).unlink()
            return notes

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return [name for name in os.listdir(self._folder) if "." not in name]
        return []

    def pending(self) -> list[Snapshot]:
        """Raises UsageError if one cannot be read, since it may have been about any agent."""
        with self._locked():
            return [snapshot for name in self.names() if (snapshot := self._read(name))]

    def was_rewritten(self, path: str) -> bool:
        return self._doubt(path).exists()

    def accept(self, folder: str, others: list[str]) -> None:
        """As `Snapshot.accept`. Raises OSError."""
        with self._locked():
            for name, snapshot in self._readable():
                snapshot.accept(folder, others)
                self._write(name, snapshot)
            for path in others:
                self._doubt(path).unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not self._folder.is_dir():
            yield
            return
        descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _readable(self) -> list[tuple[str, Snapshot]]:
        found = []
        for name in self.names():
            with suppress(_Unreadable):
                if snapshot := self._read(name):
                    found.append((name, snapshot))
        return found

    def _read(self, name: str) -> Snapshot | None:
        path = self._folder / name
        try:
            return Snapshot(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise _Unreadable(
                f"cannot read {shown(str(path))}, the record of the agents before a command; "
                "look in your agents' folders for files that you did not put there, and then delete it"
            ) from None

    def _write(self, name: str, snapshot: Snapshot) -> None:
        """Synced, or a power cut would leave it empty just when it is needed."""
        content = json.dumps(asdict(snapshot)).encode()  # msgspec refuses a path that is not UTF-8
        replace_file(self._folder / name, content, draft_name=".draft")

    def _doubt(self, path: str) -> Path:
        return self._doubts / hashlib.sha256(os.fsencode(path)).hexdigest()


def undo_changes(snapshot: Snapshot) -> list[str]:
    """Each note is the rest of a sentence about agentd."""
    notes: dict[str, str] = {}
    snapshot.reopen_tops()
    for _ in range(3):  # restoring one link can bring other changes into sight
        for path in snapshot.changes():
            try:
                aside = snapshot.undo(path)
            except OSError as error:
                notes[path] = f"could not undo a change to {shown(path)}: {error.strerror or error}"
            else:
                kept = f". What was there is now {shown(aside)}" if aside else ""
                notes[path] = f"undid a change to {shown(path)}, as no command may define an agent{kept}"
        if not notes:
            break
    return list(notes.values())
