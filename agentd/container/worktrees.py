"""Wires subagents' git worktrees."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import anyio

from ports.children import Worktrees
from ports.journal import Journal
from ports.policy import Policy
from ports.sandbox import Sandbox
from ports.turns import TurnSettings


def worktrees_for(home: Path, sandbox: Sandbox, policy: Policy, journal: Journal) -> Worktrees:
    return _OnDemand(home, sandbox, policy, journal)


@dataclass
class _OnDemand:
    home: Path
    sandbox: Sandbox
    policy: Policy
    journal: Journal

    async def create(self, name: str, settings: TurnSettings) -> TurnSettings:
        return await self._worktrees.create(name, settings)

    async def conclude(self, settings: TurnSettings) -> str:
        return await self._worktrees.conclude(settings)

    def whereabouts(self, settings: TurnSettings) -> str:
        return self._worktrees.whereabouts(settings)

    async def conclude_ended(self) -> None:
        if await anyio.Path(self.home, "worktrees").exists():
            await self._worktrees.conclude_ended()

    @cached_property
    def _worktrees(self) -> Worktrees:
        from adapters.worktrees.store import GitWorktrees

        root = Path(os.path.realpath(self.home), "worktrees")
        return GitWorktrees(root, self.sandbox, self.policy, self._has_ended)

    async def _has_ended(self, name: str) -> bool | None:
        turn = await self.journal.turn(f"turn_{name}")
        return turn.has_ended if turn else None
