"""The `grep` tool.

The daemon chooses the files and a child process searches them. So a file that may not be read is never
opened, both engines see the same files in the same order, and no pattern can hang the daemon.
"""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import anyio
from msgspec import Meta

from adapters.common.paths import display
from adapters.common.process import Launch, run_process
from adapters.common.programs import find_program
from adapters.common.tool import READS, CoreTool
from adapters.tools.globs import Glob
from adapters.tools.matches import MatchParser, MatchReport
from adapters.tools.paths import resolve
from adapters.tools.text import SNIFF_BYTES, text_encoding
from adapters.tools.tree import SEARCH_SECONDS, Tree
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_ENGINE_BYTES = 512 << 20  # an engine holds a whole line, and a file may be one endless line
_BATCH_BYTES = 80_000  # of paths in one argv; Linux allows at least 128 KiB

# Each engine takes the pattern and then the files. One thread keeps ripgrep's output in their order.
_RIPGREP_OPTIONS = (
    *("--no-config", "--no-messages", "--no-mmap", "--threads=1", "--text", "--crlf", "--color=never"),
    *("--no-heading", "--with-filename", "--null", "--line-number", "--"),
)
_PYTHON_ENGINE = (
    sys.executable,
    "-P",
    "-I",
    "-S",
    "-Xutf8",
    str(Path(__file__).with_name("search_child.py")),
)


class GrepArguments(Value, frozen=True):
    pattern: Annotated[
        str, Meta(max_length=8000, description="Regular expression. Start with (?i) to ignore case")
    ]
    path: Annotated[str, Meta(description="File or directory to search. Default: the working directory")] = (
        "."
    )
    glob: Annotated[str, Meta(max_length=1000, description="Only matching files, such as *.{ts,tsx}")] = ""


class Grep(CoreTool[GrepArguments]):
    def __init__(self) -> None:
        super().__init__(
            "grep",
            "Search the content of files, line by line. Gives path:line:text. "
            "Skips binary files and what .gitignore ignores.",
            GrepArguments,
            READS,
        )

    def describe(self, arguments: GrepArguments, workspace: Workspace) -> Action:
        if not arguments.pattern:
            raise ToolError("'pattern' is empty. To find files by name, use list_files.")
        if "\n" in arguments.pattern:
            raise ToolError("'pattern' has a line break, but a match cannot span lines. Search for one line.")
        return Action(self.spec.name, reads=(resolve(arguments.path, workspace.root),))

    async def perform(self, arguments: GrepArguments, action: Action, context: ToolContext) -> ToolOutput:
        report = MatchReport(context.workspace.root)
        batches = _batches(action.reads[0], arguments.glob, context)
        with anyio.move_on_after(SEARCH_SECONDS) as deadline:
            ripgrep = await anyio.to_thread.run_sync(find_program, "rg")
            while not report.full and (files := await anyio.to_thread.run_sync(next, batches, list[str]())):
                # ripgrep refuses look-around and back-references, which Python then takes on.
                if ripgrep and await _search((ripgrep, *_RIPGREP_OPTIONS, arguments.pattern, *files), report):
                    ripgrep = None
                if not ripgrep and (
                    problem := await _search((*_PYTHON_ENGINE, arguments.pattern, *files), report)
                ):
                    raise ToolError(problem)
        lines = report.lines()
        if deadline.cancelled_caught:
            lines.append(
                f"[Stopped after {SEARCH_SECONDS:g} seconds. Narrow the path or simplify the pattern.]"
            )
        hint = " A match cannot span lines, so search for one line." if r"\n" in arguments.pattern else ""
        return ToolOutput("\n".join(lines) or f"No matches.{hint}", is_error=deadline.cancelled_caught)


async def _search(argv: tuple[str, ...], report: MatchReport) -> str | None:
    """Returns the engine's complaint, if it could not search at all."""
    parser = MatchParser(report)
    with anyio.CancelScope() as enough:

        def on_output(chunk: bytes) -> None:
            parser.feed(chunk)
            if report.full:
                enough.cancel()

        ended = await run_process(Launch(argv, env={}, max_heap_bytes=MAX_ENGINE_BYTES), math.inf, on_output)
        if ended.code > 2 and not report.full:
            raise ToolError(
                f"The search crashed (exit code {ended.code}), perhaps on a file with an enormous line. "
                "Narrow it with path or glob."
            )
        if ended.code:
            return parser.unparsed() or None
    return None


def _batches(start: str, pattern: str, context: ToolContext) -> Iterator[list[str]]:
    """The files to search. Advance it in a worker thread."""
    root = context.workspace.root
    tree, glob = Tree(start, context), Glob(pattern, start, root)
    if tree.top.kind == "other" or (tree.top.kind == "file" and not _is_text(start)):
        raise ToolError(f"{display(start, root)} is not a readable text file.")
    batch, size = [os.devnull], 0  # never empty, so that a bad pattern is reported even with no files
    for entry in tree.walk():
        if entry.kind == "file" and (entry is tree.top or glob.matches(entry.path)) and _is_text(entry.path):
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
            batch.append(entry.path)
            size += len(os.fsencode(entry.path)) + 9  # with its NUL and its pointer
    yield batch


def _is_text(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            return text_encoding(os.read(descriptor, SNIFF_BYTES)) is not None
        finally:
            os.close(descriptor)
    except OSError:
        return False
