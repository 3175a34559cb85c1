"""The `write_file` tool."""

from typing import Annotated

import anyio
from msgspec import Meta

from adapters.common.arguments import MAY_HOLD_NUL, FilePath
from adapters.common.paths import display
from adapters.common.tool import ACTS
from adapters.tools.atomic import write_atomically
from adapters.tools.changes import ChangingTool
from adapters.tools.paths import resolve_file
from adapters.tools.text import counted
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolOutput
from ports.values import Value


class WriteArguments(Value, frozen=True):
    path: FilePath
    content: Annotated[str, Meta(description="The whole text of the file"), MAY_HOLD_NUL]


class WriteFile(ChangingTool[WriteArguments]):
    def __init__(self) -> None:
        super().__init__(
            "write_file",
            "Create a file, or replace all of its content. Makes missing directories. "
            "To change part of a file, use edit_file.",
            WriteArguments,
            ACTS,
        )

    def describe(self, arguments: WriteArguments, workspace: Workspace) -> Action:
        return Action(self.spec.name, writes=(resolve_file(arguments.path, workspace.root),))

    def changed(self, arguments: WriteArguments, content: bytes | None, name: str) -> bytes:
        return arguments.content.encode()

    async def perform(self, arguments: WriteArguments, action: Action, context: ToolContext) -> ToolOutput:
        path, content = action.writes[0], arguments.content.encode()
        created = await anyio.to_thread.run_sync(write_atomically, path, content)
        verb = "Created" if created else "Replaced"
        return ToolOutput(
            f"{verb} {display(path, context.workspace.root)} ({counted(len(content), 'byte')})."
        )
