"""Bringing the index along with a commit, except where the user has staged something. This blocks."""

import os
import re
from contextlib import suppress

from adapters.common.text_files import read_regular
from adapters.versions.plumbing import Entries, Git
from adapters.versions.refs import install, locked
from ports.errors import StorageError

_BEHIND = "agentd-index-base"  # while it exists, it names the commit that the index was last level with
_MOST_BYTES = 256 << 20


def note_base(git: Git, commit: str | None) -> None:
    """Before the branch moves. Or after a kill, an index that is behind would pass for staged work."""
    with suppress(FileExistsError), open(git.layout.own / _BEHIND, "x") as file:
        file.write(commit or "")


def bring_along(git: Git, old_id: str | None, old: Entries, new: Entries) -> bool:
    """False if the index is locked. That may be for long, so the next commit catches up."""
    path, marker = git.layout.own / "index", git.layout.own / _BEHIND
    bases = [old]
    if (base := read_regular(marker, 40)) is not None and base != (old_id or "").encode():
        with suppress(StorageError):
            bases.append(git.tree(base.decode() if re.fullmatch(b"[0-9a-f]{40}", base) else None))
    before = read_regular(path, _MOST_BYTES)
    after = _updated(git, before, bases, new)
    with suppress(FileExistsError), locked(path) as draft:
        if read_regular(path, _MOST_BYTES) == before:
            written = os.lstat(path).st_mtime_ns if before else None
            install(draft, path, after, sync=False)  # as git does: a kill in a sync would leave the lock
            if written is not None:  # git looks again at the files that are no older than its index
                os.utime(path, ns=(written, written))
            marker.unlink(missing_ok=True)
            return True
    return False


def _updated(git: Git, content: bytes | None, bases: list[Entries], new: Entries) -> bytes:
    copy = git.scratch / "index"
    staged: Entries = {}
    if content:
        copy.write_bytes(content)
        for shared in git.layout.own.glob("sharedindex.*"):
            os.symlink(shared, git.scratch / shared.name)
        for row in filter(None, git.run("ls-files", "-sz").split(b"\0")):
            facts, path = row.split(b"\t", 1)
            staged[path] = facts.split()[0], facts.split()[1]
    stale = [
        path
        for path in {*staged, *new}
        if staged.get(path) != new.get(path) and any(staged.get(path) == base.get(path) for base in bases)
    ]
    rows = (b"%s %s\t%s\0" % (*new.get(path, (b"0", b"0" * 40)), path) for path in stale)
    git.run("update-index", "--no-split-index", "-z", "--index-info", stdin=b"".join(rows))
    return copy.read_bytes()
