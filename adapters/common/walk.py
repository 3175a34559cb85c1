"""Walking a folder that people fill with symlinks. This blocks."""

import errno
import itertools
import os
from collections.abc import Collection, Iterator

from adapters.common.paths import shown

MOST_ENTRIES = 20_000


def walk_files(top: str, skipped: Collection[str] = (), warnings: list[str] | None = None) -> Iterator[str]:
    """The regular files, by the paths that lead to them from `top`: depth first, in name order.

    Follows symlinks, and enters each real directory once. Skips what cannot be read and the
    directories named in `skipped`, and looks at no more than MOST_ENTRIES names.
    Each symlink that leads nowhere is added to `warnings`.
    """
    seen: set[tuple[int, int]] = set()
    pending = _entries(top, seen, MOST_ENTRIES)
    if warnings is not None and (problem := broken_link(top)):
        warnings.append(problem)
    room = MOST_ENTRIES - len(pending)
    while pending:
        path = pending.pop()
        if os.path.isfile(path):
            yield path
        elif warnings is not None and (problem := broken_link(path)):
            warnings.append(problem)
        elif os.path.basename(path) not in skipped:
            entries = _entries(path, seen, room)
            room -= len(entries)
            pending += entries


def broken_link(path: str) -> str | None:
    """A warning, if that is a symlink which cannot be followed."""
    try:
        os.stat(path)
    except OSError as error:
        if os.path.islink(path):
            causes = {errno.ELOOP: "it loops", errno.ENOENT: "its target does not exist"}
            return f"the symlink {shown(path)} is left out: {causes.get(error.errno or 0, error.strerror)}"
    return None


def _entries(directory: str, seen: set[tuple[int, int]], most: int) -> list[str]:
    """Last name first."""
    try:
        found = os.stat(directory)
        if (identity := (found.st_dev, found.st_ino)) in seen:
            return []
        seen.add(identity)
        with os.scandir(directory) as entries:
            return sorted((entry.path for entry in itertools.islice(entries, most)), reverse=True)
    except OSError:
        return []
