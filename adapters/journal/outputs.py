"""The files that backups and exports go to: private, and whole or absent."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ports.errors import StorageError, UsageError
from ports.files import sync_folder

_LIVE = (
    "journal.db",
    "journal.db-wal",
    "journal.db-shm",
    "journal.db-journal",
    "journal.lock",
    "journal.moved",
    "journal.reserve",
)


@contextmanager
def new_file(target: Path, home: Path, *, force: bool) -> Iterator[Path]:
    """An empty file to fill and sync, which then takes the target's name."""
    _check(target, home, force)
    try:
        fd, name = tempfile.mkstemp(prefix=".agentd-", suffix=".partial", dir=target.parent)
    except OSError as error:
        raise UsageError(f"cannot write in {target.absolute().parent}: {error.strerror}") from None
    os.close(fd)
    partial = Path(name)
    try:
        yield partial
        if force or not _link(partial, target):
            _check(target, home, force)
            partial.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        raise StorageError(f"cannot write {target}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def _check(target: Path, home: Path, force: bool) -> None:
    if os.path.realpath(target) in {os.path.realpath(home / name) for name in _LIVE}:
        raise UsageError(f"{target} belongs to the live journal; choose another path")
    if os.path.lexists(target):
        if os.path.islink(target) or not os.path.isfile(target):
            raise UsageError(f"{target} exists and is not a plain file; name a new file")
        if not force:
            raise UsageError(f"{target} exists; choose another path, or pass --force to replace it")


def _link(partial: Path, target: Path) -> bool:
    """Unlike a rename, this cannot replace a file that has appeared meanwhile."""
    try:
        os.link(partial, target)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        return False
    return True
