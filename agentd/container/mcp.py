"""MCP servers as a source of tools. The SDK is imported only when a server starts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from adapters.mcp.servers import McpServers
from ports.errors import root_cause
from ports.mcp import is_mcp_name

__all__ = ["McpServers", "is_mcp_name", "open_mcp"]


@asynccontextmanager
async def open_mcp(home: Path) -> AsyncIterator[McpServers]:
    """No server outlives it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield McpServers(home, tasks)
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None
