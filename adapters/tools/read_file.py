"""The `read_file` tool."""

import io
import os
from typing import Annotated, TextIO

import anyio
from anyio.from_thread import check_cancelled
from msgspec import Meta

from adapters.common.arguments import FilePath
from adapters.common.paths import display
from adapters.common.tool import READS, CoreTool
from adapters.tools.images import image_type, load_image
from adapters.tools.opening import open_regular
from adapters.tools.paths import not_found, resolve
from adapters.tools.text import SNIFF_BYTES, counted, numbered, text_encoding
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_LINES = 2000
MAX_LINE_CHARACTERS = 2000
MAX_BYTES = 60_000
_CHUNK = 1 << 18
_COUNTED_FILE_BYTES = 32 << 20  # a larger file is not read to its end just to count its lines


class ReadArguments(Value, frozen=True):
    path: FilePath
    offset: Annotated[int, Meta(ge=1, description="First line to show, counting from 1")] = 1
    limit: Annotated[int, Meta(ge=1, description="Number of lines. Leave out to read the whole file")] = (
        MAX_LINES
    )


class ReadFile(CoreTool[ReadArguments]):
    def __init__(self) -> None:
        super().__init__(
            "read_file",
            f"Read a text file (up to {MAX_LINES} numbered lines a call), or a PNG, JPEG, GIF or WebP image.",
            ReadArguments,
            READS,
        )

    def describe(self, arguments: ReadArguments, workspace: Workspace) -> Action:
        return Action(self.spec.name, reads=(resolve(arguments.path, workspace.root),))

    async def perform(self, arguments: ReadArguments, action: Action, context: ToolContext) -> ToolOutput:
        return await anyio.to_thread.run_sync(_read, action.reads[0], arguments, context)


def _read(path: str, arguments: ReadArguments, context: ToolContext) -> ToolOutput:
    name = display(path, context.workspace.root)
    try:
        file = open_regular(path)
    except FileNotFoundError:
        raise not_found(path, context) from None
    with file:
        size = os.fstat(file.fileno()).st_size
        opening = os.pread(file.fileno(), SNIFF_BYTES, 0)
        if media_type := image_type(opening):
            return load_image(file, media_type, name)
        if (encoding := text_encoding(opening)) is None:
            raise ToolError(f"{name} is a binary file of {size} bytes. Inspect it with a command instead.")
        if opening.startswith(mark := "\ufeff".encode(encoding)):
            file.seek(len(mark))
        with io.TextIOWrapper(file, encoding, errors="replace", newline="\n") as text:
            return ToolOutput(_page(text, arguments.offset, min(arguments.limit, MAX_LINES), size))


def _page(text: TextIO, offset: int, limit: int, size: int) -> str:
    passed = 0
    while passed < offset - 1 and _next_line(text) is not None:
        passed += 1

    shown: list[str] = []
    room = MAX_BYTES
    while (line := _next_line(text)) is not None and len(shown) < limit:
        row = numbered(offset + len(shown), line)
        room -= len(row.encode()) + 1
        if room < 0:
            break
        shown.append(row)

    if not shown and passed:
        raise ToolError(f"'offset' {offset} is past the end: the file has {counted(passed, 'line')}.")
    if line is not None:
        last = passed + len(shown)
        whole = last + 1 + _count_lines(text) if size <= _COUNTED_FILE_BYTES else f"a file of {size} bytes"
        shown.append(f"[Lines {offset}-{last} of {whole}. Continue with offset={last + 1}.]")
    return "\n".join(shown) or "[The file is empty.]"


def _next_line(text: TextIO) -> str | None:
    """Without its ending, and cut if it is long. None at the end of the file."""
    start = piece = text.readline(_CHUNK)
    if not start:
        return None
    length = len(start)
    ending = start[-2:]
    check_cancelled()
    while not piece.endswith("\n") and (piece := text.readline(_CHUNK)):
        length += len(piece)
        ending = ending[-1] + piece[-2:]
        check_cancelled()
    length -= ending.endswith("\n") + ending.endswith("\r\n")
    if length <= MAX_LINE_CHARACTERS:
        return start[:length]
    cut = counted(length - MAX_LINE_CHARACTERS, "more character")
    return f"{start[:MAX_LINE_CHARACTERS]} [line cut: {cut}; bash can show them]"


def _count_lines(text: TextIO) -> int:
    count, unfinished = 0, False
    while chunk := text.read(_CHUNK):
        check_cancelled()
        count += chunk.count("\n")
        unfinished = not chunk.endswith("\n")
    return count + unfinished
