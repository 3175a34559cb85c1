"""The reminder port: volatile context, stored as hidden messages so that the prefix stays stable."""

from collections.abc import Sequence
from typing import Protocol

from ports.hooks import Moment
from ports.messages import Message


class Reminder(Protocol):
    @property
    def name(self) -> str: ...

    async def due(self, moment: Moment, history: Sequence[Message], last_said: str | None) -> str | None:
        """What to tell the model now, if anything. `last_said` is this reminder's latest text."""
