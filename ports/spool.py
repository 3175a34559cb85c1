"""The spool port: a running call's latest output, kept where it outlives the process."""

from collections.abc import Mapping
from typing import Protocol

from ports.values import Value


class Spool(Protocol):
    def keep(self, turn_id: str, call_id: str, text: str) -> None:
        """Never blocks. A crash may lose the last moments."""

    def forget(self, call_id: str) -> None: ...

    async def recall(self, call_id: str) -> str:
        """Empty if nothing was kept. Raises StorageError, as the journal does."""


class Tail(Value, frozen=True):
    turn_id: str
    text: str


class Tails(Protocol):
    """Where a spool keeps them, by call. Everything blocks, and raises StorageError."""

    @property
    def delay(self) -> float:
        """Seconds between writes, and for which a call must have had output before its first."""

    def apply(self, changes: Mapping[str, Tail | None]) -> None:
        """None removes. A removal that fails is not asked for again."""

    def load(self, call_id: str) -> str: ...
