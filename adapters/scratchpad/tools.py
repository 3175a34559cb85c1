"""The scratchpad's five tools."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated

import msgspec
from msgspec import Meta

from adapters.common.arguments import MAY_HOLD_NUL
from adapters.scratchpad.base import ScratchpadTool
from adapters.scratchpad.get_tool import GetScratchpad
from ports.media import Media
from ports.scratchpad import Query, Scratchpad
from ports.tools import Tool, ToolContext, ToolOutput
from ports.values import JsonObject, Value

_OMITTED_BYTES = 30  # for the member that says how many items did not fit


def scratchpad_tools(media: Media) -> list[Tool]:
    return [
        Create(
            "create_scratchpad",
            'Store text as a scratchpad entry. In it, <SCRATCHPAD_DATA id="k3f9" /> stands for that entry, '
            'with optional skip_lines, num_lines and json_escape="true".',
            CreateArguments,
        ),
        GetScratchpad(media),
        List("list_scratchpads", "List scratchpad entries.", NoArguments),
        Search("search_scratchpad", "Find lines in a scratchpad entry.", SearchArguments),
        Delete("delete_scratchpad", "Delete a scratchpad entry.", IdArguments),
    ]


class NoArguments(Value, frozen=True):
    pass


class IdArguments(Value, frozen=True):
    id: str


class CreateArguments(Value, frozen=True):
    text: Annotated[str, MAY_HOLD_NUL]


class SearchArguments(Value, frozen=True):
    id: str
    query: Annotated[str, Meta(max_length=8000)]
    case_sensitive: Annotated[bool, Meta(description="Default true")] = True
    regex: bool = False
    max_results: Annotated[int, Meta(ge=0)] = 50


class Create(ScratchpadTool[CreateArguments]):
    async def use(self, pad: Scratchpad, arguments: CreateArguments, context: ToolContext) -> ToolOutput:
        entry = await pad.create(self.spec.name, arguments.text.encode())
        return _json({"id": entry.id, "size": entry.size})


class List(ScratchpadTool[NoArguments]):
    async def use(self, pad: Scratchpad, arguments: NoArguments, context: ToolContext) -> ToolOutput:
        result = msgspec.to_builtins(await pad.listing())
        for entry in result["entries"]:
            if not entry["is_binary"]:
                del entry["is_binary"]
        newest = _fitting(result, "entries", result["entries"][::-1], context.room)
        return _json(_with(result, "entries", newest[::-1]))


class Search(ScratchpadTool[SearchArguments]):
    async def use(self, pad: Scratchpad, arguments: SearchArguments, context: ToolContext) -> ToolOutput:
        query = Query(arguments.query, arguments.case_sensitive, arguments.regex, arguments.max_results)
        result = msgspec.to_builtins(await pad.search(arguments.id, query))
        return _json(_with(result, "matches", _fitting(result, "matches", result["matches"], context.room)))


class Delete(ScratchpadTool[IdArguments]):
    async def use(self, pad: Scratchpad, arguments: IdArguments, context: ToolContext) -> ToolOutput:
        await pad.delete(arguments.id)
        return _json({"status": "deleted"})


def _fitting(result: JsonObject, key: str, items: Sequence[JsonObject], room: int) -> Sequence[JsonObject]:
    """The first items that fit. A longer result would become an entry, and evict one that it names."""
    room -= len(msgspec.json.encode(result | {key: []})) + _OMITTED_BYTES
    sizes = accumulate(len(msgspec.json.encode(item)) + 1 for item in items)
    return items[: sum(size <= room for size in sizes)]


def _with(result: JsonObject, key: str, items: Sequence[JsonObject]) -> JsonObject:
    omitted = len(result[key]) - len(items)
    return result | {key: items} | ({"omitted": omitted} if omitted else {})


def _json(result: JsonObject) -> ToolOutput:
    return ToolOutput(msgspec.json.encode(result).decode())
