"""The part of the service that a program which embeds agentd may rely on."""

import os
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from agentd import container
from agentd.container import Extensions
from agentd.service.requests import TurnRequest
from agentd.service.service import Started
from agentd.settings import Settings
from ports.events import ApprovalDecided
from ports.journal import Approval
from ports.messages import Message
from ports.modes import Mode
from ports.records import Record
from ports.turns import Result


class Service(Protocol):
    """Each method raises AgentdError."""

    async def start(self, request: TurnRequest) -> Started:
        """Accept a turn. It is on disk when this returns."""

    async def steer(self, session_id: str, text: str, turn_id: str | None = None) -> Started:
        """Add to that turn, or the current one, before its next model call."""

    async def wait(self, turn_id: str) -> Result:
        """The result, once the turn ends or parks. A turn whose process is gone is resumed here."""

    async def cancel(self, turn_id: str) -> object:
        """Ask for the turn to end. `wait` says how it did."""

    async def approvals(self, session_id: str | None = None) -> list[Approval]:
        """The calls, plans and questions that wait."""

    async def decide(
        self,
        approval_id: str,
        decision: Literal["allow", "deny"],
        by: str,
        message: str = "",
        *,
        scope: Literal["once", "session"] = "once",
        mode: Mode | None = None,
    ) -> ApprovalDecided:
        """Returns the decision that stands, which is the first. `wait` then goes on with the turn."""

    async def events(self, session_id: str, after: int = 0, limit: int = 1000) -> list[Record]:
        """The session's journal after that seq."""

    async def history(self, session_id: str) -> list[Message]:
        """What a later request can bring as its `history`."""


def open_service(
    settings: Settings, *, home: str | os.PathLike[str] | None = None, extensions: Extensions | None = None
) -> AbstractAsyncContextManager[Service]:
    """Runs turns in this process, on the journal in `home`. Leaving the block suspends them."""
    return container.open_service(settings, home=home, extensions=extensions)
