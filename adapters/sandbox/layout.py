"""What a command may do with each part of the file system, whichever kind enforces it."""

import os
from collections.abc import Iterable
from enum import Enum, auto

from adapters.sandbox.toolchains import toolchains
from ports.sandbox import Workspace

RESOLVER_CONFIG = "/etc/resolv.conf"
_SHARED_WITH_OTHERS = ("/tmp", "/run", "/dev")


class Access(Enum):
    READ = auto()
    WRITE = auto()
    HIDDEN = auto()
    PRIVATE = auto()  # the host's is out of sight, and the command may get one of its own


SHOWN = (Access.READ, Access.WRITE)


class Layout(dict[str, Access]):
    """The deepest entry above a path decides."""

    def __init__(self) -> None:
        super().__init__({"/": Access.READ})
        self.links: dict[str, str] = {}  # the symlinks through which toolchains are named

    def at(self, path: str) -> Access:
        while path not in self:
            path = path.rpartition("/")[0] or "/"
        return self[path]

    def above(self, path: str) -> Access:
        return self.at(path.rpartition("/")[0] or "/")


class _RealPaths(dict[str, str]):
    """For one command's absolute paths. Most share their directories, and each is looked at once."""

    def of(self, path: str) -> str:
        names = []
        while path and path not in self:
            path, _, name = path.rpartition("/")
            names.append(name)
        real = self.get(path, "")
        for name in reversed(names):
            path, real = f"{path}/{name}", f"{real}/{name}"
            if name in ("", ".", "..") or os.path.islink(real):
                real = os.path.realpath(real).rstrip("/")
            self[path] = real
        return real or "/"


def layout_for(workspace: Workspace, search_path: str, needed: Iterable[str] = ()) -> Layout:
    """Blocks. `needed` are real paths to keep in sight, as toolchains are."""
    profile, layout, resolved = workspace.profile, Layout(), _RealPaths().of
    for path in (workspace.root, *profile.readable, *profile.writable):
        if resolved(path) != path:  # a command may have made it so, to be granted the target
            raise OSError(f"{path} leads through a symlink, so it cannot be granted; name the real path")
    layout.update({resolved(p): Access.PRIVATE for p in _SHARED_WITH_OTHERS if os.path.isdir(p)})
    # The strictest comes last, so that it wins at equal depth.
    layout.update(dict.fromkeys((workspace.root, *profile.writable), Access.WRITE))
    layout.update(dict.fromkeys(() if workspace.writable else (workspace.root,), Access.READ))
    layout.update(dict.fromkeys(profile.readable, Access.READ))
    for path in workspace.read_only:
        # Where a link leads is frozen too, but never opened by it.
        if (real := resolved(path)) == path or layout.at(real) is Access.WRITE:
            layout[real] = Access.READ
    layout.update(dict.fromkeys(map(resolved, workspace.hidden), Access.HIDDEN))

    programs, layout.links = toolchains(search_path, (workspace.root, *profile.writable), layout)
    if profile.network is True:
        programs.append(os.path.realpath(RESOLVER_CONFIG))  # systemd-resolved keeps it under /run
    for path in sorted({*programs, *needed}):
        if path not in layout and layout.at(path) not in SHOWN and os.path.exists(path):
            layout[path] = Access.READ
    return layout
