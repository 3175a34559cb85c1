"""The `todo` tool. The list lives in the journal, as the call's `keep`."""

from collections import Counter
from typing import Annotated, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta

from adapters.common.tool import CoreTool
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_ITEMS = 50
MAX_CHARACTERS = 300

Status: TypeAlias = Literal["pending", "in_progress", "completed"]


class Item(Value, frozen=True):
    content: Annotated[str, Meta(max_length=MAX_CHARACTERS)]
    status: Status


class TodoArguments(Value, frozen=True):
    todos: Annotated[list[Item], Meta(max_length=MAX_ITEMS, description="The whole list, in order")]


class Todo(CoreTool[TodoArguments]):
    def __init__(self) -> None:
        super().__init__(
            "todo",
            "Replace your todo list. Use it for work of many steps, and keep it current, "
            "with at most one item in_progress.",
            TodoArguments,
            Manifest(read_only=True),
        )

    def describe(self, arguments: TodoArguments, workspace: Workspace) -> Action:
        for index, item in enumerate(arguments.todos):
            if not item.content.strip():
                raise ToolError(f"'todos[{index}].content' is empty.")
        if (active := sum(item.status == "in_progress" for item in arguments.todos)) > 1:
            raise ToolError(f"{active} items are in_progress. Keep one, and set the others to pending.")
        return Action(self.spec.name, read_only=True)

    async def perform(self, arguments: TodoArguments, action: Action, context: ToolContext) -> ToolOutput:
        counts = Counter(item.status for item in arguments.todos)
        summary = ", ".join(f"{counts[status]} {status}" for status in get_args(Status) if counts[status])
        return ToolOutput(f"Todo list: {summary or 'empty'}.", keep=msgspec.to_builtins(arguments))
