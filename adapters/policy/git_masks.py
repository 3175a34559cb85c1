"""Keeping masks out of the repository. All of it blocks.

To git, a hidden file looks empty and a hidden directory's files look deleted. So git gets to see the
files that are just as it has stored them, and no command gets git writes if it could record another.
"""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.repository import Checkout, find_checkout
from adapters.policy.checkout import blobs, has_hooks, holds_blob
from adapters.policy.ignored import Ignored
from adapters.policy.known.git_sweeps import Status
from adapters.policy.workspace_access import protected_name, without
from ports.sandbox import Workspace

_MOST_OPENED = 200  # files in hidden directories, each of which may become a mount
_MOST_WALKED = 2000


class Taking(Struct, frozen=True):
    """What one command could record."""

    statuses: tuple[Status, ...]
    patterns: tuple[str, ...] = ("*",)  # for fnmatch, on absolute paths

    def reaches(self, path: str) -> bool:
        return any(
            fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in self.patterns
        )


class Repository:
    def __init__(self, root: str) -> None:
        self._root = root
        self._checkout = find_checkout(root) or Checkout(root, f"{root}/.git", verified=True)
        self._ignored = Ignored(self._checkout)

    @cached_property
    def _blobs(self) -> dict[str, bytes] | None:
        return blobs(self._checkout.top) if os.path.exists(f"{self._checkout.git}/HEAD") else {}

    @property
    def has_hooks(self) -> bool:
        return has_hooks(self._checkout.git)

    def unmasking(self, workspace: Workspace, masks: list[str]) -> Workspace:
        """Shows, read-only, what has the content that any command can get from .git anyway."""
        if self._checkout.git in workspace.hidden:
            return workspace
        for mask in filter(self._tracked_in, masks):
            files = list(islice(_files(mask), _MOST_OPENED + 1))
            rest = without(files, lambda path: holds_blob(path, (self._blobs or {}).get(path)))
            if len(files) <= _MOST_OPENED and len(rest) < len(files) and not any(map(os.path.islink, rest)):
                hidden = (*without(workspace.hidden, mask.__eq__), *rest)
                workspace = replace(workspace, hidden=hidden, read_only=(*workspace.read_only, mask))
        return workspace

    def recordable(self, workspace: Workspace, takings: list[Taking]) -> tuple[str, Status] | None:
        for mask in self._in_tree(workspace.hidden):
            found: list[tuple[str, Status]] = [(path, "tracked") for path in self._tracked_in(mask)]
            if not found and not os.path.isdir(mask):  # git records no empty directory
                found = [(mask, self._status(mask))]
            for path, status in found:
                if any(status in taking.statuses and taking.reaches(path) for taking in takings):
                    return path, status
        return None

    def unremovable(self, workspace: Workspace, statuses: tuple[Status, ...]) -> str | None:
        """A protected path that is not tracked, and has one of those statuses."""
        placeholder = f"{self._root}/.agentd"
        if "ignored" in statuses and placeholder in workspace.read_only:
            return placeholder
        for top in self._in_tree((*workspace.hidden, *workspace.read_only)):
            if protected_name(top) != ".git":
                for path in islice(_files(top), _MOST_WALKED):
                    if (status := self._status(path)) != "tracked" and status in statuses:
                        return path
        return None

    def _in_tree(self, paths: tuple[str, ...]) -> list[str]:
        top, git = self._checkout.top, self._checkout.git
        return [p for p in paths if is_within(p, top) and not is_within(p, git) and os.path.lexists(p)]

    def _tracked_in(self, mask: str) -> list[str]:
        if self._blobs is None:  # any of it may be
            return list(islice(_files(mask), _MOST_WALKED))
        if not os.path.isdir(mask):
            return [mask] if mask in self._blobs else []
        return [path for path in self._blobs if path.startswith(f"{mask}/")]

    def _status(self, path: str) -> Status:
        if self._blobs and path in self._blobs:
            return "tracked"
        return "ignored" if self._ignored(path) else "untracked"


def _files(top: str) -> Iterator[str]:
    """All but directories. One that cannot be listed counts as a file."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            names = None if os.path.islink(path) else os.listdir(path)
        except OSError:
            names = None
        if names is None:
            yield path
        else:
            pending += (os.path.join(path, name) for name in names)
