"""Walking the part of a tree that the model may see. Call it in a worker thread."""

import os
from collections.abc import Iterator
from typing import Literal

from anyio.from_thread import check_cancelled
from msgspec import Struct

from adapters.common.paths import display
from adapters.tools.ignores import Ignores
from adapters.tools.opening import open_directory, reopen
from adapters.tools.paths import not_found
from ports.tools import ToolContext, ToolError

SEARCH_SECONDS = 30.0


class Entry(Struct, frozen=True):
    path: str
    kind: Literal["directory", "file", "other"]  # a symlink is "other", and is never followed
    inherited: Ignores


class Tree:
    def __init__(self, start: str, context: ToolContext) -> None:
        self._may_read = context.may_read
        root = context.workspace.root
        if not os.path.lexists(start):
            raise not_found(start, context)
        if os.path.realpath(start, strict=True) != start:
            raise ToolError(f"{display(start, root)} became a symbolic link after the call was checked.")
        if os.path.isdir(start):
            os.scandir(start).close()  # unlike one further down, an unreadable start is an error
            self.top = Entry(start, "directory", Ignores.above(start, root))
        elif self._may_read(start):
            self.top = Entry(start, "file" if os.path.isfile(start) else "other", Ignores())
        else:
            raise ToolError(f"The policy does not allow reading {display(start, root)}.")

    def children(self, parent: Entry) -> list[Entry]:
        """Sorted by name. Empty if the directory cannot be read."""
        ignores = parent.inherited.entering(parent.path)
        children = []
        try:
            with (
                open_directory(parent.path) as handle,
                reopen(handle) as readable,
                os.scandir(readable) as found,
            ):
                for item in found:
                    check_cancelled()
                    child = Entry(os.path.join(parent.path, item.name), _kind(item), ignores)
                    left_out = item.name == ".git" or ignores.covers(child.path, child.kind == "directory")
                    if not left_out and self._may_read(child.path):
                        children.append(child)
        except OSError:
            return []
        return sorted(children, key=lambda child: child.path)

    def walk(self) -> Iterator[Entry]:
        """Depth first, in name order. A start that is not a directory yields only itself."""
        pending = [self.top]
        while pending:
            entry = pending.pop()
            if entry.kind == "directory":
                pending += reversed(self.children(entry))
                if entry is self.top:
                    continue
            check_cancelled()
            yield entry


def _kind(item: os.DirEntry[str]) -> Literal["directory", "file", "other"]:
    if item.is_dir(follow_symlinks=False):
        return "directory"
    return "file" if item.is_file(follow_symlinks=False) else "other"
