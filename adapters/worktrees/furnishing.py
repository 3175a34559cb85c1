"""What a worktree needs beside its commit, and what is left of it in the end. This blocks."""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from adapters.common.paths import display
from adapters.worktrees.records import Site, remove
from ports.bounds import Origin
from ports.errors import StorageError
from ports.turns import TurnSettings

_NAMED = 6


def furnish(origin: Origin, parents: TurnSettings) -> None:
    """Make the working directory, and give hooks the scripts that were trusted, not those of the commit."""
    with_hooks = {layer.directory for layer in parents.bounds.relocated(None).layers if layer.hooks}
    cwd = Path(parents.bounds.original(parents.cwd))
    for folder in (step for step in (*reversed(cwd.parents), cwd) if step.is_relative_to(origin.top)):
        here = Path(origin.moved(str(folder)))
        if here.is_symlink() or here.is_file():
            raise StorageError(f"{folder} is no directory in the last commit; commit it first")
        here.mkdir(exist_ok=True)
        own = here / ".agentd"
        if str(folder) in with_hooks or own.is_symlink():
            remove(own)
        if str(folder) in with_hooks:
            shutil.copytree(folder / ".agentd", own, symlinks=True)


def remove_settings(site: Site) -> None:
    """No agent can have changed them, and git would take the copies for changes."""
    for folder, inner, files in os.walk(site.tree):
        if ".agentd" in (*inner, *files):
            remove(Path(folder, ".agentd"))


def leftovers(site: Site) -> tuple[str, ...]:
    """The first few files that git did not take. A worktree that has none is removed."""
    remove(site.tree / ".git")
    left = tuple(itertools.islice(_files(str(site.tree)), _NAMED))
    if not left:
        remove(site.tree)
    remove(site.private_git)
    return left


def _files(top: str) -> Iterator[str]:
    for folder, inner, files in os.walk(top):
        inner[:] = sorted(name for name in inner if name != "__pycache__")
        links = (name for name in inner if os.path.islink(os.path.join(folder, name)))
        yield from (display(os.path.join(folder, name), top)[:100] for name in (*sorted(files), *links))
