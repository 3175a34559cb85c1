"""A workspace as it is now. This blocks, in one of anyio's worker threads."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator

from anyio import from_thread
from msgspec.structs import replace

from adapters.common.agent_files import STATE_NAMES
from adapters.common.patterns import gitignore_patterns
from adapters.snapshots import beneath
from adapters.snapshots.entries import MB, Entries, Entry, Manifest, Unsaveable, identity_of, stamp_of
from adapters.snapshots.exclusions import IgnoredDirectories, Patterns
from ports.snapshots import SnapshotSettings

# A change in the same tick of a file system's clock leaves the timestamps as they were. FAT's tick is 2 s.
SETTLED_NS = 3 * 10**9
_NEVER = (".git", ".agentd")
_PERMISSIONS = 0o777  # a file must not come back as setuid to the daemon's user


class Scanner:
    def __init__(self, root: str, hidden: Collection[str], settings: SnapshotSettings) -> None:
        self._root, self._hidden, self._settings = root, frozenset(hidden), settings
        self._excluded = Patterns(root, gitignore_patterns(os.fsencode("\n".join(settings.exclude))))
        self._largest = int(settings.max_file_mb * MB)

    def scan(
        self,
        earlier: Manifest | None,
        keep: Callable[[bytes, bytes], None] | None = None,
        wanted: Collection[bytes] = (),
    ) -> Manifest:
        """Files that are as in `earlier` are not read. `keep` is given the others' digests and content.

        What is `wanted` is taken even if its name would leave it out by now. Raises Unsaveable.
        """
        began, entries = time.time_ns(), self._bounded(self._walk(wanted))
        known, settled = (earlier.entries, earlier.began - SETTLED_NS) if earlier else ({}, 0)
        for path, entry in entries.items():
            if entry.kind == "file":
                old = known.get(path)
                is_same = old and old.kind == "file" and old.stamp == entry.stamp and old.stamp[0] < settled
                entries[path] = (
                    replace(entry, content=old.content) if old and is_same else self._read(path, entry, keep)
                )
        return Manifest(entries, began)

    def _bounded(self, found: Iterator[tuple[bytes, Entry]]) -> Entries:
        """Before any file is read, so that a workspace over a bound costs little."""
        entries, size, settings = Entries(), 0, self._settings
        for path, entry in found:
            entries[path], size = entry, size + entry.size
            if len(entries) > settings.max_files:
                raise self._over(f"{settings.max_files:,} files and directories", "max_files")
            if size > settings.max_workspace_mb * MB:
                raise self._over(f"{settings.max_workspace_mb:g} MB", "max_workspace_mb")
        return entries

    def _over(self, bound: str, key: str) -> Unsaveable:
        return Unsaveable(
            f"there were over {bound} in {self._root}; raise snapshots.{key}, or add to snapshots.exclude"
        )

    def _walk(self, wanted: Collection[bytes]) -> Iterator[tuple[bytes, Entry]]:
        pending = [(self._root, IgnoredDirectories.around(self._root))]
        while pending:
            from_thread.check_cancelled()
            folder, ignored = pending.pop()
            try:
                names = os.listdir(folder)
            except OSError as error:
                if folder == self._root:
                    raise Unsaveable(f"{folder} could not be listed: {error.strerror}") from None
                yield self._key(folder), _unreadable(error)
                continue
            ignored = ignored.entering(folder) if ".gitignore" in names else ignored
            # Putting an agent's old history back would count as an edit of it.
            states = STATE_NAMES if "session.jsonl" in names and "AGENTS.md" in names else ()
            for name in names:
                path = f"{folder}/{name}"
                key = self._key(path)
                is_private = name.lower() in _NEVER or name in states or path in self._hidden
                if entry := self._entry(path, None if key in wanted else ignored, is_private):
                    yield key, entry
                    pending += [(path, ignored)] if entry.kind == "directory" else []

    def _entry(self, path: str, ignored: IgnoredDirectories | None, is_private: bool) -> Entry | None:
        try:
            found = os.lstat(path)
            entry = Entry("left") if is_private else self._described(path, found, ignored)
        except FileNotFoundError:
            return None
        except OSError as error:
            return _unreadable(error)
        return replace(entry, identity=identity_of(found))

    def _described(self, path: str, found: os.stat_result, ignored: IgnoredDirectories | None) -> Entry:
        is_directory = stat.S_ISDIR(found.st_mode)
        if ignored and self._excluded.verdict(path, is_directory):
            return Entry("left", stamp=() if is_directory else stamp_of(found), reason="it is excluded")
        if is_directory and ignored and path in ignored:
            return Entry("left", reason="git ignores this directory")
        if is_directory:
            return Entry("directory", stat.S_IMODE(found.st_mode))
        if stat.S_ISLNK(found.st_mode):
            return Entry("link", content=os.fsencode(os.readlink(path)), stamp=stamp_of(found))
        if not stat.S_ISREG(found.st_mode):
            return Entry("left", stamp=stamp_of(found), reason="it is no regular file")
        if found.st_size > self._largest:
            return Entry("left", stamp=stamp_of(found), reason="it is over snapshots.max_file_mb")
        return Entry("file", found.st_mode & _PERMISSIONS, size=found.st_size, stamp=stamp_of(found))

    def _read(self, path: bytes, entry: Entry, keep: Callable[[bytes, bytes], None] | None) -> Entry:
        from_thread.check_cancelled()
        try:
            content, found = beneath.read(self._root, path, self._largest)
        except OSError as error:
            return replace(_unreadable(error), stamp=entry.stamp)
        digest = hashlib.sha256(content).digest()
        if keep:
            keep(digest, content)
        return Entry(
            "file",
            found.st_mode & _PERMISSIONS,
            digest,
            len(content),
            stamp_of(found),
            identity=identity_of(found),
        )

    def _key(self, path: str) -> bytes:
        return os.fsencode(path[len(self._root) + 1 :])


def _unreadable(error: OSError) -> Entry:
    return Entry("left", reason=f"it could not be read ({error.strerror})")
