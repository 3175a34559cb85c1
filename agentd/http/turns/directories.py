"""Executions' own directories. One that no entry names is on the shelf as litter, so no crash loses it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import structlog
from anyio import to_thread

from agentd.http.turns.records import Entry
from ports.errors import StorageError
from ports.files import sync_folder
from ports.journal import Shelf, Swap
from ports.values import Value

log = structlog.get_logger()

_LITTER = "execution.litter"
_LONGEST_START = 600  # seconds; a slower one is refused, and tried again


class _Litter(Value, frozen=True):
    path: str
    host: str | None
    spared_until: float = 0


class Directories:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    async def make(self, entry: Entry) -> None:
        """It is litter until `keeping` is stored."""
        if entry.own_directory:
            await self._shelf.swap(_LITTER, entry.name, None, _litter(entry, spared=True))
            await to_thread.run_sync(_make, entry.own_directory)

    def keeping(self, entry: Entry) -> list[Swap]:
        return [Swap(_LITTER, entry.name, _litter(entry, spared=True), None)] if entry.own_directory else []

    def leaving(self, entry: Entry) -> list[Swap]:
        return [Swap(_LITTER, entry.name, None, _litter(entry))] if entry.own_directory else []

    async def give_up(self, entry: Entry) -> None:
        """Does nothing if it has been kept after all, as by a commit that was not confirmed."""
        if entry.own_directory:
            await self._shelf.swap(_LITTER, entry.name, _litter(entry, spared=True), _litter(entry))

    async def sweep(self, host: str, now: float) -> None:
        """What only another host has is left for a front door there."""
        for name, stored in (await self._shelf.items(_LITTER)).items():
            try:
                litter = msgspec.json.decode(stored, type=_Litter)
                if litter.host in (None, host) and litter.spared_until <= now:
                    await self._remove(name, stored, litter)
            except (msgspec.DecodeError, StorageError) as error:
                log.error("cannot remove an execution's directory", session_id=name, error=str(error))

    async def _remove(self, name: str, stored: bytes, litter: _Litter) -> None:
        condemned = msgspec.json.encode(_Litter(litter.path, litter.host))  # so that no start can keep it
        if condemned == stored or await self._shelf.swap(_LITTER, name, stored, condemned):
            await to_thread.run_sync(_remove_tree, litter.path, abandon_on_cancel=True)
            await self._shelf.swap(_LITTER, name, condemned, None)


def write_input(path: Path, content: bytes) -> None:
    """Blocks. Raises StorageError."""
    with _explained():
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        sync_folder(path.parent)
        sync_folder(path.parent.parent)


def _litter(entry: Entry, *, spared: bool = False) -> bytes:
    until = entry.created_at + _LONGEST_START if spared else 0
    return msgspec.json.encode(_Litter(entry.own_directory or "", entry.host, until))


def _make(path: str) -> None:
    with _explained():
        os.makedirs(path)


def _remove_tree(top: str) -> None:
    """Also folders that were left read-only, as Go's module cache is."""
    # Another front door may be at it too. What they both leave is tried again.
    with _explained():
        try:
            if os.path.islink(top):
                os.unlink(top)
                return
            os.chmod(top, 0o700)
            for folder, inner, _ in os.walk(top):
                for name in inner:
                    if not os.path.islink(path := os.path.join(folder, name)):
                        os.chmod(path, 0o700)
            shutil.rmtree(top)
        except (FileNotFoundError, NotADirectoryError):
            if os.path.lexists(top):
                raise


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, RecursionError) as error:
        raise StorageError(f"cannot keep the directories of executions: {error}") from None
