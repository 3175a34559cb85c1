"""The children port: the turns that a turn starts. And the `[subagents]` table."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from pydantic import NonNegativeInt, PositiveInt

from ports.family import Task
from ports.tables import Table
from ports.turns import Result, TurnSettings


class SubagentSettings(Table):
    max_depth: NonNegativeInt = 1  # 0 takes the tool away
    max_per_turn: PositiveInt = 64  # calls to other agents count too
    models: dict[str, str] = {}  # that a task or a preset may name, by that name


class Caller(Struct, frozen=True):
    """The call that wants children, and its turn as that stands."""

    session_id: str
    turn_id: str
    call_id: str
    settings: TurnSettings  # with only the model in use, and the fallbacks that are left
    intents: tuple[str, str]
    seconds_left: float
    others: int  # the children of its other calls


class Children(Protocol):
    async def start(self, caller: Caller, tasks: Sequence[Task]) -> None:
        """All or none, and none twice. Raises ToolError."""

    async def stop(self, turn_ids: Sequence[str]) -> None:
        """Cancel them, and return once they have ended or cannot be waited for any longer."""

    async def conclude(self, result: Result) -> str:
        """Tidy up after one that has ended. Returns what its parent must know of that. Can be repeated."""


class Worktrees(Protocol):
    async def create(self, name: str, settings: TurnSettings) -> TurnSettings:
        """The same settings, moved to a new git worktree. Can be repeated. Raises ToolError."""

    async def conclude(self, settings: TurnSettings) -> str:
        """For a turn that has ended, or will never start: where its work is. Empty if it had no worktree."""

    def whereabouts(self, settings: TurnSettings) -> str:
        """What can be said instead, of one that is on another host."""

    async def conclude_ended(self) -> None:
        """Those on this host whose turns have ended, since their parents may be closed on another."""
