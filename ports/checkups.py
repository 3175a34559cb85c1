"""What `agentd doctor` learns of the servers."""

from ports.values import Value


class DatabaseCheckup(Value, frozen=True):
    server: str  # its version
    format_version: int  # 0 until the first use
    newest_format: int
    unfit: str | None  # why agentd would refuse it, and the fix
    may_write: bool
    unsafe: tuple[str, ...]  # the settings that are off, and that durability needs
    free_connections: int
    hears: bool  # LISTEN works
    needs_secret: bool  # a password or a certificate let this client in


class McpCheckup(Value, frozen=True):
    sound: list[str]
    problems: dict[str, str]  # by the server's name: a cause and then, after a semicolon, any fix
    configured: frozenset[str]  # the others are a repository's
    notices: list[str]  # of a `.mcp.json`, or of a part of one that is ignored


class QueueCheckup(Value, frozen=True):
    """How many workers have polled lately."""

    shared: int
    this_host: int
