"""Copying and fingerprinting a bundle's files, within bounds. This blocks."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from adapters.common.paths import is_within, shown
from adapters.common.text_files import read_bytes
from ports.errors import UsageError

MOST_FILES = 10_000
MOST_BYTES = 100 << 20
_DEEPEST = 40


def check_size(files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        raise UsageError(f"a bundle holds at most {MOST_FILES:,} files and {MOST_BYTES >> 20} MiB")


def copy_tree(source: Path, target: Path) -> list[str]:
    """Returns what it left out. `source` is a real path. Raises UsageError and OSError."""
    left_out = []
    target.mkdir()
    for name, found in list(_entries(source)):
        path, copy = source / name, target / name
        if stat.S_ISDIR(found.st_mode):
            copy.mkdir()
        elif stat.S_ISREG(found.st_mode):
            copy.write_bytes(read_bytes(str(path), found.st_size))
            copy.chmod(0o755 if found.st_mode & stat.S_IXUSR else 0o644)
        elif not stat.S_ISLNK(found.st_mode):
            left_out.append(f"{shown(name)}: it is not a regular file")
        elif is_within(real := os.path.realpath(path), str(source)) and os.path.exists(path):
            copy.symlink_to(os.path.relpath(real, path.parent))
        else:
            left_out.append(f"{shown(name)}: the symlink does not lead to a file of the bundle")
    return left_out


def digest_of(root: Path) -> str:
    """Of names, content, links and what is executable. Raises UsageError and OSError."""
    digest = hashlib.sha256()
    for name, found in _entries(root, skipped=None):
        if stat.S_ISREG(found.st_mode):
            kind = b"program" if found.st_mode & stat.S_IXUSR else b"file"
            content = read_bytes(str(root / name), found.st_size)
        elif stat.S_ISLNK(found.st_mode):
            kind, content = b"link", os.fsencode(os.readlink(root / name))
        else:
            kind, content = b"%d" % stat.S_IFMT(found.st_mode), b""
        digest.update(b"%s\0%s\0%d\0" % (os.fsencode(name), kind, len(content)))
        digest.update(content)
    return digest.hexdigest()


def _entries(root: Path, skipped: str | None = ".git") -> Iterator[tuple[str, os.stat_result]]:
    """A directory comes before what it holds. No symlink is followed."""
    pending, count, size = [""], 0, 0
    while pending:
        if (folder := pending.pop()).count("/") > _DEEPEST:
            raise UsageError(f"a bundle is at most {_DEEPEST} directories deep")
        for name in sorted(set(os.listdir(root / folder)) - {skipped or ""}):
            found = os.lstat(root / (name := os.path.join(folder, name)))
            if stat.S_ISDIR(found.st_mode):
                pending.append(name)
            check_size(count := count + 1, size := size + found.st_size)
            yield name, found
