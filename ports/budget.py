"""The budget port: caps on what all turns together may spend."""

from typing import Protocol

from ports.turns import Failure, TurnSettings
from ports.usage import Usage


class Budget(Protocol):
    def applies(self, settings: TurnSettings) -> bool: ...

    async def exhausted(self, settings: TurnSettings, usage: Usage | None) -> Failure | None:
        """The cap that forbids another model call by a turn that has used that much, if any."""
