"""The `list_files` tool."""

import heapq
from collections import deque
from collections.abc import Iterator
from typing import Annotated

import anyio
from msgspec import Meta

from adapters.common.paths import display
from adapters.common.tool import READS, CoreTool
from adapters.tools.globs import Glob
from adapters.tools.paths import resolve
from adapters.tools.text import counted
from adapters.tools.tree import SEARCH_SECONDS, Entry, Tree
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_ENTRIES = 400
MAX_CHARACTERS = 20_000


class ListArguments(Value, frozen=True):
    path: Annotated[str, Meta(description="Directory to list. Default: the working directory")] = "."
    glob: Annotated[str, Meta(max_length=1000, description="Only matching paths, such as src/**/*.py")] = ""


class ListFiles(CoreTool[ListArguments]):
    def __init__(self) -> None:
        super().__init__(
            "list_files",
            "List a directory tree, or find files by name with glob. Leaves out what .gitignore ignores.",
            ListArguments,
            READS,
        )

    def describe(self, arguments: ListArguments, workspace: Workspace) -> Action:
        return Action(self.spec.name, reads=(resolve(arguments.path, workspace.root),))

    async def perform(self, arguments: ListArguments, action: Action, context: ToolContext) -> ToolOutput:
        with anyio.move_on_after(SEARCH_SECONDS):
            return ToolOutput(await anyio.to_thread.run_sync(_list, action.reads[0], arguments.glob, context))
        raise ToolError(f"The listing was stopped after {SEARCH_SECONDS:g} seconds. Give a narrower path.")


class _Listing:
    def __init__(self, root: str) -> None:
        self._root = root
        self._rows: dict[str, str] = {}
        self._characters = 0
        self.left_out = 0

    def add_all(self, entries: list[Entry]) -> bool:
        """Adds all of them or, if they do not fit, none."""
        if len(self._rows) + len(entries) > MAX_ENTRIES:
            return False
        rows = {
            entry.path: display(entry.path, self._root) + "/" * (entry.kind == "directory")
            for entry in entries
        }
        characters = self._characters + sum(len(row) + 1 for row in rows.values())
        if characters > MAX_CHARACTERS:
            return False
        self._rows.update(rows)
        self._characters = characters
        return True

    def add_what_fits(self, entries: list[Entry]) -> list[Entry]:
        added = [entry for entry in entries[:MAX_ENTRIES] if self.add_all([entry])]
        self.left_out += len(entries) - len(added)
        return added

    def fold(self, directory: Entry, size: int) -> None:
        self._rows[directory.path] += f" [{counted(size, 'entry', 'entries')} not shown]"
        self.left_out += size

    def lines(self) -> list[str]:
        return [self._rows[path] for path in sorted(self._rows, key=lambda path: path.split("/"))]


def _list(start: str, glob: str, context: ToolContext) -> str:
    root = context.workspace.root
    tree, listing = Tree(start, context), _Listing(root)
    if glob or tree.top.kind != "directory":
        _add_matches(tree, Glob(glob, start, root), listing)
    else:
        _add_levels(tree, listing)
    lines = listing.lines()
    if listing.left_out:
        lines.append(f"[At least {listing.left_out} more not shown. Narrow the listing with path or glob.]")
    return "\n".join(lines) or "No files found. Ignored files are left out."


def _add_levels(tree: Tree, listing: _Listing) -> None:
    """Level by level, so that one huge directory cannot crowd out the shape of the rest."""
    top_level = sorted(tree.children(tree.top), key=lambda entry: entry.kind != "directory")
    pending = deque(listing.add_what_fits(top_level))
    while pending:
        if (entry := pending.popleft()).kind == "directory":
            children = tree.children(entry)
            if listing.add_all(children):
                pending += children
            else:
                listing.fold(entry, len(children))


def _add_matches(tree: Tree, glob: Glob, listing: _Listing) -> None:
    total = 0

    def matches() -> Iterator[Entry]:
        nonlocal total
        for entry in tree.walk():
            if glob.matches(entry.path, entry.kind == "directory"):
                total += 1
                yield entry

    shallowest = heapq.nsmallest(MAX_ENTRIES, matches(), key=lambda entry: entry.path.count("/"))
    listing.add_what_fits(shallowest)
    listing.left_out += total - len(shallowest)
