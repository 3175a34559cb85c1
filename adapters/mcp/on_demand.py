"""Two tools in place of a large set. Specs arrive as results, so the requests' prefix never changes."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from adapters.common.tool import CoreTool
from adapters.mcp.tool import McpTool
from ports.mcp import CALL_TOOL, SEARCH_TOOL, inner_arguments
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject, Value

_MOST_SPECS, _MOST_TERMS = 5, 20
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")
_NAME_WEIGHT = 3


class Query(Value, frozen=True):
    query: str = ""


class SearchTools(CoreTool[Query]):
    def __init__(self, servers: Sequence[str], tools: Mapping[str, McpTool]) -> None:
        description = (
            f"Find tools of these MCP servers: {', '.join(servers)}. "
            f"Keywords or a tool's name give specs, for use with {CALL_TOOL}. No query lists the names."
        )
        manifest = Manifest(read_only=True, described=True, stands_for_others=True)
        super().__init__(SEARCH_TOOL, description, Query, manifest)
        self._tools = tools

    def describe(self, arguments: Query, workspace: Workspace) -> Action:
        return Action(SEARCH_TOOL, read_only=True)

    async def perform(self, arguments: Query, action: Action, context: ToolContext) -> ToolOutput:
        query = arguments.query.strip()
        found = [query] if query in self._tools else self._ranked(query)
        if not found:
            return ToolOutput(
                _names("No tool matches. All" if query else "All", list(self._tools), context.room)
            )
        specs, room = list[str](), context.room * 3 // 4
        for name in found[:_MOST_SPECS]:
            spec = msgspec.json.encode(self._tools[name].spec)
            if specs and len(spec) > room:
                break
            specs.append(spec.decode())
            room -= len(spec)
        if others := found[len(specs) :]:
            specs.append(_names("Other matching", others, min(context.room // 4, 1000)))
        return ToolOutput("\n".join(specs))

    def _ranked(self, query: str) -> list[str]:
        """A word counts for more in a name, and the fewer tools have it."""
        texts = {name: (name.lower(), tool.spec.description.lower()) for name, tool in self._tools.items()}
        scores = dict[str, float]()
        for word in list(dict.fromkeys(_WORD.findall(query)))[:_MOST_TERMS]:
            term = word.lower().removesuffix("s") if len(word) > 3 else word.lower()
            hits = {
                name: _NAME_WEIGHT * (term in own) + (term in about) for name, (own, about) in texts.items()
            }
            hits = {name: weight for name, weight in hits.items() if weight}
            for name, weight in hits.items():
                scores[name] = scores.get(name, 0) + weight * math.log(1 + len(texts) / len(hits))
        return sorted(scores, key=lambda name: (-scores[name], len(name), name))


class CallTool:
    spec = ToolSpec(
        CALL_TOOL,
        f"Call a tool that {SEARCH_TOOL} found.",
        {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "arguments": {"type": "object", "additionalProperties": True},
            },
            "required": ["name", "arguments"],
        },
    )
    manifest = Manifest(stands_for_others=True)

    def __init__(self, tools: Mapping[str, McpTool]) -> None:
        self._tools = tools

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        tool, inner = self._meant(arguments)
        return replace(await tool.plan(inner, workspace), arguments=inner)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        tool, inner = self._meant(arguments)
        return await tool.run(inner, action, context)

    def _meant(self, arguments: JsonObject) -> tuple[McpTool, JsonObject]:
        name, inner = str(arguments.get("name"))[:300], inner_arguments(arguments)
        if name not in self._tools:
            near = [known for known in self._tools if known.endswith(f"__{name}")]
            near = near or difflib.get_close_matches(name, self._tools, n=1)
            hint = f"did you mean {near[0]!r}?" if near else f"use {SEARCH_TOOL}"
            raise ToolError(f"There is no MCP tool named {name!r}; {hint}")
        if inner is None or arguments.keys() - {"name", "arguments"}:
            raise ToolError("Invalid arguments: put all the tool's arguments in the object 'arguments'")
        return self._tools[name], inner


def _names(which: str, names: Sequence[str], room: int) -> str:
    fitting, room = [], room - 100
    for name in names:
        if (room := room - len(name) - 2) < 0:
            break
        fitting.append(name)
    rest = f" (and {len(names) - len(fitting)} more: search for them)" if len(fitting) < len(names) else ""
    return f"{which} tools: {', '.join(fitting) or 'none shown'}{rest}"
