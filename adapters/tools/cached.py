"""Files that the kernel has in memory. This waits for no disk or network, so the event loop may call it.

Whatever is in doubt gives None or False, and the caller then takes a worker thread.
"""

import ctypes
import os
import stat
import struct

_libc = ctypes.CDLL(None)
_OPENAT2, _AT_FDCWD = 437, -100  # the same on every architecture
_NO_SYMLINKS_AND_CACHED = 0x04 | 0x20
_AS_PATH, _TO_READ = (
    struct.pack("QQQ", flags | os.O_CLOEXEC, 0, _NO_SYMLINKS_AND_CACHED)
    for flags in (os.O_PATH, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
)
_OF_DESCRIPTOR_UNSYNCED, _TYPE_AND_SIZE = 0x1000 | 0x4000, 0x1 | 0x200
_STATX = struct.Struct("=28xH10xQ88xII112x")  # the mode, the size and the device
# ext4, XFS, Btrfs, F2FS, overlayfs and tmpfs. To open a file elsewhere may take a server's answer.
_LOCAL_KINDS = (0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x794C7630, 0x01021994)
_MOST_DEVICES = 1024
_local_devices: set[int] = set()


def is_real(path: str) -> bool:
    """Whether an absolute path exists, and has no symlink in it."""
    if (descriptor := _open(path, _AS_PATH)) < 0:
        return False
    os.close(descriptor)
    return True


def read_small(path: str, most_bytes: int) -> bytes | None:
    """All of a regular file, on a device that `note_device` has seen, through no symlink."""
    if not hasattr(os, "RWF_NOWAIT"):  # a Python built for an old libc
        return None
    if not _is_small_and_local(path, most_bytes) or (descriptor := _open(path, _TO_READ)) < 0:
        return None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > most_bytes:
            return None
        content = bytearray(found.st_size + 1)
        size = os.preadv(descriptor, [content], 0, os.RWF_NOWAIT)
    except OSError:
        return None
    finally:
        os.close(descriptor)
    return bytes(content[:size]) if size == found.st_size else None


def note_device(descriptor: int) -> None:
    """Blocks."""
    device, facts = os.fstat(descriptor).st_dev, ctypes.create_string_buffer(256)
    is_local = _libc.fstatfs(descriptor, facts) == 0 and struct.unpack_from("I", facts)[0] in _LOCAL_KINDS
    if is_local and len(_local_devices) < _MOST_DEVICES:
        _local_devices.add(device)


def _is_small_and_local(path: str, most_bytes: int) -> bool:
    """Looks first, because merely opening a device can act on it."""
    if not hasattr(_libc, "statx") or (descriptor := _open(path, _AS_PATH)) < 0:
        return False
    facts = ctypes.create_string_buffer(_STATX.size)
    failed = _libc.statx(descriptor, b"", _OF_DESCRIPTOR_UNSYNCED, _TYPE_AND_SIZE, facts)
    os.close(descriptor)
    mode, size, major, minor = _STATX.unpack(facts)
    return (
        not failed
        and stat.S_ISREG(mode)
        and size <= most_bytes
        and os.makedev(major, minor) in _local_devices
    )


def _open(path: str, how: bytes) -> int:
    if "\0" in path:
        return -1
    return int(
        _libc.syscall(_OPENAT2, ctypes.c_long(_AT_FDCWD), os.fsencode(path), how, ctypes.c_long(len(how)))
    )
