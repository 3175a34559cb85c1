"""The `[mcp]` table, and how rules and hooks name the tools of MCP servers."""

import re
from collections.abc import Callable
from contextlib import suppress

import msgspec
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from ports.tables import Table
from ports.values import JsonObject

SEARCH_TOOL, CALL_TOOL = "mcp_search", "mcp_call"

# No run of underscores, and none at an end, so that a tool's full name splits in one way only.
SERVER_NAME = re.compile(r"[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*")
TOOL_CHARACTERS = "A-Za-z0-9_./-"
_NAME = re.compile(rf"mcp__(?:\*|{SERVER_NAME.pattern}(?:__(?:\*|[{TOOL_CHARACTERS}]+\*?))?)")


class McpServerSettings(Table):
    """Its strings may hold `${VAR}` and `${VAR:-default}`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    sandboxed: bool = False
    url: str | None = None
    headers: dict[str, str] = {}
    call_timeout: PositiveFloat | None = None  # in place of the table's
    trust_read_only_hints: bool = False


class BundledServerSettings(McpServerSettings):
    """A server of a bundle, whose trust may end while a daemon runs. No config can hold one."""

    is_trusted: Callable[[], bool]  # blocks


class McpSettings(Table):
    servers: dict[str, McpServerSettings] = {}
    wait: NonNegativeFloat = 10  # how long turns wait for a server that is starting
    start_timeout: PositiveFloat = 60
    call_timeout: PositiveFloat = 120
    idle_timeout: PositiveFloat = 1800
    max_listed_tokens: NonNegativeInt = 5000  # of all specs together; more are loaded on demand
    sandbox_network: bool = False  # for sandboxed servers, whatever commands have


def is_mcp_name(name: str) -> bool:
    """`mcp__SERVER__TOOL`, `mcp__SERVER__PREFIX*`, `mcp__SERVER__*`, `mcp__SERVER` or `mcp__*`."""
    return _NAME.fullmatch(name) is not None


def names_tool(name: str, tool: str) -> bool:
    """Whether the name in a rule or a hook covers that tool, of any kind."""
    if name == tool or not name.startswith("mcp__"):
        return name == tool
    if name.endswith("*"):
        return tool.startswith(name[:-1])
    return name.count("__") == 1 and tool.startswith(f"{name}__")


def inner_arguments(outer: JsonObject) -> JsonObject | None:
    """What a call of `mcp_call` passes on. None if that is not an object."""
    given = outer.get("arguments") or {}
    if isinstance(given, str):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            given = msgspec.json.decode(given)  # encoded twice
    return given if isinstance(given, dict) else None
