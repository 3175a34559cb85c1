"""A file that is only in memory. Pythons built for an old libc, as conda's are, lack `os.memfd_create`."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1


def memory_file(name: str) -> int:
    descriptor: int = _libc.memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return descriptor
