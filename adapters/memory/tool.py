"""The `memory` tool."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal

from anyio import to_thread
from msgspec import Meta

from adapters.common.tool import CoreTool
from adapters.memory.document import NAME, as_note, facts, with_fact
from adapters.memory.excerpt import defused
from adapters.memory.reading import fact_named, matching, page
from ports.errors import StorageError
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_FACTS = 200
MAX_CHARACTERS = 2000
_PAGE_BYTES = 16_000


class MemoryArguments(Value, frozen=True):
    action: Literal["read", "write", "delete"]
    name: str = ""
    content: Annotated[str, Meta(max_length=MAX_CHARACTERS)] = ""
    query: Annotated[str, Meta(max_length=200)] = ""
    offset: Annotated[int, Meta(ge=0)] = 0


class MemoryTool(CoreTool[MemoryArguments]):
    def __init__(
        self,
        read: Callable[[], Awaitable[str]],
        change: Callable[[Callable[[str], str]], Awaitable[str | None]],  # gives a warning, if any
    ) -> None:
        super().__init__(
            "memory",
            "Facts kept for later sessions; no secrets. write(name, content), delete(name), "
            "read: all, a name, or what matches query.",
            MemoryArguments,
            Manifest(),
        )
        self._read, self._change = read, change

    def describe(self, arguments: MemoryArguments, workspace: Workspace) -> Action:
        if arguments.action == "read":
            return Action(self.spec.name, read_only=True)
        if not re.fullmatch(NAME, arguments.name.strip()):
            raise ToolError("'name' must be 1 to 64 letters, digits, spaces, _ . or -, like test-command.")
        if arguments.action == "write" and not as_note(arguments.content):
            raise ToolError("'content' is empty. To forget a fact, delete it.")
        return Action(self.spec.name, approval="allow")

    async def perform(self, arguments: MemoryArguments, action: Action, context: ToolContext) -> ToolOutput:
        name = arguments.name.strip()
        try:
            if arguments.action == "read":
                room = min(context.room, _PAGE_BYTES)
                text = await to_thread.run_sync(_shown, await self._read(), arguments, room)
                return ToolOutput(text, bounded=True)
            if arguments.action == "write":
                done, warning = "Saved", await self._change(partial(_written, name, arguments.content))
            else:
                done, warning = "Deleted", await self._change(partial(_deleted, name))
        except StorageError as error:
            raise ToolError(str(error)) from None
        return ToolOutput(defused(f"{done} {name!r}. {warning or ''}".strip()))


def _shown(text: str, arguments: MemoryArguments, room: int) -> str:
    if name := arguments.name.strip():
        found = fact_named(text, name) or "The fact is empty."
    elif arguments.query.strip():
        found = matching(text, arguments.query) or "Nothing matches."
    else:
        found = text.strip() or "Memory is empty."
    return page(defused(found), arguments.offset, room)


def _written(name: str, content: str, text: str) -> str:
    names = {fact.name for fact in facts(text)}
    if name not in names and len(names) >= MAX_FACTS:
        raise ToolError(f"Memory holds {len(names)} facts, which is the most. Delete one first.")
    return with_fact(text, name, content)


def _deleted(name: str, text: str) -> str:
    fact_named(text, name)
    return with_fact(text, name, None)
