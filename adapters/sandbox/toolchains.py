"""What must stay visible for the programs on PATH to work, under a hidden directory or a private /tmp."""

import os
from collections.abc import Container, Iterator, Sequence

from adapters.common.paths import is_within

_MOST_LINKS = 40  # as in the kernel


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
    real, ahead, met, followed = "/", path.split("/"), {}, 0
    while ahead:
        step = os.path.normpath(os.path.join(real, ahead.pop(0)))
        if followed > _MOST_LINKS or any(is_within(step, tree) for tree in changeable):
            return None
        if os.path.islink(step):
            met[step] = target = os.readlink(step)
            real, ahead, followed = (
                "/" if os.path.isabs(target) else real,
                target.split("/") + ahead,
                followed + 1,
            )
        else:
            real = step
    links.update(met)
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
