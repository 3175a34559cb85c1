"""A server's tools, as far as they can be used. One that cannot never costs the others."""

import re
from typing import Any

import msgspec

from adapters.common.schemas import can_be_listed
from adapters.mcp.variables import Secrets
from ports.mcp import TOOL_CHARACTERS
from ports.tools import ToolSpec
from ports.values import JsonObject, Value

_MOST_TOOLS, _MOST_BYTES, _MOST_WARNINGS = 1000, 4 << 20, 10
_LONGEST_NAME, _LONGEST_DESCRIPTION, _LARGEST_SCHEMA = 128, 2000, 50_000
_DEEPEST = 64  # objects and arrays, as in any request
_ODD = re.compile(f"[^{TOOL_CHARACTERS}]")


class Offered(Value, frozen=True):
    own_name: str  # the server's for it
    spec: ToolSpec
    size: int  # of the spec, in bytes
    says_read_only: bool
    can_be_listed: bool  # if not, a provider would refuse its schema, so it is loaded on demand


class _Schema(Value, frozen=True):
    type: str | list[str] = "object"
    properties: dict[str, JsonObject | bool] | None = None
    required: list[str] | None = None


class _Tool(Value, frozen=True, rename="camel"):
    name: str
    description: str | None = None
    input_schema: JsonObject | None = None
    annotations: JsonObject | None = None


class Listing:
    def __init__(self, server: str, secrets: Secrets) -> None:
        self._server, self._secrets, self._size = server, secrets, 0
        self.tools: dict[str, Offered] = {}
        self.warnings: list[str] = []

    @property
    def is_full(self) -> bool:
        return len(self.tools) >= _MOST_TOOLS or self._size >= _MOST_BYTES

    def take(self, page: list[Any]) -> list[JsonObject]:
        """Returns those that it took, in the protocol's plainest form."""
        taken = []
        for index, given in enumerate(page):
            if self.is_full or index >= 2 * _MOST_TOOLS:
                self.cut_short()
                break
            try:
                offered = self._offered(self._secrets.hide_in(given))
            except (msgspec.ValidationError, ValueError) as error:
                name = self._secrets.hide(str(given.get("name"))) if isinstance(given, dict) else ""
                self._warn(f"its tool {name[:_LONGEST_NAME]!r} is left out: {error}")
                continue
            self.tools[offered.spec.name] = offered
            self._size += offered.size
            taken.append({"name": offered.own_name, "inputSchema": offered.spec.parameters})
        return taken

    def cut_short(self) -> None:
        self._warn(f"its list of tools is too long, so only the first {len(self.tools)} are used")

    def _offered(self, given: Any) -> Offered:
        tool = msgspec.convert(given, _Tool)
        if not _fits(tool.input_schema, _DEEPEST):
            raise ValueError(f"its schema is nested more than {_DEEPEST} levels deep")
        if not 0 < len(tool.name) <= _LONGEST_NAME:
            raise ValueError(f"its name must have 1 to {_LONGEST_NAME} characters")
        name = f"mcp__{self._server}__{_ODD.sub('_', tool.name)}"
        if name in self.tools:
            raise ValueError(f"another is also called {name}")
        schema = {key: value for key, value in (tool.input_schema or {}).items() if key != "$schema"}
        kinds = msgspec.convert(schema, _Schema).type
        if "object" not in ([kinds] if isinstance(kinds, str) else kinds):
            raise ValueError("its schema does not describe an object")
        # Sorted, or a server that reorders its keys at a restart would change the requests' prefix.
        encoded = msgspec.json.encode(schema | {"type": "object"}, order="sorted")
        if len(encoded) > _LARGEST_SCHEMA:
            raise ValueError(f"its schema is over {_LARGEST_SCHEMA:,} bytes")
        description = (tool.description or "").strip()[:_LONGEST_DESCRIPTION] or tool.name
        spec = ToolSpec(name, description, msgspec.json.decode(encoded))
        says_read_only = (tool.annotations or {}).get("readOnlyHint") is True
        size = len(msgspec.json.encode(spec))
        return Offered(tool.name, spec, size, says_read_only, can_be_listed(spec.parameters))

    def _warn(self, problem: str) -> None:
        warning = f"MCP server {self._server}: {problem}"
        if len(self.warnings) < _MOST_WARNINGS and warning not in self.warnings:
            self.warnings.append(warning)


def _fits(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_fits(one, levels - 1) for one in inner)
