"""The reminder port: volatile context, stored as hidden messages so that the prefix stays stable."""

from collections.abc import Sequence
from typing import Protocol

from ports.hooks import Moment
from ports.messages import Message
from ports.modes import Mode
from ports.usage import Usage
from ports.values import Value


class Said(Value, frozen=True):
    """A reminder's latest note in this session."""

    text: str
    turn_id: str
    session_steps: int
    mode: Mode
    times_in_turn: int  # in that turn, this one included
    forgotten: bool = False  # the history has been compacted or replaced since


class PaidNote(Value, frozen=True):
    """A note that took a model call to write."""

    text: str
    usage: Usage | None


class Reminder(Protocol):
    @property
    def name(self) -> str: ...

    async def due(
        self, moment: Moment, history: Sequence[Message], last: Said | None
    ) -> str | PaidNote | None:
        """What to tell the model now, if anything. It is asked at every point, so it must be cheap."""


class Reminders(Protocol):
    def at(self, moment: Moment) -> Sequence[Reminder]:
        """Those to ask, in order. It does no I/O."""
