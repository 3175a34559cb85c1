"""Reaching a path below a root without following a symlink, even one that appears meanwhile. This blocks."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def directory(root: str, path: bytes) -> Iterator[int]:
    descriptor = os.open(root, _DIRECTORY)
    try:
        for name in filter(None, path.split(b"/")):
            outer, descriptor = descriptor, os.open(name, _DIRECTORY, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def read(root: str, path: bytes, most: int) -> tuple[bytes, os.stat_result]:
    """With its status from before the reading. Raises OSError."""
    parent, _, name = path.rpartition(b"/")
    with directory(root, parent) as folder:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > most:
            raise OSError(errno.EBUSY, "it is being changed")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(found.st_size), found
    finally:
        os.close(descriptor)
