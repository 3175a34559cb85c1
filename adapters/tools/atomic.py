"""Replacing a file so that every reader, and a crash, sees either the old content or the new."""

import errno
import os
import secrets
import stat
from contextlib import suppress

from adapters.tools.opening import open_directory, reopen, require_regular


def write_atomically(path: str, content: bytes, *, based_on: os.stat_result | None = None) -> bool:
    """Returns whether the file is new. With `based_on`, fails if the file has changed since that stat."""
    parent, name = os.path.split(path)
    with open_directory(parent, create=True) as directory:
        existing = _writable_file(name or ".", directory)
        temporary = f".agentd-{secrets.token_hex(8)}.tmp"
        mode = 0o600 if existing else 0o666  # a private file's content is never open to others
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=directory)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                if existing:
                    _inherit(descriptor, path, existing)
                os.fsync(descriptor)
            if based_on and _version(os.lstat(name, dir_fd=directory)) != _version(based_on):
                raise OSError(errno.ESTALE, "it changed during the edit; read it and try again")
            os.replace(temporary, name, src_dir_fd=directory, dst_dir_fd=directory)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=directory)
            raise
        # The write has happened, even on a file system that cannot sync a directory.
        with suppress(OSError), reopen(directory) as readable:
            os.fsync(readable)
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


def _inherit(descriptor: int, path: str, existing: os.stat_result) -> None:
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


def _version(found: os.stat_result) -> tuple[int, int, int]:
    return found.st_ino, found.st_size, found.st_mtime_ns
