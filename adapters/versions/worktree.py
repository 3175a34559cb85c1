"""A folder's files as they would be committed: masked, and with no symlink followed. This blocks."""

import hashlib
import os
import stat
import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from adapters.versions.keyring import Keyring

FILE, EXECUTABLE, LINK, SUBMODULE = b"100644", b"100755", b"120000", b"160000"
_SETTLED_SECONDS = 2  # a file could change again within the same tick of its file system's clock


class TooLarge(Exception):
    pass


@dataclass(slots=True)
class Memo:
    """The entries of files that need not be read again."""

    keyring: int = 0
    entries: dict[bytes, tuple[tuple[int, ...], tuple[bytes, bytes]]] = field(default_factory=dict)


def blob_id(data: bytes) -> bytes:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest().encode()


class Worktree:
    def __init__(self, top: str, keyring: Keyring, most_bytes: int, memo: Memo) -> None:
        self.top, self.keyring, self.most_bytes = top, keyring, most_bytes
        self._known = memo.entries if memo.keyring == keyring.version else {}
        memo.keyring, memo.entries = keyring.version, {}
        self._memo = memo

    def raw(self, path: bytes) -> tuple[os.stat_result, bytes] | None:
        """None if it is no file or symlink. Raises TooLarge and OSError."""
        with ExitStack() as stack:
            return self._read(*found) if (found := self._find(path, stack)) else None

    def entry(
        self, path: bytes, committed: tuple[bytes, bytes] | None
    ) -> tuple[tuple[bytes, bytes], bytes] | None:
        """With its content, unless it is as committed."""
        with ExitStack() as stack:
            if (found := self._find(path, stack)) is None:
                return None
            if committed and self._known.get(path) == (_stamp(found[2]), committed):
                self._memo.entries[path] = self._known[path]
                return committed, b""
            status, data = self._read(*found)
        mode = LINK if stat.S_ISLNK(status.st_mode) else EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE
        data = self.keyring.masked(data) if mode == LINK else self.keyring.masked_file(self.top, path, data)
        entry = mode, blob_id(data)
        if time.time() - status.st_ctime > _SETTLED_SECONDS:
            self._memo.entries[path] = _stamp(status), entry
        return entry, data

    def _find(self, path: bytes, stack: ExitStack) -> tuple[int, bytes, os.stat_result] | None:
        *folders, name = path.split(b"/")
        if {b"", b".", b".."} & {*folders, name}:  # a crafted tree can hold any name
            return None
        held = None
        try:
            for folder in (os.fsencode(self.top), *folders):
                held = os.open(folder, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=held)
                stack.callback(os.close, held)
            status = os.lstat(name, dir_fd=held)
        except (FileNotFoundError, NotADirectoryError):
            return None
        assert held is not None
        return (held, name, status) if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None

    def _read(self, folder: int, name: bytes, status: os.stat_result) -> tuple[os.stat_result, bytes]:
        if stat.S_ISLNK(status.st_mode):
            return status, os.readlink(name, dir_fd=folder)
        if status.st_size > self.most_bytes:
            raise TooLarge
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with open(descriptor, "rb") as file:
            return status, file.read(status.st_size) or b""


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
