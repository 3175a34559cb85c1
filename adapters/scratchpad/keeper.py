"""What a scratchpad needs of the place that keeps its entries. Everything here blocks."""

from typing import IO, Protocol, runtime_checkable

from adapters.scratchpad.entries import ID
from ports.errors import NotFound, StorageError, Unreachable, UsageError
from ports.scratchpad import Entry, ScratchpadSettings


class Content(Protocol):
    def seek(self, offset: int, /) -> object: ...

    def read(self, most: int, /) -> bytes: ...

    def close(self) -> None: ...


@runtime_checkable
class Indexed(Protocol):
    def leap(self, offset: int, count: int) -> tuple[int, int]:
        """Skip most of `count` lines from `offset`, unread. Returns where to, and how many remain."""


class Writing(Protocol):
    def write(self, data: bytes) -> None: ...

    def publish(self, creator: str) -> Entry:
        """It is durable when this returns."""

    def close(self) -> None: ...


class Keeper(Protocol):
    """Raises OSError or StorageError if it cannot be used."""

    @property
    def settings(self) -> ScratchpadSettings: ...

    def entries(self) -> list[Entry]: ...

    def open_entry(self, entry_id: str) -> tuple[Entry, Content]: ...

    def open_file(self, entry_id: str) -> tuple[Entry, IO[bytes]]:
        """For a child process."""

    def delete(self, entry_id: str) -> None: ...

    def draft(self) -> Writing: ...


def check_id(entry_id: str) -> None:
    if not ID.fullmatch(entry_id):
        raise UsageError(f"{entry_id[:40]!r} is not a scratchpad id, which is four of a-z and 0-9")


def missing(entry_id: str) -> NotFound:
    return NotFound(f"The scratchpad has no entry {entry_id!r}. The oldest are evicted when it is full")


def for_the_model(error: StorageError) -> str:
    """The error's own text names the server."""
    return (
        "its database does not answer just now" if isinstance(error, Unreachable) else "its database failed"
    )
