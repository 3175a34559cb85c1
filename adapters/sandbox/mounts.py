"""The file system as a command sees it under bubblewrap."""

import os
import stat
from contextlib import ExitStack
from pathlib import PurePath

from adapters.common.paths import is_within
from adapters.sandbox.layout import SHOWN, Access, Layout
from adapters.sandbox.placeholders import hold_directory

# Covers each hidden file. Not /dev/null, since git refuses a device in its tree.
_EMPTY_FILE = os.path.join(os.path.dirname(os.path.realpath(__file__)), "empty")
_UNIX_SOCKETS = "/proc/net/unix"


def mount_options(layout: Layout, root: str, held: ExitStack) -> list[str]:
    """Blocks, and changes `layout`. `held` must stay open while the command runs."""
    os.stat(root)  # or a placeholder's error would name the wrong path
    layout["/proc"] = Access.PRIVATE
    # Sorted, so that a directory is settled before what lies in it.
    for path, access in sorted(layout.items()):
        if access in (Access.READ, Access.HIDDEN):
            _pin(layout, path, held)
    options: list[str] = []
    seals: list[str] = []  # last, since what is shown inside a hidden directory needs its mount point made
    for path, access in sorted(layout.items()):
        if path != root and (not os.path.exists(path) or _barred_to_root(path)):
            continue
        match access:
            case Access.PRIVATE:
                options += [{"/proc": "--proc", "/dev": "--dev"}.get(path, "--tmpfs"), path]
            case Access.READ:
                options += ["--ro-bind", path, path]
            case Access.WRITE:
                options += ["--dev-bind" if is_within(path, "/dev") else "--bind", path, path]
            case Access.HIDDEN if layout.above(path) not in SHOWN:
                pass
            case Access.HIDDEN if os.path.isdir(path):
                options += ["--tmpfs", path]
                seals += ["--remount-ro", path]
            case Access.HIDDEN:
                options += ["--ro-bind", _EMPTY_FILE, path]
    for link, target in sorted(layout.links.items()):
        if layout.at(link) not in SHOWN and not any(is_within(point, link) for point in layout):
            options += ["--symlink", target, link]
    return options + seals


def hide_host_sockets(layout: Layout) -> None:
    """Those that exist now, and were bound by an absolute path in the daemon's network namespace."""
    with open(_UNIX_SOCKETS, "rb") as table:
        names = {os.fsdecode(line.rstrip(b"\n").split(maxsplit=7)[-1]) for line in table if line.strip()}
    for path in map(os.path.realpath, filter(os.path.isabs, names)):
        if layout.at(path) in SHOWN and not is_within(path, "/proc") and _is_socket(path):
            layout[path] = Access.HIDDEN


def _barred_to_root(path: str) -> bool:
    """Whether another user's directory is in the way, which stops both bwrap and the command."""
    if os.geteuid() != 0:
        return False
    groups = (os.getegid(), *os.getgroups())
    return any(
        found.st_uid != 0 and not found.st_mode & (stat.S_IXGRP if found.st_gid in groups else stat.S_IXOTH)
        for found in map(os.stat, PurePath(path).parents)
    )


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False


def _pin(layout: Layout, path: str, held: ExitStack) -> None:
    """Make `path` impossible to create or replace, where it lies in a writable tree.

    Each directory on the way becomes a mount point too, or renaming it would carry the protection off.
    """
    for step in map(str, (*reversed(PurePath(path).parents), path)):
        if layout.above(step) is not Access.WRITE or (step != path and step in layout):
            continue
        try:
            hold_directory(step, held)
        except PermissionError:
            # A command is refused too, unless it owns the directory and can change its mode.
            if os.stat(parent := os.path.dirname(step)).st_uid == os.geteuid():
                layout[parent] = Access.READ
            return
        except FileNotFoundError:  # the writable tree itself is absent, and cannot be made
            return
        layout.setdefault(step, Access.WRITE if os.path.isdir(step) else Access.READ)
