"""Replacing a workspace's file whole, with its owner, mode and attributes kept."""

import errno
import os
import stat
from contextlib import suppress
from functools import partial

from adapters.tools.opening import open_directory, require_regular
from ports.files import replace_file, sync_folder, version_of


def write_atomically(path: str, content: bytes, *, based_on: os.stat_result | None = None) -> bool:
    """Returns whether the file is new. With `based_on`, fails if the file has changed since that stat."""
    parent, name = os.path.split(path)
    with open_directory(parent, create=True) as directory:
        existing = _writable_file(name or ".", directory)
        if not replace_file(
            name,
            content,
            dir_fd=directory,
            mode=0o600 if existing else 0o666,  # a private file's content is never open to others
            adjust=partial(_inherit, path, existing) if existing else None,
            is_unchanged=lambda: (
                not based_on or version_of(os.lstat(name, dir_fd=directory)) == version_of(based_on)
            ),
        ):
            raise OSError(errno.ESTALE, "it changed during the edit; read it and try again")
        with suppress(OSError):  # the write has happened, even where a directory cannot be synced
            sync_folder(".", dir_fd=directory)
    return existing is None


def _writable_file(name: str, directory: int) -> os.stat_result | None:
    try:
        existing = os.lstat(name, dir_fd=directory)
    except FileNotFoundError:
        return None
    require_regular(existing)
    # A rename ignores the file's own mode, and so does root.
    if not existing.st_mode & 0o222 or not os.access(name, os.W_OK, dir_fd=directory):
        raise PermissionError(errno.EACCES, "the file is read-only")
    return existing


def _inherit(path: str, existing: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(existing.st_mode)
    try:
        os.fchown(descriptor, existing.st_uid, existing.st_gid)
    except OSError:  # only root may give a file away
        mode &= ~(stat.S_ISUID | stat.S_ISGID)
        with suppress(OSError):
            os.fchown(descriptor, -1, existing.st_gid)
    with suppress(OSError):
        for attribute in os.listxattr(path, follow_symlinks=False):
            if attribute.startswith(("user.", "system.posix_acl")):
                os.setxattr(descriptor, attribute, os.getxattr(path, attribute, follow_symlinks=False))
    os.fchmod(descriptor, mode)
