"""What a snapshot records of each path."""

import os
from typing import Literal, TypeAlias

from adapters.common.paths import display
from ports.errors import AgentdError
from ports.values import Value

MB = 1 << 20


class Entry(Value, frozen=True, array_like=True):
    """Stored by position, so a new field goes last."""

    kind: Literal["file", "link", "directory", "left"]  # what is left out is never touched, nor what is in it
    mode: int = 0
    content: bytes = b""  # a file's digest, or a link's target
    size: int = 0
    stamp: tuple[int, ...] = ()  # differs if a file has changed
    reason: str = ""  # why it is left out. Empty where that goes without saying
    identity: tuple[int, ...] = ()  # the same after a rename

    @property
    def state(self) -> tuple[str, int, bytes]:
        return self.kind, self.mode, self.content


Entries: TypeAlias = dict[bytes, Entry]  # by path below the root


class Manifest(Value, frozen=True):
    entries: Entries
    began: int = 0  # the scan, in nanoseconds of Unix time
    scope: frozenset[bytes] | None = None  # for a rewind's: it says nothing of any other path


class Unsaveable(AgentdError):
    """The workspace as a whole."""


def stamp_of(found: os.stat_result) -> tuple[int, ...]:
    """The change time, which cannot be set back, comes first."""
    return found.st_ctime_ns, found.st_mtime_ns, found.st_ino, found.st_size


def identity_of(found: os.stat_result) -> tuple[int, ...]:
    """An inode's number alone is soon used again."""
    return found.st_ino, found.st_mtime_ns


def above(path: bytes) -> list[bytes]:
    """The directories on the way to it, from the top."""
    names = path.split(b"/")
    return [b"/".join(names[:depth]) for depth in range(1, len(names))]


def shown(path: bytes, is_directory: bool = False) -> str:
    return display(os.fsdecode(path), "/\0") + "/" * is_directory
