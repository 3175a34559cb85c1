"""Wires background commands to the tools that use them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from ports.background import BackgroundSettings
from ports.journal import Journal

if TYPE_CHECKING:
    from adapters.background.feature import Background


@asynccontextmanager
async def open_background(
    journal: Journal, settings: Callable[[], BackgroundSettings]
) -> AsyncIterator["Background"]:
    """Its `tools` are all the built-in ones. Leaving the block kills every job."""
    from adapters.background.feature import Background
    from adapters.tools.core import core_tools

    async with anyio.create_task_group() as tasks:
        yield Background(journal, settings, tasks, core_tools)
        tasks.cancel_scope.cancel()


def tool_names() -> list[str]:
    from adapters.tools.core import core_tools

    return [tool.spec.name for tool in core_tools()]
