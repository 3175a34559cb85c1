"""The scratchpad port, which keeps what is too large for the conversation, and the `[scratchpad]` table."""

from typing import Protocol

from pydantic import PositiveInt

from ports.agents import Place
from ports.tables import Table
from ports.values import Value


class ScratchpadSettings(Table):
    max_mb: PositiveInt = 256  # for each scratchpad
    max_entries: PositiveInt = 300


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


class Sink(Protocol):
    async def write(self, chunk: bytes) -> None: ...

    async def close(self) -> Captured:
        """Call it in any case. A full disk or quota only makes the text say what was lost."""


class Scratchpad(Protocol):
    def capture(self, creator: str, room: int) -> Sink:
        """For a stream, in bounded memory. It becomes an entry if it is binary or over `room` bytes."""

    async def fit(self, creator: str, data: bytes, room: int) -> Captured:
        """The same, for data that is already whole. A Captured text always fits its own room."""

    async def expand(self, text: str, most_bytes: int) -> str:
        """With each <SCRATCHPAD_DATA> macro replaced, once. Raises ToolError."""

    async def expand_input(self, text: str) -> bytes:
        """The same, but a binary entry may be the whole of it."""


class Scratchpads(Protocol):
    def of(self, session_id: str, place: Place | None) -> Scratchpad:
        """The agent's, or else the session's. Does no I/O."""
