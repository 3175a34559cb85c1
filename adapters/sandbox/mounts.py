"""The file system as a command sees it under bubblewrap."""

import os
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import PurePath

from adapters.common.paths import is_within
from adapters.sandbox.placeholders import hold_directory
from adapters.sandbox.toolchains import toolchains
from ports.sandbox import Workspace

RESOLVER_CONFIG = "/etc/resolv.conf"


class _Mount(Enum):
    READ_ONLY = auto()
    WRITABLE = auto()
    PRIVATE = auto()  # empty, writable, and gone when the command ends
    MASKED = auto()  # empty and read-only
    PROC = auto()
    DEV = auto()


_SHOWS_HOST = (_Mount.READ_ONLY, _Mount.WRITABLE)


class _View(dict[str, _Mount]):
    """Mount points. The deepest one above a path decides what is seen there."""

    def at(self, path: str) -> _Mount:
        return self[max((point for point in self if is_within(path, point)), key=len)]


def mount_options(
    workspace: Workspace, search_path: str, network: bool, held: ExitStack
) -> tuple[list[str], list[int]]:
    """bwrap's options and the descriptors that they name. `held` must stay open while the command runs."""
    view = _View({"/": _Mount.READ_ONLY, "/proc": _Mount.PROC, "/dev": _Mount.DEV})
    view.update({os.path.realpath(path): _Mount.PRIVATE for path in ("/tmp", "/run") if os.path.isdir(path)})
    view[workspace.root] = _Mount.WRITABLE if workspace.writable else _Mount.READ_ONLY
    hidden = {os.path.realpath(path) for path in workspace.hidden}

    needed, links = toolchains(search_path, workspace.root)
    if network:
        needed.append(os.path.realpath(RESOLVER_CONFIG))  # systemd-resolved keeps it under /run
    for path in sorted(needed):
        covered = view.at(path) is _Mount.PRIVATE and path not in view
        if covered and os.path.exists(path) and not any(is_within(path, secret) for secret in hidden):
            view[path] = _Mount.READ_ONLY

    # Sorted, so that a directory is settled before what lies in it.
    for path in sorted(hidden.union(map(os.path.realpath, workspace.read_only))):
        if view.at(path) is _Mount.WRITABLE:
            _freeze(view, path, workspace.root, held)
        if path in hidden and view.at(path) in _SHOWS_HOST and os.path.exists(path):
            view[path] = _Mount.MASKED

    options, fds = _as_options(view, held)
    for link, target in sorted(links.items()):
        taken = any(is_within(point, link) for point in view)
        nested = any(is_within(link, other) for other in links if other != link)
        if view.at(link) is _Mount.PRIVATE and not taken and not nested:
            options += ["--symlink", target, link]
    return options, fds


def _freeze(view: _View, path: str, root: str, held: ExitStack) -> None:
    """Make `path` impossible to write, create or replace.

    Each directory on the way becomes a mount point too, or renaming it would carry the protection off.
    """
    step = root
    for name in PurePath(path).relative_to(root).parts:
        parent, step = step, os.path.join(step, name)
        try:
            hold_directory(step, held)
        except PermissionError:
            # A command is refused too, unless it owns the directory and can change its mode.
            if os.stat(parent).st_uid == os.geteuid():
                view[parent] = _Mount.READ_ONLY
            return
        if not os.path.exists(step):
            return
        if not os.path.isdir(step):
            break
        view[step] = _Mount.WRITABLE
    view[step] = _Mount.READ_ONLY


def _as_options(view: _View, held: ExitStack) -> tuple[list[str], list[int]]:
    options: list[str] = []
    seals: list[str] = []  # last, since a workspace inside a masked directory needs its mount point made
    fds: list[int] = []
    for path, mount in sorted(view.items()):
        match mount:
            case _Mount.READ_ONLY:
                options += ["--ro-bind", path, path]
            case _Mount.WRITABLE:
                options += ["--bind", path, path]
            case _Mount.PRIVATE:
                options += ["--tmpfs", path]
            case _Mount.PROC:
                options += ["--proc", path]
            case _Mount.DEV:
                options += ["--dev", path]
            case _Mount.MASKED if os.path.isdir(path):
                options += ["--tmpfs", path]
                seals += ["--remount-ro", path]
            case _Mount.MASKED:
                # An empty file and not /dev/null itself, since git refuses a device in its tree.
                fds.append(os.open(os.devnull, os.O_RDONLY))
                held.callback(os.close, fds[-1])
                options += ["--ro-bind-data", str(fds[-1]), path]
    return options + seals, fds
