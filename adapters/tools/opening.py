"""Opening exactly the path that the gate checked.

That path had no symlink in it. One that has appeared since, at any depth, is refused.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_LINKED = "it leads through a symbolic link that loops, or that appeared after the call was checked"


@contextmanager
def open_directory(path: str, *, create: bool = False) -> Iterator[int]:
    """An O_PATH descriptor, for use as `dir_fd`."""
    directory = os.open("/", os.O_PATH)
    try:
        for name in filter(None, path.split("/")):
            parent, directory = directory, _step(directory, name, create)
            os.close(parent)
        yield directory
    finally:
        os.close(directory)


def _step(parent: int, name: str, create: bool) -> int:
    try:
        return os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except FileNotFoundError:
        if not create:
            raise
    except NotADirectoryError:
        if stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
            raise OSError(errno.ELOOP, _LINKED) from None
        raise NotADirectoryError(errno.ENOTDIR, f"{name!r} is not a directory") from None
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    return _step(parent, name, create=False)


@contextmanager
def reopen(directory: int) -> Iterator[int]:
    """The same directory, as a descriptor that can be listed or synced."""
    readable = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=directory)
    try:
        yield readable
    finally:
        os.close(readable)


def require_regular(found: os.stat_result) -> None:
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a directory; list_files shows what it holds")
    if stat.S_ISLNK(found.st_mode):
        raise OSError(errno.ELOOP, _LINKED)
    if not stat.S_ISREG(found.st_mode):
        raise OSError(errno.EINVAL, "it is a pipe, a socket or a device, not a regular file")


def open_regular(path: str) -> BinaryIO:
    """Never waits for a FIFO's writer, and looks first because merely opening a device can act on it."""
    parent, name = os.path.split(path)
    with open_directory(parent) as directory:
        require_regular(os.lstat(name or ".", dir_fd=directory))
        descriptor = os.open(
            name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=directory
        )
    try:
        require_regular(os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise
    return open(descriptor, "rb")
