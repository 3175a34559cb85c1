"""Wires the vendors' agent CLIs in as models. Nothing of a CLI is imported until a turn names it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from agentd.container.accounts import accounts_for
from agentd.settings import Settings
from ports.errors import UsageError, suggestion
from ports.journal import Journal
from ports.model import Model, ModelInfo, ModelRequest, OnDelta, Reply
from ports.records import Record
from ports.sandbox import Sandbox
from ports.scene import Scene
from ports.tools import Tool
from ports.vendors import VendorSettings


def vendor_names() -> Sequence[str]:
    from adapters.vendors.registry import MODULES

    return tuple(MODULES)


def stand_in_names() -> Sequence[str]:
    """For rules and hooks to name."""
    from adapters.vendors.stand_ins import NAMES

    return NAMES


class Vendors:
    def __init__(self, home: Path, tasks: TaskGroup) -> None:
        from adapters.vendors.live import LiveRuns

        self._home, self._live = home, LiveRuns(home, tasks)

    def models(
        self, settings: Settings, environ: Mapping[str, str], sandbox: Sandbox, *, is_guarded: bool
    ) -> Mapping[str, Model]:
        """Raises UsageError."""
        names = vendor_names()
        for name in settings.vendors:
            if name not in names:
                raise UsageError(
                    f"[vendors.{name}] names no CLI that agentd knows; {suggestion(name, names)}"
                )
        return {
            name: _Lazy(partial(self._model, name, settings, environ, sandbox, is_guarded)) for name in names
        }

    def tools(self, scene: Scene, core: Sequence[Tool]) -> Sequence[Tool]:
        """The stand-ins for a CLI's own tools."""
        if not any(choice.name.partition("/")[0] in vendor_names() for choice in scene.settings.models):
            return ()
        from adapters.vendors.stand_ins import stand_ins

        return stand_ins(core)

    def observe(self, session_id: str, record: Record) -> None:
        """To be called for every stored event."""
        self._live.observe(session_id, record)

    async def tend(self, journal: Journal, has_moved: Callable[[str], Awaitable[bool]]) -> None:
        await self._live.tend(journal, has_moved)

    async def forget(self, session_id: str) -> None:
        """Returns once the session has no process and no private home left."""
        await self._live.forget(session_id)

    def _model(
        self, name: str, settings: Settings, environ: Mapping[str, str], sandbox: Sandbox, is_guarded: bool
    ) -> Model:
        from adapters.vendors.launch import Backend
        from adapters.vendors.model import VendorModel
        from adapters.vendors.registry import cli_named

        table = settings.vendors.get(name) or VendorSettings()
        backend = Backend(cli_named(name), table, environ, sandbox, self._home, is_guarded)
        return VendorModel(
            backend, settings.models, accounts_for(settings, environ, sandbox, self._home), self._live
        )


class _Lazy:
    def __init__(self, make: Callable[[], Model]) -> None:
        self._model = cache(make)

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        return await self._model().describe(name, cwd)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        return await self._model().reply(request, on_delta)


@asynccontextmanager
async def open_vendors(home: Path) -> AsyncIterator[Vendors]:
    """Leaving the block kills every CLI."""
    async with anyio.create_task_group() as tasks:
        yield Vendors(home, tasks)
        tasks.cancel_scope.cancel()
