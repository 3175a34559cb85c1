"""A scratchpad's directory. Everything here blocks.

It may belong to an untrusted checkout, so only regular files with an entry's name are read or removed.
Nothing is locked, as any command that can see the directory could hold the lock for ever.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

from msgspec import Struct

from adapters.scratchpad.entries import OPENING_BYTES, Name, Tally, mime_type, parse_name
from adapters.scratchpad.keeper import check_id, missing
from ports.scratchpad import Entry, ScratchpadSettings

CHUNK_BYTES = 1 << 18


class Stored(Struct, frozen=True):
    name: Name
    size: int
    modified: int


class Folder(Struct, frozen=True):
    locate: Callable[[], str]  # its path, with no symlink in it
    settings: ScratchpadSettings
    private: bool

    def open(self, *, create: bool = False) -> int:
        path = self.locate()
        if create:
            if self.private:  # an agent's state is not ours to make
                os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.mkdir(path, 0o700 if self.private else 0o777)
        directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        if os.readlink(f"/proc/self/fd/{directory}") != path:
            os.close(directory)
            raise OSError(errno.ELOOP, "its directory was moved, or replaced by a symbolic link")
        return directory

    def entries(self) -> list[Entry]:
        entries = []
        with suppress(FileNotFoundError), self._opened() as directory:
            for stored in scan(directory):
                with suppress(OSError), _open_entry(directory, stored.name) as file:  # gone, or unreadable
                    entries.append(_describe(stored, file))
        return entries

    def open_entry(self, entry_id: str) -> tuple[Entry, BinaryIO]:
        with self._holding(entry_id) as (directory, found):
            file = _open_entry(directory, found[-1].name)
            try:
                return _describe(found[-1], file), file
            except BaseException:
                file.close()
                raise

    def open_file(self, entry_id: str) -> tuple[Entry, BinaryIO]:
        return self.open_entry(entry_id)

    def delete(self, entry_id: str) -> None:
        with self._holding(entry_id) as (directory, found):
            for stored in found:
                os.unlink(stored.name.file, dir_fd=directory)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        directory = self.open()
        try:
            yield directory
        finally:
            os.close(directory)

    @contextmanager
    def _holding(self, entry_id: str) -> Iterator[tuple[int, list[Stored]]]:
        check_id(entry_id)
        with suppress(FileNotFoundError), self._opened() as directory:
            if found := scan(directory, entry_id):
                yield directory, found
                return
        raise missing(entry_id)


def scan(directory: int, prefix: str = "") -> list[Stored]:
    """Oldest first."""
    found = []
    with os.scandir(directory) as items:
        for item in items:
            if item.name.startswith(prefix) and (name := parse_name(item.name)):
                with suppress(FileNotFoundError):
                    status = item.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode):
                        found.append(Stored(name, status.st_size, status.st_mtime_ns))
    return sorted(found, key=lambda stored: (stored.modified, stored.name.file))


def _open_entry(directory: int, name: Name) -> BinaryIO:
    descriptor = os.open(name.file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise FileNotFoundError(name.file)
    return open(descriptor, "rb")


def _describe(stored: Stored, file: BinaryIO) -> Entry:
    name, lines = stored.name, stored.name.lines
    if name.is_binary:
        opening = os.pread(file.fileno(), OPENING_BYTES, 0)
        return Entry(name.id, stored.size, 0, name.creator, True, mime_type(opening))
    if lines is None:
        tally = Tally()
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            tally.add(chunk)
        lines = tally.lines
        file.seek(0)
    return Entry(name.id, stored.size, lines, name.creator)
