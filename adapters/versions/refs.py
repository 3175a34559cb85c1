"""A repository's refs, as files: git would read the repository's config to get at them. This blocks."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from adapters.common.paths import shown
from adapters.common.text_files import read_regular
from adapters.versions.layout import Layout, refuse_link
from ports.errors import UsageError

STALE_SECONDS = 5.0  # git holds a ref's lock for milliseconds
_ID = re.compile("[0-9a-f]{40}")
_MALFORMED = re.compile(r"[\x00-\x20\x7f~^:?*\[\\\ud800-\udfff]|\.\.|@\{|//|/\.|\.lock(/|$)|[./]$")
_MOST_PACKED_BYTES = 64 << 20
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def is_ref(name: str) -> bool:
    return name.startswith(("refs/heads/", "refs/tags/")) and not _MALFORMED.search(name)


class Refs:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def branch(self) -> str | None:
        name = _line(self._layout.own / "HEAD").removeprefix("ref: ")
        return name if is_ref(name) and name.startswith("refs/heads/") else None

    def head(self) -> str | None:
        return self.get(branch) if (branch := self.branch()) else _id_in(self._layout.own / "HEAD")

    def branch_to_extend(self) -> str:
        branch, top = self.branch(), shown(str(self._layout.top))
        if any(os.path.lexists(self._layout.own / name) for name in _HALF_DONE):
            raise UsageError(f"{top} is in the middle of a merge or a rebase; finish it, or abort it")
        if branch is None:
            raise UsageError(f"{top} is on no branch; switch to one")
        return branch

    def get(self, name: str) -> str | None:
        if not os.path.lexists(path := self._path(name)):
            return self._packed().get(name)
        if (found := _id_in(path)) is None:
            raise UsageError(f"{shown(str(path))} does not hold a commit's id; repair it with git")
        return found

    def listing(self) -> dict[str, str]:
        """Branches and tags."""
        found = self._packed()
        for folder, _, files in os.walk(self._layout.common / "refs"):
            for path in (Path(folder, file) for file in files):
                name = str(path.relative_to(self._layout.common))
                if is_ref(name) and not path.is_symlink() and (target := _id_in(path)):
                    found[name] = target
        return found

    def swap(self, name: str, old: str | None, new: str) -> bool:
        """False if it is not at `old`."""
        path = self._path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        _outwait(Path(f"{path}.lock"))
        with locked(path) as draft:
            if self.get(name) != old:
                return False
            install(draft, path, f"{new}\n".encode())
        return True

    def _path(self, name: str) -> Path:
        path = self._layout.common
        for part in name.split("/"):
            refuse_link(path := path / part)
        return path

    def _packed(self) -> dict[str, str]:
        text = os.fsdecode(read_regular(self._layout.common / "packed-refs", _MOST_PACKED_BYTES) or b"")
        lines = (line.partition(" ") for line in text.split("\n"))
        return {name: target for target, _, name in lines if _ID.fullmatch(target) and is_ref(name)}


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """Git's own way of locking a file. Raises FileExistsError."""
    with open(f"{path}.lock", "xb") as draft:
        try:
            yield draft
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(os.lstat(draft.name), os.fstat(draft.fileno())):
                    os.unlink(draft.name)


def install(draft: BinaryIO, path: Path, content: bytes, *, sync: bool = True) -> None:
    draft.write(content)
    draft.flush()
    if sync:
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def _outwait(lock: Path) -> None:
    """One that stays was left by a process that was killed."""
    give_up = time.monotonic() + STALE_SECONDS
    with suppress(FileNotFoundError):
        while time.time() - lock.lstat().st_mtime < STALE_SECONDS and time.monotonic() < give_up:
            time.sleep(0.02)
        lock.unlink()


def _line(path: Path) -> str:
    return os.fsdecode(read_regular(path, 4096) or b"").strip()


def _id_in(path: Path) -> str | None:
    return text if _ID.fullmatch(text := _line(path)) else None
