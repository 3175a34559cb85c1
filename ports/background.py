"""The port of background commands, which the model knows as jobs, and the `[background]` table."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ports.sandbox import Command, Sandbox
from ports.tables import Table
from ports.tools import ToolOutput


class BackgroundSettings(Table):
    max_per_session: PositiveInt = 8
    max_total: PositiveInt = 128
    max_seconds: PositiveFloat = 4 * 3600  # that one may run
    wait_at_end: NonNegativeFloat = 120  # seconds that a finished answer waits for them, servers aside


class Jobs(Protocol):
    """A session sees only its own. Each method raises ToolError.

    A tool must return the output as it stands: its `keep` is the journal's record of what the model knows.
    """

    async def start(
        self, session_id: str, turn_id: str, line: str, command: Command, sandbox: Sandbox
    ) -> ToolOutput:
        """`line` is the command as the model wrote it."""

    async def read(self, session_id: str, job_id: str, wait: float, until: str) -> ToolOutput:
        """What is new, after waiting that long at most for the job's end or for that text."""

    async def stop(self, session_id: str, job_id: str) -> ToolOutput: ...

    def listing(self, session_id: str) -> Sequence[str]:
        """A line for each, oldest first."""
