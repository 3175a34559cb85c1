"""Wires the vendors' agent CLIs in as models."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from agentd.settings import Settings
from ports.model import Model
from ports.records import Record
from ports.sandbox import Sandbox
from ports.scene import Scene
from ports.tools import Tool


def vendor_names() -> Sequence[str]:
    return ("claude-code", "codex", "gemini-cli", "opencode", "agy")


class Vendors:
    def __init__(self, home: Path, tasks: TaskGroup) -> None:
        self._home, self._tasks = home, tasks

    def models(self, settings: Settings, environ: Mapping[str, str], sandbox: Sandbox) -> Mapping[str, Model]:
        return {}

    def tools(self, scene: Scene, core: Sequence[Tool]) -> Sequence[Tool]:
        return ()

    def observe(self, session_id: str, record: Record) -> None:
        """To be called for every stored event."""

    async def forget(self, session_id: str) -> None:
        """Returns once the session has no process and no private home left."""


@asynccontextmanager
async def open_vendors(home: Path) -> AsyncIterator[Vendors]:
    """Leaving the block kills every CLI."""
    async with anyio.create_task_group() as tasks:
        yield Vendors(home, tasks)
        tasks.cancel_scope.cancel()
