"""The feed port: what live subscribers hear."""

from typing import Literal, Protocol

from ports.records import Record
from ports.values import Value


class Delta(Value, frozen=True, omit_defaults=True):
    """A piece of a reply or of a tool's output. Never stored, and dropped for a slow subscriber."""

    session_id: str
    turn_id: str
    after: int  # the seq of the event that it follows
    kind: Literal["text", "reasoning", "output"]
    text: str
    call_id: str | None = None


class Feed(Protocol):
    def publish(self, session_id: str, item: Record | Delta) -> None:
        """Never blocks. Records are published only once they are on disk."""
