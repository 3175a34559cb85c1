"""Noticing that a command has begun to listen on a socket."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from adapters.sandbox.launcher.family import family_of
from adapters.sandbox.launcher.listeners import tcp_listeners

_ACCEPTING = b"00010000"  # the flags of a listening unix socket


def is_listening(leader: int) -> bool:
    """Blocks. It reads only the command's own part of /proc, until the command has a socket."""
    by_network: dict[str, tuple[int, set[int]]] = {}
    for pid in _descendants(leader):
        with suppress(OSError):  # it has ended, or keeps its descriptors secret
            if sockets := set(_sockets_of(pid)):
                by_network.setdefault(os.readlink(f"/proc/{pid}/ns/net"), (pid, set()))[1].update(sockets)
    return any(not sockets.isdisjoint(_listeners_near(pid)) for pid, sockets in by_network.values())


@cache
def _lists_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


def _descendants(leader: int) -> list[int]:
    if not _lists_children():
        return [member.pid for member in family_of(leader)]
    found = [leader]
    for pid in found:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as children:
                    found += map(int, children.read().split())
    return found[1:]


def _sockets_of(pid: int) -> Iterator[int]:
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            if (target := os.readlink(f"/proc/{pid}/fd/{name}")).startswith("socket:["):
                yield int(target[8:-1])


def _listeners_near(pid: int) -> Iterator[int]:
    """The inodes of all that listen in its network namespace."""
    with suppress(OSError):
        yield from (inode for _, _, inode in tcp_listeners(str(pid)))
        with open(f"/proc/{pid}/net/unix", "rb") as table:
            for fields in map(bytes.split, table):
                if len(fields) > 6 and fields[3] == _ACCEPTING and fields[6].isdigit():
                    yield int(fields[6])
