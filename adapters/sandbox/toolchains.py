"""What must stay visible for the programs on PATH to work, should a private /tmp or /run cover it."""

import os
from pathlib import PurePath

from adapters.common.paths import is_within


def toolchains(search_path: str, workspace_root: str) -> tuple[list[str], dict[str, str]]:
    """The real directories, and the symlinks through which PATH names them."""
    directories: list[str] = []
    links: dict[str, str] = {}
    for entry in dict.fromkeys(map(os.path.normpath, search_path.split(os.pathsep))):
        if not os.path.isabs(entry) or not os.path.isdir(entry):
            continue
        if (followed := _follow(entry, workspace_root)) is None:
            continue
        real, links_on_the_way = followed
        links.update(links_on_the_way)
        directories.append(_installation(real))
        if os.path.exists(os.path.join(real, os.pardir, "pyvenv.cfg")):
            interpreter = os.path.realpath(os.path.join(real, "python"))
            directories.append(_installation(os.path.dirname(interpreter)))
    return directories, links


def _follow(entry: str, workspace_root: str) -> tuple[str, dict[str, str]] | None:
    """None if it leads through the workspace, where a command could point it at anything."""
    real = "/"
    links = {}
    for name in PurePath(entry).parts[1:]:
        real = os.path.join(real, name)
        if os.path.islink(real):
            links[real] = os.path.realpath(real)
            real = links[real]
        if is_within(real, workspace_root):
            return None
    return real, links


def _installation(programs: str) -> str:
    """The directory above, if the programs keep their libraries there."""
    parent = os.path.dirname(programs)
    has_libraries = os.path.isdir(os.path.join(parent, "lib")) or os.path.basename(parent) == "node_modules"
    return parent if has_libraries and os.path.dirname(parent) != "/" else programs
