"""Wires subagents' git worktrees."""

from pathlib import Path

from agentd.settings import Settings
from ports.children import Worktrees
from ports.policy import Policy
from ports.sandbox import Sandbox
from ports.tools import ToolError
from ports.turns import TurnSettings


def worktrees_for(settings: Settings, home: Path, sandbox: Sandbox, policy: Policy) -> Worktrees:
    return _None()


class _None:
    async def create(self, name: str, settings: TurnSettings) -> TurnSettings:
        raise ToolError("There are no worktrees.")

    async def conclude(self, settings: TurnSettings) -> str:
        return ""
