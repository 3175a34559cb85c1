"""One MEMORY.md on disk. Readers take no lock, since it is only ever replaced whole."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from msgspec import Struct

from adapters.common.locks import locked
from adapters.common.paths import shown
from adapters.common.text_files import read_text
from ports.errors import StorageError, UsageError
from ports.files import replace_file, version_of

_LOCK_SECONDS = 20
_ATTEMPTS = 5


class MemoryFile(Struct, frozen=True):
    """Every method raises StorageError."""

    path: str  # resolved
    most_bytes: int
    key: str  # its path in the repository that it is synced through
    seed: str | None = None  # stands in for it until it is first written

    async def read(self) -> str:
        return await to_thread.run_sync(self._read) or ""

    async def change(self, edit: Callable[[str], str]) -> str:
        """`edit` runs in a thread, and again if an editor, which takes no lock, saves meanwhile."""
        try:
            async with locked(Path(self.path).parent, _LOCK_SECONDS) as folder:
                return await to_thread.run_sync(self._change, edit, folder)
        except OSError as error:
            raise StorageError(f"cannot write {shown(self.path)}: {error.strerror}") from None

    def _read(self) -> str | None:
        for path in filter(None, (self.path, self.seed)):
            try:
                return read_text(path, self.most_bytes)
            except FileNotFoundError:
                continue
            except UsageError as error:
                raise StorageError(str(error)) from None
        return None

    def _change(self, edit: Callable[[str], str], folder: int) -> str:
        for _ in range(_ATTEMPTS):
            if os.path.realpath(self.path) != self.path or not _is_parent(folder, self.path):
                raise StorageError(f"{shown(self.path)} was moved or linked elsewhere, so it was not written")
            found = _status(self.path)
            old = self._read() or ""
            if (new := edit(old)) == old:
                return old
            if len(content := new.encode()) > self.most_bytes:
                raise StorageError(
                    f"{shown(self.path)} would be over {self.most_bytes:,} bytes; "
                    "shorten it, or raise memory.max_bytes"
                )
            if self._replace(content, folder, found):
                return new
        raise StorageError(f"{shown(self.path)} keeps changing, so it was not written")

    def _replace(self, content: bytes, folder: int, found: os.stat_result | None) -> bool:
        if found and not found.st_mode & 0o222:
            raise StorageError(f"{shown(self.path)} is read-only")
        name = os.path.basename(self.path)
        if not replace_file(
            name,
            content,
            dir_fd=folder,
            draft_name=f".{name}.tmp",
            adjust=lambda draft: _share_like(draft, found or os.fstat(folder)),
            is_unchanged=lambda: version_of(_status(self.path)) == version_of(found),
        ):
            return False
        with suppress(OSError):  # the write has happened, even where a directory cannot be synced
            os.fsync(folder)
        return True


def _share_like(descriptor: int, model: os.stat_result) -> None:
    """So that whoever could edit the old file, or a file in its folder, can edit this one."""
    for owner in (model.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, model.st_gid)
            break
    os.fchmod(descriptor, stat.S_IMODE(model.st_mode) & 0o666)


def _is_parent(folder: int, path: str) -> bool:
    return os.path.samestat(os.fstat(folder), os.lstat(os.path.dirname(path)))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None
