"""What every way of sending has in common."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str  # for the log, so it holds no secret
    refused: bool = False  # the receiver works, and objects to this very message
    retry_after: float = 0


class Sender(Protocol):
    async def send(self, message_id: str, body: bytes, now: float) -> Failure | None:
        """One attempt, within the target's timeout."""
