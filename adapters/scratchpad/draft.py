"""An entry that is being written. It has no name until it is whole, so a crash leaves nothing. It blocks."""

import errno
import os
import re
import secrets
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress

from adapters.scratchpad.entries import Tally, file_name, random_id
from adapters.scratchpad.folder import Folder, Stored, scan
from ports.scratchpad import Entry

_ATTEMPTS = 20
_COPY = re.compile(r"\.agentd-draft-[0-9a-f]{16}")
_STALE_SECONDS = 600


class WritableFolder(Folder, frozen=True):
    def draft(self) -> "Draft":
        return Draft(self)


class Draft:
    def __init__(self, folder: Folder) -> None:
        self._settings, self._mode = folder.settings, 0o600 if folder.private else 0o666
        self._folder, self._tally = folder, Tally()
        with ExitStack() as stack:
            self._directory = folder.open(create=True)
            stack.callback(os.close, self._directory)
            try:
                descriptor = os.open(".", os.O_TMPFILE | os.O_RDWR, self._mode, dir_fd=self._directory)
                self._file, self._linkable = stack.enter_context(open(descriptor, "w+b")), True
            except OSError as error:
                if error.errno not in (errno.EOPNOTSUPP, errno.EISDIR):  # as on NFS
                    raise
                spare = stack.enter_context(tempfile.TemporaryFile(dir=f"/proc/self/fd/{self._directory}"))
                self._file, self._linkable = spare, False
            self._held = stack.pop_all()

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self._tally.add(data)

    def publish(self, creator: str) -> Entry:
        self._file.flush()
        for _ in range(_ATTEMPTS):
            if not os.fstat(self._directory).st_nlink:  # it was a sandbox's stand-in, which has been removed
                self._directory = self._folder.open(create=True)
                self._held.callback(os.close, self._directory)
            entry = self._tally.entry(random_id(), creator)
            if any(name.startswith(entry.id) for name in os.listdir(self._directory)):
                continue
            name = file_name(entry)
            with suppress(FileExistsError, FileNotFoundError):
                if self._linkable:
                    _settle(self._file.fileno())
                    os.link(f"/proc/self/fd/{self._file.fileno()}", name, dst_dir_fd=self._directory)
                else:
                    self._copy_to(name)
                everything = scan(self._directory)
                others = [stored for stored in everything if stored.name.file != name]
                if all(stored.name.id != entry.id for stored in others):
                    self._evict(others, entry.size)
                    return entry
                os.unlink(name, dir_fd=self._directory)  # another writer drew the same id just now
        raise OSError(errno.ENOSPC, "it has no free id")

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, and the disk may be full
            self._held.close()

    def _evict(self, others: list[Stored], own_size: int) -> None:
        """Writers that do this at once agree on the order, so together they remove no more than one would."""
        count, size = len(others) + 1, sum(stored.size for stored in others) + own_size
        for stored in others:
            if count <= self._settings.max_entries and size <= self._settings.max_bytes:
                break
            with suppress(OSError):
                os.unlink(stored.name.file, dir_fd=self._directory)
            count, size = count - 1, size - stored.size

    def _copy_to(self, name: str) -> None:
        """Where a nameless file cannot be given a name. A later copy removes what a crash leaves."""
        directory, copy = self._directory, f".agentd-draft-{secrets.token_hex(8)}"
        for left in filter(_COPY.fullmatch, os.listdir(directory)):
            with suppress(OSError):
                if os.lstat(left, dir_fd=directory).st_mtime < time.time() - _STALE_SECONDS:
                    os.unlink(left, dir_fd=directory)
        descriptor = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self._mode, dir_fd=directory)
        try:
            with open(descriptor, "wb") as file:
                self._file.seek(0)
                shutil.copyfileobj(self._file, file)
                file.flush()
                _settle(descriptor)
            os.rename(copy, name, src_dir_fd=directory, dst_dir_fd=directory)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(copy, dir_fd=directory)


def _settle(descriptor: int) -> None:
    now = time.time_ns()  # the kernel's own stamps are too coarse to order entries by
    os.utime(descriptor, ns=(now, now))
    os.fdatasync(descriptor)
