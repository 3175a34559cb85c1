"""What the journal's rules need of a database.

The rules are blocking functions of a connection. Their SQL is SQLite's, kept to what
`postgres/dialect.py` can translate. SQLite runs one change at a time and PostgreSQL many, so a change
locks a session before it reads anything of it that decides what to write.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeAlias, TypeVar

from ports.errors import Unreachable

T = TypeVar("T")

PAGE_BYTES = 4 << 20  # a page ends with the row that passes this


class Presence(Protocol):
    """Which agentd processes are alive."""

    @property
    def id(self) -> int: ...

    @property
    def runner(self) -> int:
        """Who is to run the turns that this process accepts: itself, or its cluster."""

    def is_alive(self, process: int) -> bool: ...


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def close(self) -> None: ...


class Connection(Protocol):
    @property
    def presence(self) -> Presence: ...

    def execute(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ..., /) -> Rows: ...

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]], /) -> object: ...

    def page(self, sql: str, parameters: Sequence[Any], most_bytes: int = PAGE_BYTES) -> list[Any]:
        """The first rows, up to that many bytes of the last column, `data`, which is returned as bytes."""

    def lock(self, kind: str, name: str = "") -> None:
        """Until the change ends. What is read after this includes all that an earlier holder wrote."""

    def rollback(self) -> None: ...


# Whether a change may use the room that is kept for a full disk. It is asked only then.
Urgency: TypeAlias = Callable[[Connection], bool]


def always(db: Connection) -> bool:
    return True


def at_one_moment(query: Callable[[Connection], T]) -> Callable[[Connection], T]:
    """For a read of several statements that a deletion between them would confound."""

    def run(db: Connection) -> T:
        db.execute("BEGIN")
        try:
            return query(db)
        finally:
            db.rollback()

    return run


class Unconfirmed(Unreachable):
    """The connection broke during a commit, so the change may or may not be stored."""


async def confirmed(write: Callable[[], Awaitable[T]]) -> T:
    """For a write that does no harm if it is stored already."""
    with suppress(Unconfirmed):
        return await write()
    return await write()


class Database(Protocol):
    @property
    def poll_interval(self) -> float:
        """Seconds between looks for what other processes have written."""

    async def read(self, query: Callable[[Connection], T]) -> T: ...

    async def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T:
        """Apply `change` atomically and sync it. It may be called again, after a rollback."""

    async def has_foreign_writes(self) -> bool:
        """False only if no other process has written since this was last asked."""

    def announce(self, session_id: str) -> None:
        """Tell other processes of a change sooner than they would look, if there is a way."""

    def require_room(self, db: Connection) -> None:
        """Raises StorageError if new work should be refused."""

    async def scrub(self, *, erased: bool) -> bool:
        """Get deleted rows off the disk. False if that must be tried again later."""


class Grants(Protocol):
    """The values of granted variables. A resumed turn needs them, but they must not outlive it. Blocks."""

    def store(self, values: Mapping[str, str]) -> str: ...

    def load(self, name: str) -> dict[str, str]: ...

    def erase(self, *names: str) -> None: ...
