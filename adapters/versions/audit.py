"""Looking through everything that a push would send. This blocks."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from adapters.common.paths import shown
from adapters.versions.keyring import Keyring, is_dotenv, keys_in_runtime
from adapters.versions.plumbing import Git
from adapters.versions.worktree import blob_id
from ports.errors import Conflict, StorageError, UsageError

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_CHUNK = 16 << 20
_FIX = (
    "Nothing was pushed. Replace the key if this history has ever been shared. Then rewrite the history "
    "without it (git filter-repo), or start a new one: move .git away, and run `agentd workspace init-git`"
)


def refuse_keys(git: Git, tips: Iterable[str], keyring: Keyring, seconds: float) -> None:
    """Raises Conflict. The message never quotes a key."""
    if os.path.lexists(git.layout.common / "objects/info/alternates"):
        raise UsageError(
            f"{shown(str(git.layout.top))} borrows objects from another repository, which a push would "
            "send; run `git repack -a -d` there, and remove .git/objects/info/alternates"
        )
    given = "".join(f"{tip}\n" for tip in tips).encode()
    with git.stream(
        "rev-list", "--objects", "--no-object-names", "--stdin", stdin=given, seconds=seconds
    ) as ids:
        everything = ids.read()
    runtimes: set[bytes] = set()
    with git.stream("cat-file", "--batch", stdin=everything, seconds=seconds) as output:
        for found, kind, data in _objects(output, keyring.longest):
            if source := keyring.find(data):
                raise _holds(git, given, found, f"the value of {source}", keyring)
            for mode, name, entry in _ENTRY.findall(data) if kind == b"tree" else ():
                target = entry.hex().encode()
                if mode.startswith(b"100") and is_dotenv(name) and target != blob_id(b""):
                    raise _holds(git, given, target, "a file of keys", keyring)
                if mode.startswith(b"100") and name == b"runtime.json":
                    runtimes.add(target)
    with git.stream("cat-file", "--batch", stdin=b"".join(one + b"\n" for one in runtimes)) as output:
        for found, _, data in _objects(output, 0):
            if keys_in_runtime(data):
                raise _holds(git, given, found, "a literal key", keyring)


def _objects(output: IO[bytes], overlap: int) -> Iterator[tuple[bytes, bytes, bytes]]:
    """A large one comes in pieces, which overlap."""
    while header := output.readline().split():
        if len(header) != 3:
            raise StorageError(f"the object {header[0].decode()} is missing; run `git fsck`")
        left, data = int(header[2]), b""
        while left and (piece := output.read(min(left, _CHUNK))):
            left, data = left - len(piece), data[max(0, len(data) - overlap) :] + piece
            yield header[0], header[1], data
        output.read(1)


def _holds(git: Git, tips: bytes, found: bytes, what: str, keyring: Keyring) -> Conflict:
    where = f"the object {found[:10].decode()}"
    with suppress(StorageError, ValueError):
        search = ("--stdin", "-m", "--root", "--reverse", "--format=%h", "--name-only", "--no-renames")
        log = git.run("log", *search, f"--find-object={found.decode()}", stdin=tips)
        commit, path, *_ = filter(None, keyring.masked(log).decode(errors="replace").split("\n"))
        where = f"{shown(path)}, since commit {commit}"
    return Conflict(f"the history of {shown(str(git.layout.top))} holds {what}: {where}. {_FIX}")
