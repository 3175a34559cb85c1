"""The `edit_file` tool."""

import os
from typing import Annotated

import anyio
from msgspec import Meta

from adapters.common.arguments import MAY_HOLD_NUL, FilePath
from adapters.common.paths import display
from adapters.common.tool import ACTS
from adapters.tools.atomic import write_atomically
from adapters.tools.changes import MAX_FILE_BYTES, ChangingTool
from adapters.tools.document import Document, with_lf
from adapters.tools.mismatch import excerpt, explain_absence, explain_ambiguity
from adapters.tools.opening import open_regular
from adapters.tools.paths import not_found, resolve_file
from adapters.tools.text import counted, text_encoding
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value


class EditArguments(Value, frozen=True):
    path: FilePath
    old_string: Annotated[str, Meta(description="Exact text to replace, without line numbers"), MAY_HOLD_NUL]
    new_string: Annotated[str, Meta(description="Text to put in its place"), MAY_HOLD_NUL]
    replace_all: Annotated[bool, Meta(description="Replace every occurrence")] = False


class EditFile(ChangingTool[EditArguments]):
    def __init__(self) -> None:
        super().__init__(
            "edit_file",
            "Replace text in an existing file. old_string must match exactly, indentation included, "
            "and only once unless replace_all is true.",
            EditArguments,
            ACTS,
        )

    def describe(self, arguments: EditArguments, workspace: Workspace) -> Action:
        if not arguments.old_string:
            raise ToolError(
                "'old_string' is empty. Quote the text to replace, or create a file with write_file."
            )
        if with_lf(arguments.old_string) == with_lf(arguments.new_string):
            raise ToolError(
                "'old_string' and 'new_string' are the same, line endings aside: nothing to change."
            )
        # An edit is also a read: its result and its errors quote the file.
        path = resolve_file(arguments.path, workspace.root)
        return Action(self.spec.name, reads=(path,), writes=(path,))

    def changed(self, arguments: EditArguments, content: bytes | None, name: str) -> bytes:
        if content is None:
            raise ToolError(f"{name} does not exist.")
        document = _decode(content, name)
        return document.replaced(*_replacement(document, arguments, name))

    async def perform(self, arguments: EditArguments, action: Action, context: ToolContext) -> ToolOutput:
        return ToolOutput(await anyio.to_thread.run_sync(_edit, action.writes[0], arguments, context))


def _edit(path: str, arguments: EditArguments, context: ToolContext) -> str:
    name = display(path, context.workspace.root)
    try:
        with open_regular(path) as file:
            version = os.fstat(file.fileno())
            document = _decode(file.read(MAX_FILE_BYTES + 1), name)
    except FileNotFoundError:
        raise not_found(path, context) from None

    old, new = _replacement(document, arguments, name)
    write_atomically(path, document.replaced(old, new), based_on=version)
    line = document.text.count("\n", 0, document.text.find(old))
    result = excerpt(document.text.replace(old, new), line - 2, line + new.removesuffix("\n").count("\n") + 3)
    return f"Edited {name} ({counted(document.text.count(old), 'replacement')}).\n{result}".removesuffix("\n")


def _replacement(document: Document, arguments: EditArguments, name: str) -> tuple[str, str]:
    """The old and the new text, if the one can be replaced with the other."""
    old, new = with_lf(arguments.old_string), with_lf(arguments.new_string)
    first = document.text.find(old)
    if first < 0:
        raise ToolError(f"'old_string' was not found in {name}. {explain_absence(document.text, old, new)}")
    if not arguments.replace_all and document.text.find(old, first + 1) >= 0:
        raise ToolError(explain_ambiguity(document.text, old, name))
    count = document.text.count(old)
    if len(document.text) + count * (len(new) - len(old)) > 2 * MAX_FILE_BYTES:
        raise ToolError(f"The edit would make {name} larger than {2 * MAX_FILE_BYTES} bytes.")
    return old, new


def _decode(content: bytes, name: str) -> Document:
    if len(content) > MAX_FILE_BYTES:
        raise ToolError(f"{name} is larger than {MAX_FILE_BYTES} bytes. Change it with a command instead.")
    try:
        if encoding := text_encoding(content):
            return Document(content, encoding)
    except UnicodeDecodeError:
        pass
    raise ToolError(f"{name} is a binary file, which edit_file cannot change.")
