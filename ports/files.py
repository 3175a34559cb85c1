"""Replacing a file so that every reader, and a crash, sees the old content or the new. This blocks.

It is here because adapters and front doors both need it. Standard library only.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


def replace_file(
    path: StrPath,
    content: bytes,
    *,
    dir_fd: int | None = None,
    draft_name: str | None = None,
    mode: int = 0o600,
    adjust: Callable[[int], None] | None = None,
    is_unchanged: Callable[[], bool] | None = None,
) -> bool:
    """False, with nothing written, if `is_unchanged` says no just before the rename. Sync the folder next.

    `adjust` gets the draft's descriptor, to set its owner or mode. A writer that holds a lock can fix
    `draft_name`, so that crashes leave one draft at most.
    """
    draft = os.path.join(os.path.dirname(path), draft_name or f".agentd-{os.urandom(8).hex()}.tmp")
    if draft_name:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=dir_fd)  # a crash's, or a link
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=dir_fd)
    except OSError as error:
        error.filename = os.fspath(path)  # the draft's name means nothing to a user
        raise
    is_placed = False
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if adjust:
                adjust(descriptor)
            os.fsync(descriptor)
        if is_unchanged is None or is_unchanged():
            os.replace(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
            is_placed = True
    finally:
        if not is_placed:
            with suppress(OSError):
                os.unlink(draft, dir_fd=dir_fd)
    return is_placed


def write_durably(path: StrPath, content: bytes) -> None:
    """For agentd's own private files."""
    replace_file(path, content)
    sync_folder(os.path.dirname(path) or ".")


def sync_folder(folder: StrPath, *, dir_fd: int | None = None) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY, dir_fd=dir_fd)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def version_of(status: os.stat_result | None) -> tuple[int, int, int] | None:
    """What tells that somebody who takes no lock, such as an editor, has saved the file."""
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
