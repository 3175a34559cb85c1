"""What must stay visible for the programs on PATH to work, under a hidden directory or a private /tmp."""

import os
from collections.abc import Container, Iterator, Sequence

from adapters.common.links import steps_to
from adapters.common.paths import is_within


def toolchains(
    search_path: str, changeable: Sequence[str], listed: Container[str]
) -> tuple[list[str], dict[str, str]]:
    """The real directories, and the symlinks through which PATH names them.

    Commands can write to the `changeable` trees. No installation is taken to be a `listed` directory.
    """
    directories: list[str] = []
    links: dict[str, str] = {}
    for entry in dict.fromkeys(search_path.split(os.pathsep)):
        if not os.path.isabs(entry) or not os.path.isdir(entry):
            continue
        if (real := _follow(entry, changeable, links)) is None:
            continue
        directories += _installation(real, listed)
        is_virtualenv = os.path.exists(os.path.join(real, os.pardir, "pyvenv.cfg"))
        if is_virtualenv and (interpreter := _follow(os.path.join(real, "python"), changeable, links)):
            directories += _installation(os.path.dirname(interpreter), listed)
    return directories, links


def _follow(path: str, changeable: Sequence[str], links: dict[str, str]) -> str | None:
    """Notes the links on the way. None if it leads through a place where a command could redirect it."""
    steps = list(steps_to(path))
    real, is_a_loop = steps[-1]
    if is_a_loop or any(is_within(step, tree) for step, _ in steps for tree in changeable):
        return None
    links.update((step, target) for step, target in steps if target)
    return real


def _installation(programs: str, listed: Container[str]) -> Iterator[str]:
    """With the directory above, if the programs keep their libraries there."""
    yield programs
    parent = os.path.dirname(programs)
    libraries = os.path.join(parent, "lib")
    if not os.path.isdir(libraries) and os.path.basename(parent) != "node_modules":
        return
    if parent not in listed and os.path.dirname(parent) != "/":
        yield parent
    elif not os.path.islink(libraries):
        yield libraries
