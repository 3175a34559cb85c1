"""Directories that stand in for protected paths that do not exist, while commands run.

Only a path that exists can be mounted on, and removing it lifts the mount in every sandbox. So each
command, in any process, holds a shared lock on the placeholder, and the last to leave removes it.
"""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath

from adapters.common.text_files import read_regular

# An unusual mode tells a placeholder from the user's own directory, also after a crash.
_MARK = stat.S_ISVTX | stat.S_IRWXU
_ATTEMPTS = 200
# `git clean -d` and `git stash -u` would fail to remove an empty directory, but leave an ignored file alone.
_IGNORING = b"# agentd removes this directory when its commands have ended.\n*\n"


def hold_directory(path: str, held: ExitStack) -> None:
    """See that something is at `path` until `held` closes, unless the file system is read-only."""
    for _ in range(_ATTEMPTS):
        try:
            os.mkdir(path, _MARK)
        except FileExistsError:
            pass
        except OSError as error:
            if error.errno == errno.EROFS:
                return
            raise
        with suppress(FileNotFoundError, BlockingIOError):  # its last holder is removing it
            if not _is_placeholder(os.lstat(path)) or _share(path, held):
                return
        time.sleep(0.005)
    raise OSError(errno.EBUSY, "another process keeps this directory locked", path)


def remove_abandoned(protected: Iterable[str]) -> None:
    """The placeholders at and above these paths that no command holds."""
    steps = {str(step) for path in protected for step in (path, *PurePath(path).parents)}
    for path in sorted(steps, reverse=True):
        with suppress(OSError), ExitStack() as held:
            if _is_placeholder(os.lstat(path)):
                _share(path, held)


def _is_placeholder(found: os.stat_result) -> bool:
    return stat.S_ISDIR(found.st_mode) and stat.S_IMODE(found.st_mode) & ~stat.S_ISGID == _MARK


def _share(path: str, held: ExitStack) -> bool:
    with ExitStack() as attempt:
        directory = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        attempt.callback(os.close, directory)
        fcntl.flock(directory, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(directory), os.lstat(path)):
            return False
        attempt.callback(_remove_if_last, path, directory)
        if os.path.basename(path) == ".agentd":
            _hide_from_git(directory)
        held.push(attempt.pop_all())
        return True


def _hide_from_git(directory: int) -> None:
    with suppress(OSError):  # another command has done it
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(".gitignore", flags, 0o600, dir_fd=directory), "wb") as file:
            file.write(_IGNORING)


def _remove_if_last(path: str, directory: int) -> None:
    with suppress(OSError):  # another command still needs it, or the user has put something in it
        fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(directory), os.lstat(path)):
            ignoring = Path(path, ".gitignore")
            if path.endswith("/.agentd") and read_regular(ignoring, len(_IGNORING) + 1) in (_IGNORING, b""):
                ignoring.unlink()
            os.rmdir(path)
