"""Wires background commands to the tools that use them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from ports.background import BackgroundSettings
from ports.journal import Journal
from ports.media import Media

if TYPE_CHECKING:
    from adapters.background.feature import Background


@asynccontextmanager
async def open_background(
    journal: Journal, media: Media, settings: Callable[[], BackgroundSettings]
) -> AsyncIterator["Background"]:
    """Its `tools` are the core ones. Leaving the block kills every job."""
    from adapters.background.feature import Background
    from adapters.tools.core import core_tools

    async with anyio.create_task_group() as tasks:
        yield Background(journal, settings, tasks, lambda jobs: core_tools(jobs, media))
        tasks.cancel_scope.cancel()
