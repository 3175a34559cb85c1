"""The `[mcp]` table."""

from ports.tables import Table


class McpServerSettings(Table):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}


class McpSettings(Table):
    servers: dict[str, McpServerSettings] = {}
