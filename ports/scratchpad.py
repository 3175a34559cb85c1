"""The scratchpad port, which keeps what is too large for the conversation, and the `[scratchpad]` table."""

from typing import Protocol

from pydantic import PositiveInt

from ports.agent_place import Place
from ports.tables import Table
from ports.values import Value


class ScratchpadSettings(Table):
    max_mb: PositiveInt = 256  # for each scratchpad
    max_entries: PositiveInt = 300

    @property
    def max_bytes(self) -> int:
        return self.max_mb << 20

    @property
    def max_entry_bytes(self) -> int:
        """A part of the whole, so that one flood does not evict everything else."""
        return self.max_bytes // 4


class Entry(Value, frozen=True):
    id: str
    size: int
    lines: int
    created_by: str
    is_binary: bool = False
    mime_type: str = "text/plain"


class Captured(Value, frozen=True):
    text: str  # for the model: all of it, or else its head, its tail and a handle
    entry: Entry | None = None


class Listing(Value, frozen=True):
    entries: tuple[Entry, ...]  # oldest first
    count: int
    cap: int


class Piece(Value, frozen=True):
    entry: Entry
    data: bytes
    more: bool  # the selection goes on beyond `data`


class Query(Value, frozen=True):
    text: str
    case_sensitive: bool = True
    regex: bool = False
    max_results: int = 50


class Match(Value, frozen=True, omit_defaults=True):
    line: int  # from 1
    skip_lines: int
    text: str  # at most 200 bytes of the line
    skip_bytes: int = 0  # of the line, before `text`


class Matches(Value, frozen=True):
    id: str
    query: str
    total_matches: int
    max_results: int
    matches: tuple[Match, ...]


class Sink(Protocol):
    async def write(self, chunk: bytes) -> None: ...

    async def close(self) -> Captured:
        """Call this or `discard` in any case. A full disk or an outage only makes the text say so."""

    async def discard(self) -> None:
        """Keep nothing. It works under a cancel, and does nothing after `close`."""


class Scratchpad(Protocol):
    def capture(self, creator: str, room: int) -> Sink:
        """For a stream, in bounded memory. It becomes an entry if it is binary or over `room` bytes."""

    async def fit(self, creator: str, data: bytes, room: int) -> Captured:
        """The same, for data that is already whole. A Captured text always fits its own room."""

    async def expand(self, text: str, most_bytes: int) -> str:
        """With each <SCRATCHPAD_DATA> macro replaced, once. Raises ToolError."""

    async def expand_input(self, text: str) -> bytes:
        """The same, but a binary entry may be the whole of it."""

    # The rest raise NotFound for an unknown id, StorageError if the journal holds the
    # entries and fails, and otherwise UsageError.

    async def create(self, creator: str, data: bytes) -> Entry:
        """Macros in text are expanded. What is too large for one entry is refused, never cut."""

    async def read(
        self, entry_id: str, most_bytes: int, *, skip_lines: int = 0, num_lines: int = 0, skip_bytes: int = 0
    ) -> Piece:
        """Those lines (0: all) less their first `skip_bytes`. A binary entry has bytes, but no lines."""

    async def listing(self) -> Listing: ...

    async def search(self, entry_id: str, query: Query) -> Matches: ...

    async def delete(self, entry_id: str) -> None: ...


class Scratchpads(Protocol):
    def of(self, session_id: str, place: Place | None) -> Scratchpad:
        """The agent's, or else the session's. Does no I/O."""

    async def forget(self, session_id: str) -> None:
        """Remove a deleted session's own scratchpad. An agent's stays."""
