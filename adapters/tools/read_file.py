"""The `read_file` tool."""

import io
import os
from typing import Annotated, BinaryIO, TextIO

import anyio
from anyio.from_thread import check_cancelled
from msgspec import Meta

from adapters.common.arguments import FilePath
from adapters.common.paths import display
from adapters.common.tool import READS, CoreTool
from adapters.tools.cached import note_device, read_small
from adapters.tools.images import show
from adapters.tools.opening import open_regular
from adapters.tools.paths import not_found, resolve, resolve_at_once
from adapters.tools.text import SNIFF_BYTES, counted, numbered, text_encoding
from ports.media import MAX_MEDIA_BYTES, Media
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_LINES = 2000
MAX_LINE_CHARACTERS = 2000
MAX_BYTES = 60_000
_REMARK_BYTES = 100  # kept free for what is said of a page, or of a line that is cut
_AT_ONCE_BYTES = 32 << 10  # read on the event loop, if the kernel has them in memory
_CHUNK = 1 << 18
_COUNTED_FILE_BYTES = 32 << 20  # a larger file is not read to its end just to count its lines


class ReadArguments(Value, frozen=True):
    path: FilePath
    offset: Annotated[int, Meta(ge=1, description="First line (of a PDF: page), counting from 1")] = 1
    limit: Annotated[int, Meta(ge=1, description="Number of lines or pages. Leave out for all")] = MAX_LINES


class ReadFile(CoreTool[ReadArguments]):
    def __init__(self, media: Media | None = None) -> None:
        super().__init__(
            "read_file",
            f"Read a text file (up to {MAX_LINES} numbered lines a call), an image or a PDF.",
            ReadArguments,
            READS,
        )
        self._media = media

    def describe(self, arguments: ReadArguments, workspace: Workspace) -> Action:
        return Action(self.spec.name, read_only=True, reads=(resolve(arguments.path, workspace.root),))

    def describe_at_once(self, arguments: ReadArguments, workspace: Workspace) -> Action | None:
        path = resolve_at_once(arguments.path, workspace.root)
        return Action(self.spec.name, read_only=True, reads=(path,)) if path else None

    async def perform(self, arguments: ReadArguments, action: Action, context: ToolContext) -> ToolOutput:
        path, room = action.reads[0], min(context.room, MAX_BYTES)
        name = display(path, context.workspace.root)
        if (content := read_small(path, _AT_ONCE_BYTES)) is not None:
            read = _read(
                io.BytesIO(content), len(content), io.TextIOWrapper, name, arguments, room, self._media
            )
        else:
            read = await anyio.to_thread.run_sync(
                _open_and_read, path, name, arguments, room, self._media, context
            )
        if isinstance(read, str):
            return ToolOutput(read, bounded=True)
        assert self._media
        return await show(self._media, read, name, arguments.offset, arguments.limit, room, context)


class _CancellableText(io.TextIOWrapper):
    """For a worker thread, which may be reading gigabytes."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        check_cancelled()
        return super().readline(size)

    def read(self, size: int | None = -1, /) -> str:
        check_cancelled()
        return super().read(size)


def _open_and_read(
    path: str, name: str, arguments: ReadArguments, room: int, media: Media | None, context: ToolContext
) -> str | bytes:
    try:
        file = open_regular(path)
    except FileNotFoundError:
        raise not_found(path, context) from None
    with file:
        note_device(file.fileno())
        return _read(file, os.fstat(file.fileno()).st_size, _CancellableText, name, arguments, room, media)


def _read(
    file: BinaryIO,
    size: int,
    as_text: type[io.TextIOWrapper],
    name: str,
    arguments: ReadArguments,
    room: int,
    media: Media | None,
) -> str | bytes:
    """A page of text, or else the content of a file for `media`."""
    opening = file.read(SNIFF_BYTES)
    file.seek(0)
    if media and media.kind_of(opening):
        return file.read(MAX_MEDIA_BYTES + 1)
    if (encoding := text_encoding(opening)) is None:
        raise ToolError(f"{name} is a binary file of {size} bytes. Inspect it with a command instead.")
    if opening.startswith(mark := "\ufeff".encode(encoding)):
        file.seek(len(mark))
    with as_text(file, encoding, errors="replace", newline="\n") as text:
        return _page(text, arguments.offset, min(arguments.limit, MAX_LINES), room, size)


def _page(text: TextIO, offset: int, limit: int, room: int, size: int) -> str:
    passed = 0
    while passed < offset - 1 and _next_line(text) is not None:
        passed += 1

    shown: list[str] = []
    room -= _REMARK_BYTES
    line_bytes = max(1, room - _REMARK_BYTES)  # so that any one line fits
    while (line := _next_line(text, line_bytes)) is not None and len(shown) < limit:
        row = numbered(offset + len(shown), line)
        room -= len(row.encode()) + 1
        if room < 0 and shown:
            break
        shown.append(row)

    if not shown and passed:
        raise ToolError(f"'offset' {offset} is past the end: the file has {counted(passed, 'line')}.")
    if line is not None:
        last = passed + len(shown)
        whole = last + 1 + _count_lines(text) if size <= _COUNTED_FILE_BYTES else f"a file of {size} bytes"
        shown.append(f"[Lines {offset}-{last} of {whole}. Continue with offset={last + 1}.]")
    return "\n".join(shown) or "[The file is empty.]"


def _next_line(text: TextIO, most_bytes: int = MAX_BYTES) -> str | None:
    """Without its ending, and cut if it is long. None at the end of the file."""
    start = piece = text.readline(_CHUNK)
    if not start:
        return None
    length = len(start)
    ending = start[-2:]
    while not piece.endswith("\n") and (piece := text.readline(_CHUNK)):
        length += len(piece)
        ending = ending[-1] + piece[-2:]
    length -= ending.endswith("\n") + ending.endswith("\r\n")
    kept = start[: min(length, MAX_LINE_CHARACTERS)]
    if len(kept) * 4 > most_bytes:
        kept = kept.encode()[:most_bytes].decode(errors="ignore")
    if len(kept) == length:
        return kept
    cut = counted(length - len(kept), "more character")
    return f"{kept} [line cut: {cut}; bash can show them]"


def _count_lines(text: TextIO) -> int:
    count, unfinished = 0, False
    while chunk := text.read(_CHUNK):
        count += chunk.count("\n")
        unfinished = not chunk.endswith("\n")
    return count + unfinished
