"""The file system as a command sees it under bubblewrap."""

import os
import stat
from contextlib import ExitStack
from functools import cache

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
    writable = tuple(path.rstrip("/") + "/" for path, access in layout.items() if access is Access.WRITE)
    # Sorted, so that a directory is settled before what lies in it.
    for path, access in sorted(layout.items()):
        if access in (Access.READ, Access.HIDDEN) and path.startswith(writable):
            _pin(layout, path, held)
    options: list[str] = []
    seals: list[str] = []  # last, since what is shown inside a hidden directory needs its mount point made
    is_barred = cache(_bars_root)
    for path, access in sorted(layout.items()):
        if path != root and (not os.path.exists(path) or any(map(is_barred, _parents(path)))):
            continue
        match access:
            case Access.PRIVATE:
                options += [{"/proc": "--proc", "/dev": "--dev"}.get(path, "--tmpfs"), path]
            case Access.READ if path != "/" and layout.above(path) is Access.READ:
                pass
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


def _bars_root(directory: str) -> bool:
    """Whether it is another user's and closed, which stops both bwrap and the command."""
    if os.geteuid() != 0 or (found := os.stat(directory)).st_uid == 0:
        return False
    return not found.st_mode & (
        stat.S_IXGRP if found.st_gid in (os.getegid(), *os.getgroups()) else stat.S_IXOTH
    )


def _parents(path: str) -> list[str]:
    """From the top down."""
    names = path.split("/")
    return ["/".join(names[:depth]) or "/" for depth in range(1, len(names))]


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False


def _pin(layout: Layout, path: str, held: ExitStack) -> None:
    """Make `path` impossible to create or replace, where it lies in a writable tree.

    Each directory on the way becomes a mount point too, or renaming it would carry the protection off.
    """
    for step in (*_parents(path), path):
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
