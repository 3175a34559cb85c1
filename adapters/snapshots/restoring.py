"""Carrying a rewind's steps out. This blocks."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from adapters.snapshots import beneath
from adapters.snapshots.comparison import Step
from adapters.snapshots.entries import Entry, stamp_of
from ports.snapshots import Exempt


class Restorer:
    def __init__(self, root: str, content: Callable[[bytes], bytes]) -> None:
        self._root, self._content, self._failed = root, content, dict[bytes, Exempt]()

    def carry_out(self, steps: Sequence[Step]) -> list[Exempt]:
        """Returns those that failed, which do not hold up the rest."""
        for phase, ordered in (
            (self._remove, steps[::-1]),
            (self._put, steps),
            (self._set_mode, steps[::-1]),
        ):
            for step in ordered:
                try:
                    if step.path not in self._failed:
                        phase(step)
                except OSError as error:
                    self._failed[step.path] = Exempt(step.shown, error.strerror or str(error))
        return [self._failed[path] for path in sorted(self._failed)]

    def _remove(self, step: Step) -> None:
        if step.now is None or not _must_go_first(step):
            return
        with self._parent(step) as (folder, name):
            if step.now.kind == "directory":
                os.rmdir(name, dir_fd=folder)
            else:
                _require(step.now, folder, name)
                os.unlink(name, dir_fd=folder)

    def _put(self, step: Step) -> None:
        now, then = None if _must_go_first(step) else step.now, step.then
        if then is None or (now and then.kind == "directory"):
            return
        with self._parent(step) as (folder, name):
            if then.kind == "directory":
                os.mkdir(name, stat.S_IRWXU, dir_fd=folder)
                return
            # By renaming, which is atomic, and does not write through a hard link.
            draft = f".agentd-rewind-{secrets.token_hex(8)}"
            try:
                self._draft(then, folder, draft)
                _require(now, folder, name)
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
                raise

    def _draft(self, entry: Entry, folder: int, name: str) -> None:
        if entry.kind == "link":
            os.symlink(entry.content, name, dir_fd=folder)
            return
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(self._content(entry.content))
            os.fchmod(file.fileno(), entry.mode)

    def _set_mode(self, step: Step) -> None:
        if step.then and step.then.kind == "directory":
            with beneath.directory(self._root, step.path) as folder:
                os.fchmod(folder, step.then.mode)

    @contextmanager
    def _parent(self, step: Step) -> Iterator[tuple[int, bytes]]:
        """Writable for the moment, if it is ours."""
        parent, _, name = step.path.rpartition(b"/")
        with beneath.directory(self._root, parent) as folder:
            found = os.fstat(folder)
            is_closed = found.st_uid == os.geteuid() and not found.st_mode & stat.S_IWUSR
            if is_closed:
                os.fchmod(folder, stat.S_IMODE(found.st_mode) | stat.S_IWUSR)
            try:
                yield folder, name
            finally:
                if is_closed:
                    os.fchmod(folder, stat.S_IMODE(found.st_mode))


def _must_go_first(step: Step) -> bool:
    _, now, then = step
    return bool(now) and (then is None or (now is not None and now.kind == "directory") != step.is_directory)


def _require(saved: Entry | None, folder: int, name: bytes) -> None:
    """That nothing is there but what has been saved. Removing another hard link moves the change time."""
    try:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return
    if saved is None or stamp_of(found)[1:] != saved.stamp[1:]:
        raise OSError(errno.EBUSY, "it has changed since it was saved")
